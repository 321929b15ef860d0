"""A person's answers, lined up with some images and labels, to be laid over what is said of those."""

from dataclasses import dataclass, replace
from os.path import join, lexists, realpath
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.manifest import ASKED, BY_MODEL, GIVEN, UNKNOWN, Manifest
from labelwise.data.table.addresses import as_listed
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import match_labels, match_names, unmatched
from labelwise.data.table.messages import counted
from labelwise.data.table.text import without_suffix
from labelwise.errors import listed

# ruff: noqa: PTH118 - pathlib takes seconds over a large batch


@dataclass(frozen=True, eq=False)
class Answers:
    """Of the images that have any. A blank and a ? are no answer, and nor is what a model decided."""

    cells: dict[str, NDArray[np.int8]]  # By the image's real path, with an entry for each label
    chosen: dict[str, NDArray[np.bool_]]  # Likewise, the answers that their file says a model asked for

    @classmethod
    def of(cls, files: list[LabelFile], images: Manifest) -> Self:
        """A later file's answer replaces an earlier one's."""
        real, cells = list(map(realpath, images.paths())), dict[str, NDArray[np.int8]]()
        chosen: dict[str, NDArray[np.bool_]] = {}
        for file in files:
            for warning in file.remarks.warnings:
                console.warn(f"{file.path}: {warning}")
            own = file.manifest.labels
            if others := unmatched(own, match_labels(images.labels, own).values()):
                console.warn(f"{file.path} has other labels, which are left out: {listed(others)}.")
            given, strays = file.in_labels(images.labels).by_people(), []
            for name, path, row, origins in zip(
                file.manifest.images,
                _files(file, images, real),
                given.targets,
                given.all_origins(),
                strict=True,
            ):
                if (is_answered := row != UNKNOWN).any() and path:
                    cells[path] = np.where(is_answered, row, cells.get(path, row))
                    if origins.any():
                        chosen[path] = (is_answered & (origins == ASKED)) | chosen.get(path, False)
                elif is_answered.any():
                    strays.append(name)
            if strays:
                console.warn(
                    f"{file.path} is also about other images, which are left out: {listed(strays, 3)}."
                )
        return cls(cells, chosen)

    @property
    def count(self) -> int:
        return sum(int((row != UNKNOWN).sum()) for row in self.cells.values())

    def __str__(self) -> str:
        return f"{counted(self.count, 'answer')} about {counted(len(self.cells), 'image')}"

    def about(self, paths: list[str], labels: int) -> NDArray[np.int8]:
        none = np.full(labels, UNKNOWN, np.int8)
        return np.array([self.cells.get(realpath(path), none) for path in paths], np.int8)

    def laid_over(self, manifest: Manifest) -> Manifest:
        """What fills a gap or takes a model's place was chosen to be asked, unless every cell is answered."""
        cells = self.about(manifest.paths(), len(manifest.labels))
        is_answered, origins = cells != UNKNOWN, manifest.all_origins().copy()
        is_open = (manifest.targets == UNKNOWN) | (origins == BY_MODEL)
        origins[is_answered & is_open] = ASKED
        if is_answered.all():
            origins[:] = GIVEN
        is_news = is_open | (cells != manifest.targets) | is_answered.all()
        for row, path in enumerate(map(realpath, manifest.paths()) if self.chosen else ()):
            origins[row, is_news[row] & self.chosen.get(path, False)] = ASKED
        targets = np.where(is_answered, cells, manifest.targets)
        return replace(manifest, targets=targets, origins=origins if origins.any() else None)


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
