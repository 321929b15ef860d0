"""`data.answers`: the answers to `select --questions`. A model chose them, so they only ever train."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from labelwise.data.copies import contents
from labelwise.data.images import visible_entries
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.data.table import RowPerLabel, read_label_table
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import Remarks, counted
from labelwise.errors import LabelwiseError, listed


def read_answers(source: Path | str, first: LabelFile, uncertain: str | None = None) -> list[LabelFile]:
    """One table, or each in a folder. Their images are found as those of the `first` table are."""
    path = Path(str(source)).expanduser()
    files = sorted(map(Path, visible_entries(path))) if path.is_dir() else [path]
    tables: list[LabelFile] = []
    # A shell makes the file for the next questions before they are chosen.
    for file in (file for file in files if file == path or (file.is_file() and file.stat().st_size)):
        table = read_label_table(file, root=first.manifest.root, blank="unknown", uncertain=uncertain)
        if not isinstance(table.layout, RowPerLabel) or table.layout.value_column is None:
            raise LabelwiseError(
                f"{file} holds no answers. Beside image and label it needs a column headed value, "
                "with 1 for yes and 0 for no."
            )
        tables.append(table)
    return tables


def with_answers(splits: dict[str, Manifest], answers: list[Manifest], remarks: Remarks) -> Manifest:
    """The training split with its unknown cells filled in, and with the answers' new images."""
    train = splits["train"]
    measured = {picture for name in splits.keys() - {"train"} for picture in _pictures(splits[name])}
    row_of = {picture: row for row, picture in enumerate(_pictures(train))}
    images, targets, unused, disputed = train.images.tolist(), list(train.targets), [], []
    rows = (zip(_pictures(each), each.images.tolist(), each.targets, strict=True) for each in answers)
    for picture, image, cells in chain.from_iterable(rows):
        if picture in measured:
            unused.append(image)
        elif (row := row_of.get(picture)) is not None:
            is_open = targets[row] == UNKNOWN
            disputed += [image] * bool((~is_open & (cells != UNKNOWN) & (cells != targets[row])).any())
            targets[row] = np.where(is_open, cells, targets[row])
        elif (cells != UNKNOWN).any():
            row_of[picture] = len(images)
            images.append(image)
            targets.append(cells)

    whole = replace(train, images=np.array(images), targets=np.array(targets))
    added = int((whole.targets != UNKNOWN).sum() - (train.targets != UNKNOWN).sum())
    remarks.note(
        f"data.answers adds {counted(added, 'cell')} and {counted(len(whole) - len(train), 'image')}."
    )
    if unused:
        remarks.warn(f"Answers about validation or test images are not used: {listed(unused)}.")
    if disputed:
        remarks.warn(f"Where an answer contradicts an earlier table, that table stands: {listed(disputed)}.")
    return whole


def _pictures(manifest: Manifest) -> list[str]:
    """What an image shares with its exact copies, or its path if the file is missing."""
    return [digest or path for digest, path in zip(contents(manifest), manifest.paths(), strict=True)]
