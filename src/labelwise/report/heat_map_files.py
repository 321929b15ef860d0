"""`predict --heatmaps`: a picture for each predicted label of each image."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, takewhile
from pathlib import Path

import numpy as np

from labelwise import atomic, claims, console
from labelwise.data.images import is_hidden
from labelwise.data.images.own_pictures import RECORD, add_to_record, recorded_maps
from labelwise.drawing.heat import OVERLAY_PIXELS, overlay
from labelwise.errors import LabelwiseError, listed
from labelwise.inference.image_files import ImageFiles
from labelwise.model.assessment import Assessment, Floats

_UNSAFE = re.compile(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]|^\.')  # On any system
_MOST_BYTES = 80  # Of an image's or a label's part of a file name


class OverlayFiles:
    """They are named `IMAGE.LABEL.png`. The `earlier` ones go as soon as there is a result."""

    def __init__(self, folder: Path, files: ImageFiles, labels: Sequence[str], earlier: list[Path]) -> None:
        self.folder, self._stale = folder, [*earlier, folder / RECORD]
        self._images, self._labels = _image_names(file.path for file in files), _label_names(labels)
        self._drawn: set[str] = set()
        self._taken: set[str] = set()

    def __len__(self) -> int:
        return len(self._taken)

    def write(self, result: Assessment, maps: Floats) -> None:
        atomic.remove(self._stale)
        self._stale.clear()
        for row in np.flatnonzero(result.predicted.any(1)).tolist():
            assert result.sources is not None
            if (path := _absolute(str(result.sources[row]))) in self._drawn:
                continue
            self._drawn.add(path)
            image = self._images.get(path) or _safe(Path(path).stem)  # A folder may grow meanwhile.
            picture = result.picture(row, OVERLAY_PIXELS)
            for label in np.flatnonzero(result.predicted[row]):
                name, png = _new_name(f"{image}.{self._labels[label]}", self._taken) + ".png", io.BytesIO()
                overlay(picture, maps[row, label]).save(png, "PNG")
                add_to_record(self.folder, name, png.getvalue(), result.images[row], result.labels[label])
                with atomic.replacing(self.folder / name, is_one_of_many=True) as partial:
                    partial.write_bytes(png.getvalue())


@contextmanager
def claimed_overlays(
    folder: Path, files: ImageFiles, labels: Sequence[str], inputs: claims.Paths, *, overwrite: bool
) -> Iterator[OverlayFiles]:
    claims.refuse_inputs([folder], inputs)
    with claims.claimed_folder(folder, "the heat maps"):
        there = {path.name for path in folder.iterdir() if not is_hidden(path.name)}
        earlier, endings = recorded_maps(folder), "|".join(map(re.escape, _label_names(labels)))
        alike = sorted(filter(re.compile(rf".+\.({endings})(\.\d+)?\.png", re.I).fullmatch, there - earlier))
        claims.refuse_inputs([folder / name for name in (*earlier, *alike)], inputs)
        if there and not overwrite:
            raise LabelwiseError(f"{folder} is not empty. Choose another folder, or pass --overwrite.")
        if alike:
            console.warn(
                f"{folder} holds pictures that are named like heat maps, and were edited or never recorded: "
                f"{listed(alike)}. They stay, unless a new map has the same name."
            )
        yield OverlayFiles(folder, files, labels, [folder / name for name in earlier])


def _image_names(paths: Iterable[Path]) -> dict[str, str]:
    """Each file's part of its maps' names: its stem, with the folders or the suffix that tell it apart."""
    namesakes, names, taken = defaultdict(list), {}, set[str]()
    for path in dict.fromkeys(map(_absolute, paths)):
        namesakes[_safe(Path(path).stem).casefold()].append(path)
    for group in sorted(namesakes.values(), key=len):  # A lone image keeps its stem.
        folders = zip(*(Path(path).parent.parts for path in group), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, folders)))
        whole = ["_".join(Path(path).parts[shared:]) for path in group]
        short = [Path(name).stem for name in whole]
        for path, name in zip(group, short if len(set(short)) == len(group) else whole, strict=True):
            names[path] = _new_name(_safe(name), taken)
    return names


def _label_names(labels: Sequence[str]) -> list[str]:
    taken: set[str] = set()
    return [_new_name(_safe(label), taken) for label in labels]


def _new_name(name: str, taken: set[str]) -> str:
    """With a number, if it is taken in any letter case. It is taken from then on."""
    forms = chain([name], (f"{name}.{number}" for number in count(2)))
    free = next(form for form in forms if form.casefold() not in taken)
    taken.add(free.casefold())
    return free


def _absolute(path: Path | str) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - a link has its own name


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name).encode()[:_MOST_BYTES].decode(errors="ignore")
