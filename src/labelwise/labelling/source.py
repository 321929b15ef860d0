"""The images to label under the names that the table gives them, and what an existing table says of them."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from labelwise import console
from labelwise.data.images import image_names
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import GIVEN, UNKNOWN, Manifest
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import counted
from labelwise.errors import LabelwiseError, listed
from labelwise.labelling.answers import Answers

# A carriage return is read back as a line's end, and a name that is not Unicode cannot be written at all.
_UNWRITABLE = re.compile("[\r\ud800-\udfff]")


class Folder:
    """Names are paths from `root`, the table's folder, or absolute for images that lie elsewhere."""

    def __init__(self, path: Path, root: Path) -> None:
        if not path.is_dir():
            raise LabelwiseError(f"{path} is not a folder. Name the folder that holds the images.")
        self.path, self.root = path.resolve(), root
        names = [self._name(f"{self.path.as_posix()}/{name}") for name in image_names(self.path)]
        if odd := [ascii(name) for name in names if _UNWRITABLE.search(name)]:
            console.warn(f"No table can name {counted(len(odd), 'image')}. Rename to label: {listed(odd)}.")
        self.images = [name for name in names if not _UNWRITABLE.search(name)]
        if not self.images:
            raise LabelwiseError(f"There is no image in {path}. Name the folder that holds the images.")

    def names_in(self, manifest: Manifest) -> list[str]:
        """One file has one name, whatever links a table reaches it through."""
        names, own = [self._name(path) for path in manifest.paths()], set(self.images)
        if own.issuperset(names):
            return names
        by_file = {os.path.realpath(self.root / name): name for name in self.images}
        return [
            name if name in own else by_file.get(os.path.realpath(self.root / name), name) for name in names
        ]

    def _name(self, path: str) -> str:
        return os.path.normpath(path).replace(os.sep, "/").removeprefix(f"{self.root.as_posix()}/")


def read_source(path: Path, folder: Folder, options: dict[str, Any], fallback: dict[str, Any]) -> LabelFile:
    """The images that it leaves blank are yet to be asked about, unless `data.blank` says otherwise."""
    options = {"blank_images": options.get("blank", "unknown")} | options
    try:
        return _read_with_images(path, folder, options)
    except LabelwiseError as error:
        if not fallback:
            raise
        source = _read_with_images(path, folder, options | fallback)
        source.remarks.warn(
            f"It is read as when its labelling began, though it would now be refused: {error}"
        )
        return source


def _read_with_images(path: Path, folder: Folder, options: dict[str, Any]) -> LabelFile:
    """They are looked for beside it, and then in the folder."""
    if "root" not in options:
        with suppress(LabelwiseError):
            if _has_images(source := read_label_file(path, **options)):
                return source
        options = options | {"root": folder.path}
    if not _has_images(source := read_label_file(path, **options)):
        raise LabelwiseError(
            f"None of the images of {path} is found, such as {source.manifest.images[0]}. "
            "Name their folder with data.root=FOLDER, or begin a new table."
        )
    return source


def _has_images(source: LabelFile) -> bool:
    return any(map(os.path.isfile, source.manifest.paths()))


def first_answers(images: list[str], source: LabelFile, names: list[str]) -> Answers:
    """`names` are those of the source's images, and `images` the ones known before."""
    manifest = source.manifest.by_people()
    targets = manifest.targets
    splits = np.where((targets != UNKNOWN).any(1), "train", "") if source.splits is None else source.splits
    answers = Answers.none([*images, *names], source.manifest.labels)
    rows = [answers.rows[name] for name in names]
    answers.cells[rows], answers.splits[rows] = targets, splits
    answers.at_random[rows] = (targets != UNKNOWN) & (manifest.all_origins() == GIVEN)
    return answers
