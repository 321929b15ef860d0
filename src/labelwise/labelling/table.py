"""The app's label table: `image`, `split`, a column of 1, 0 and ? for each label, and any others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from labelwise import atomic
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.files import WHITESPACE
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.matching import match_labels
from labelwise.data.table.schema import ColumnPerLabel, RowPerLabel
from labelwise.data.table.text import folded
from labelwise.errors import LabelwiseError
from labelwise.labelling.answers import Answers
from labelwise.labelling.columns import Columns, safe_heading, unread_columns
from labelwise.labelling.journal import Entry, Value
from labelwise.review.download import BYTE_ORDER_MARK, CELLS, can_head_a_column, record_writer, text_style

_MARKS = np.array([CELLS[code] for code in (ABSENT, PRESENT, UNKNOWN)], "S1")  # −1 indexes the last


@dataclass(frozen=True)
class Style:
    """What is kept of a table that was saved from another program."""

    delimiter: str = ","
    mark: str = ""
    ending: str = "\n"

    @classmethod
    def of(cls, table: LabelFile, labels: Sequence[str]) -> Self:
        """Refuses a table that could not be written again in its own format."""
        if not (isinstance(table, LabelTable) and _can_be_written(table)):
            raise LabelwiseError(f"{table.path} has been changed to another format.")
        if slipped := [each.name for each in unread_columns(table) if each.name in labels]:
            raise LabelwiseError(f"{table.path}: the column {slipped[0]} holds more than 1, 0 and ?.")
        return cls(table.sheet.delimiter or ",", *text_style(table))


def _can_be_written(table: LabelTable) -> bool:
    layout = table.schema.layout
    is_long = isinstance(layout, RowPerLabel) and layout.value_column is not None
    is_wide = type(layout) is ColumnPerLabel and bool(layout.columns)
    return (is_long or is_wide) and table.sheet.delimiter not in (None, WHITESPACE)


def table_text(answers: Answers, style: Style, columns: Columns, group: str | None = None) -> str:
    """Empty while there is no answer. A label that cannot head a column makes it a row for each cell."""
    if not (len(rows := np.flatnonzero(answers.splits)) and (labels := answers.labels)):
        return ""
    record, delimiter, ending = record_writer(style.delimiter, ""), style.delimiter, style.ending
    names, splits, is_wide = list(answers.rows), answers.splits.tolist(), all(map(can_head_a_column, labels))
    own = ["image", "split", *(labels if is_wide else ("label", "value"))]
    others = [[cells.get(names[row], "") for row in rows.tolist()] for cells in columns.values()]
    taken = set(map(folded, [*own, *labels]))
    further = (safe_heading(*column, taken, group) for column in zip(columns, others, strict=True))
    lines = [record([*own, *further])]
    written = [record([label]) for label in labels]
    for row, marks, *cells in zip(rows.tolist(), _MARKS[answers.targets[rows]], *others, strict=True):
        start, values = record([names[row], splits[row]]), marks.tobytes().decode()
        end = [record(cells)] if cells else []
        parts = [values] if is_wide else zip(written, values, strict=True)
        lines += [delimiter.join([start, *part, *end]) for part in parts]
    text = ending.join([*lines, ""])
    return (style.mark if text.isascii() else BYTE_ORDER_MARK) + text


def read_own(path: Path, group: str | None = None, *, find_images: bool = True) -> LabelFile:
    return read_label_file(path, blank="unknown", blank_images=None, group=group, find_images=find_images)


def edits_in(
    table: LabelFile, names: list[str], written: Answers, now: Answers, blanks: Collection[str] = ()
) -> Entry:
    """What the table says that was not `written` to it. An answer that it merely lacks is no edit.

    An editor that was open for a while saves a table without the newer answers, and those must not be lost.
    `blanks` are images that the source leaves blank, and that were written as lacking every label.
    """
    spelt = list(table.manifest.labels)
    for own, theirs in match_labels(now.labels, spelt).items():
        spelt[theirs] = now.labels[own]
    values: dict[int, Value] = {PRESENT: "yes", ABSENT: "no"}
    targets, answers = table.manifest.targets, []
    for row, column in np.argwhere(targets != UNKNOWN).tolist():
        name, label, cell = names[row], spelt[column], int(targets[row, column])
        said = (
            ABSENT if name in blanks and written.says(name, label) == UNKNOWN else written.says(name, label)
        )
        if cell not in (said, now.says(name, label)):
            answers.append((name, label, values[cell]))
    given = (
        [now.split_of(name) or "train" for name in names] if table.splits is None else table.splits.tolist()
    )
    splits = {
        name: split
        for name, split in zip(names, given, strict=True)
        if split not in (written.split_of(name), now.split_of(name)) and name not in blanks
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
        (path := Path(folder, "labels.csv")).write_text(table_text(sample, Style(), {}), encoding="utf-8")
        try:
            table = read_own(path, find_images=False)
        except LabelwiseError:
            return False
    is_same = sorted(table.manifest.labels) == sorted(labels)
    return is_same and np.array_equal(table.targets_for(tuple(labels)), cells)
