"""The app's label table: `image`, `split`, and a column of 1, 0 and ? for each label."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from labelwise import atomic
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table import ColumnPerLabel, LabelTable, RowPerLabel
from labelwise.data.table.files import WHITESPACE
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import match_labels
from labelwise.data.table.text import folded
from labelwise.errors import LabelwiseError
from labelwise.labelling.answers import Answers
from labelwise.labelling.journal import Entry, Value
from labelwise.review.download import BYTE_ORDER_MARK, CELLS, can_head_a_column, record_writer, text_style

_MARKS = np.array([CELLS[code] for code in (ABSENT, PRESENT, UNKNOWN)], "S1")  # −1 indexes the last


@dataclass(frozen=True)
class Style:
    """What is kept of a table that was saved from another program."""

    delimiter: str = ","
    mark: str = ""
    ending: str = "\n"
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # Further ones: heading, image, cell

    @classmethod
    def of(cls, table: LabelFile, names: list[str], labels: Sequence[str]) -> Self:
        """Refuses a table that could not be written again in its own format."""
        used = _label_columns(table) if isinstance(table, LabelTable) else None
        if not (isinstance(table, LabelTable) and used and table.sheet.delimiter not in (None, WHITESPACE)):
            raise LabelwiseError(f"{table.path} has been changed to another format.")
        own = ("image", "split")
        others = [each for each in table.sheet.columns if each.index not in used and each.name not in own]
        if slipped := [each.name for each in others if each.name in labels]:
            raise LabelwiseError(f"{table.path}: the column {slipped[0]} holds more than 1, 0 and ?.")
        places = list(zip(names, table.first_positions, strict=True))
        columns = {each.name: {name: each.cells[place] for name, place in places} for each in others}
        return cls(table.sheet.delimiter or ",", *text_style(table), columns)


def _label_columns(table: LabelTable) -> tuple[int, ...] | None:
    if isinstance(layout := table.layout, RowPerLabel) and layout.value_column is not None:
        return layout.label_column, layout.value_column
    return layout.columns if type(layout) is ColumnPerLabel else None


def table_text(answers: Answers, style: Style) -> str:
    """Empty while there is no answer. A label that cannot head a column makes it a row for each cell."""
    if not (len(rows := np.flatnonzero(answers.splits)) and (labels := answers.labels)):
        return ""
    record, delimiter, ending = record_writer(style.delimiter, ""), style.delimiter, style.ending
    taken, names, splits = set(map(folded, labels)), list(answers.rows), answers.splits.tolist()
    others = {heading: cells for heading, cells in style.columns.items() if folded(heading) not in taken}
    is_wide = all(map(can_head_a_column, labels))
    lines = [record(["image", "split", *(labels if is_wide else ("label", "value")), *others])]
    written = [record([label]) for label in labels]
    for row, marks in zip(rows.tolist(), _MARKS[answers.targets[rows]], strict=True):
        start, values = record([names[row], splits[row]]), marks.tobytes().decode()
        end = [record([cells.get(names[row], "") for cells in others.values()])] if others else []
        parts = [values] if is_wide else zip(written, values, strict=True)
        lines += [delimiter.join([start, *part, *end]) for part in parts]
    text = ending.join([*lines, ""])
    return (style.mark if text.isascii() else BYTE_ORDER_MARK) + text


def read_own(path: Path, *, find_images: bool = True) -> LabelFile:
    return read_label_file(path, blank="unknown", blank_images=None, find_images=find_images)


def edits_in(table: LabelFile, names: list[str], written: Answers, now: Answers) -> Entry:
    """What the table says that was not `written` to it. An answer that it merely lacks is no edit.

    An editor that was open for a while saves a table without the newer answers, and those must not be lost.
    """
    spelt = list(table.manifest.labels)
    for own, theirs in match_labels(now.labels, spelt).items():
        spelt[theirs] = now.labels[own]
    values: dict[int, Value] = {PRESENT: "yes", ABSENT: "no"}
    targets, answers = table.manifest.targets, []
    for row, column in np.argwhere(targets != UNKNOWN).tolist():
        name, label, cell = names[row], spelt[column], int(targets[row, column])
        if cell != written.says(name, label) and cell != now.says(name, label):
            answers.append((name, label, values[cell]))
    given = (
        [now.split_of(name) or "train" for name in names] if table.splits is None else table.splits.tolist()
    )
    splits = {
        name: split
        for name, split in zip(names, given, strict=True)
        if split not in (written.split_of(name), now.split_of(name))
    }
    splits = {name: "train" for name, _, _ in answers if not now.split_of(name)} | splits
    added = [label for label in spelt if label not in now.labels and label not in written.labels]
    return Entry(added=added, answers=answers, splits=splits, outside=True)


def reads_back(labels: Sequence[str]) -> bool:
    """Whether a table with these labels is read as it was written."""
    sample = Answers.none([f"{row}.jpg" for row in range(4)], labels)
    cells = ((np.arange(4)[:, None] + np.arange(len(labels))) % 3 - 1).astype(np.int8)
    sample = replace(sample, cells=cells, splits=np.array(["train", "val"] * 2))
    with atomic.named_failure(Path("a temporary file")), TemporaryDirectory() as folder:
        (path := Path(folder, "labels.csv")).write_text(table_text(sample, Style()), encoding="utf-8")
        try:
            table = read_own(path, find_images=False)
        except LabelwiseError:
            return False
    is_same = sorted(table.manifest.labels) == sorted(labels)
    return is_same and np.array_equal(table.targets_for(tuple(labels)), cells)
