"""A person's answers, lined up with some images and labels, to be laid over what is said of those."""

from dataclasses import dataclass, replace
from os.path import join, lexists, realpath
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.images import image_names, visible_entries
from labelwise.data.label_files.reading import is_export, read_label_file
from labelwise.data.manifest import ASKED, BY_MODEL, UNKNOWN, Manifest
from labelwise.data.table.addresses import as_listed
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import match_labels, match_names, unmatched
from labelwise.data.table.messages import counted
from labelwise.data.table.text import without_suffix
from labelwise.data.tags.labels import holds_tags
from labelwise.errors import LabelwiseError, listed

# ruff: noqa: PTH118 - pathlib takes seconds over a large batch


@dataclass(frozen=True, eq=False)
class Answers:
    """Of the images that have any. A blank and a ? are no answer, and nor is what a model decided."""

    cells: dict[str, NDArray[np.int8]]  # By the image's real path, with an entry for each label

    @classmethod
    def of(cls, files: list[LabelFile], images: Manifest) -> Self:
        """A later file's answer replaces an earlier one's."""
        real, cells = list(map(realpath, images.paths())), dict[str, NDArray[np.int8]]()
        for file in files:
            own = file.manifest.labels
            if others := unmatched(own, match_labels(images.labels, own).values()):
                console.warn(f"{file.path} has other labels, which are left out: {listed(others)}.")
            targets, strays = file.in_labels(images.labels).by_people().targets, []
            for name, path, row in zip(
                file.manifest.images, _files(file, images, real), targets, strict=True
            ):
                if (is_answered := row != UNKNOWN).any() and path:
                    cells[path] = np.where(is_answered, row, cells.get(path, row))
                elif is_answered.any():
                    strays.append(name)
            if strays:
                console.warn(
                    f"{file.path} is also about other images, which are left out: {listed(strays, 3)}."
                )
        return cls(cells)

    @property
    def count(self) -> int:
        return sum(int((row != UNKNOWN).sum()) for row in self.cells.values())

    def __str__(self) -> str:
        return f"{counted(self.count, 'answer')} about {counted(len(self.cells), 'image')}"

    def about(self, paths: list[str], labels: int) -> NDArray[np.int8]:
        none = np.full(labels, UNKNOWN, np.int8)
        return np.array([self.cells.get(realpath(path), none) for path in paths], np.int8)

    def laid_over(self, manifest: Manifest) -> Manifest:
        """What takes a model's place was chosen to be asked, unless every cell of every image is answered."""
        cells = self.about(manifest.paths(), len(manifest.labels))
        origins, is_answered = manifest.origins, cells != UNKNOWN
        if origins is not None:
            is_asked = is_answered & (origins == BY_MODEL)
            origins = None if is_answered.all() else np.where(is_asked, np.int8(ASKED), origins)
        return replace(manifest, targets=np.where(is_answered, cells, manifest.targets), origins=origins)


def answer_files(path: Path) -> list[Path]:
    """Any source of labels, or a folder of tables as for `data.answers`."""
    if not path.is_dir() or holds_tags(path) or is_export(path) or any(image_names(path)):
        return [path]
    return [file for file in map(Path, visible_entries(path)) if file.is_file() and file.stat().st_size]


def read_answers(path: Path) -> list[LabelFile]:
    files = []
    for each in answer_files(path.expanduser()):
        file = read_label_file(each, find_images=False, blank="unknown", blank_images=None)
        file.require_labels()
        if file.manifest.origins is not None and (file.manifest.origins == BY_MODEL).all():
            raise LabelwiseError(
                f"{each} holds a model's tags, which are not a person's answers. Name a table that a person "
                "filled in, such as one of image, label and value."
            )
        for warning in file.remarks.warnings:
            console.warn(f"{each}: {warning}")
        files.append(file)
    return files


def _files(file: LabelFile, images: Manifest, real: list[str]) -> list[str | None]:
    """For each of its images, the real path of that among `images`.

    A name that leads to a file means that file. Any other means the one whose path ends with it.
    """
    names, known = file.manifest.images.tolist(), set(real)
    roots = file.manifest.root, images.root, Path.cwd()
    found = [next(filter(lexists, (join(root, name) for root in roots)), None) for name in names]
    paths = [path and realpath(path) for path in found]
    lost = [row for row, path in enumerate(found) if path is None]
    theirs = list(dict.fromkeys(images.paths()))
    asked = as_listed([names[row] for row in lost], theirs)
    ending = "among these images. Write more of each path."
    for place, match in match_names(asked, theirs, lambda place: file.at(lost[place]), ending).items():
        short, long = sorted(
            (f"/{without_suffix(it).lstrip('./')}".casefold() for it in (asked[place], theirs[match])),
            key=len,
        )
        if file.has_addresses or long.endswith(short) or "/" not in asked[place]:
            paths[lost[place]] = realpath(theirs[match])
    return [path if path in known else None for path in paths]
