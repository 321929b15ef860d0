"""The images to label under the names that the table gives them, and what an existing table says of them."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from labelwise import console
from labelwise.data.images import image_names
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import counted
from labelwise.errors import LabelwiseError, listed
from labelwise.labelling.answers import Answers, drawn_for_validation, draws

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


def read_source(path: Path, folder: Folder, options: dict[str, Any]) -> LabelFile:
    """Its images are looked for beside it, and then in the folder."""
    source = read_label_file(path, **options)
    if "root" not in options and not any(map(os.path.isfile, source.manifest.paths())):
        source = read_label_file(path, **options, root=folder.path)
    if not any(map(os.path.isfile, source.manifest.paths())):
        raise LabelwiseError(
            f"None of the images of {path} is found, such as {source.manifest.images[0]}. "
            "Name their folder with data.root=FOLDER, or begin a new table."
        )
    return source


def first_answers(images: list[str], source: LabelFile, folder: Folder) -> Answers:
    """With no validation split of its own, a random fifth of its well-labelled images is one."""
    names, targets = folder.names_in(source.manifest), source.manifest.targets
    known = (targets != UNKNOWN).sum(1)
    splits = np.where(known > 0, "train", "") if source.splits is None else source.splits.astype("U5")
    if "val" not in splits:
        whole = np.flatnonzero((splits == "train") & (known > targets.shape[1] / 2))
        splits[whole[drawn_for_validation(draws(names[row] for row in whole))]] = "val"
    answers = Answers.none([*images, *names], source.manifest.labels)
    rows = [answers.rows[name] for name in names]
    answers.cells[rows], answers.splits[rows] = targets, splits
    return answers
