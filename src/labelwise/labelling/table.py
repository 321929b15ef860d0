"""The app's label table: `image`, `split`, the labels as `convert` writes them, and any other columns."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from labelwise.convert.plain_table import own_cells
from labelwise.data.manifest import ABSENT, ASKED, PRESENT, UNKNOWN, Manifest
from labelwise.data.table.files import WHITESPACE
from labelwise.data.table.label_table import LabelTable, read_label_table
from labelwise.data.table.own import heading_of
from labelwise.data.table.own_columns import CHOSEN
from labelwise.data.table.schema import ColumnPerLabel, RowPerLabel
from labelwise.data.table.text import folded
from labelwise.errors import LabelwiseError
from labelwise.labelling.answers import Answers
from labelwise.labelling.columns import Columns, heading_in_table
from labelwise.review.download import BYTE_ORDER_MARK, CELLS, record_writer, text_style

_MARKS = np.array([CELLS[code] for code in (ABSENT, PRESENT, UNKNOWN)])  # −1 indexes the last


@dataclass(frozen=True)
class Style:
    """What is kept of a table that was saved from another program."""

    delimiter: str = ","
    mark: str = ""
    ending: str = "\n"

    @classmethod
    def of(cls, table: LabelTable) -> Self:
        """Refuses a table that could not be written again in its own format."""
        layout, delimiter = table.schema.layout, table.sheet.delimiter
        is_long = (
            isinstance(layout, RowPerLabel) and layout.value_column is not None
        )  # As releases wrote some
        if not (is_long or type(layout) is ColumnPerLabel) or not delimiter or delimiter == WHITESPACE:
            raise LabelwiseError(f"{table.path} has been changed to another format.")
        return cls(delimiter, *text_style(table))


def table_text(
    answers: Answers, style: Style, columns: Columns, group: str | None, keyword_paths: tuple[str, ...]
) -> str:
    """Empty while there is no answer."""
    if not (len(rows := answers.answered) and answers.labels):
        return ""
    every = list(answers.rows)
    names, targets = [every[row] for row in rows.tolist()], np.maximum(answers.cells[rows], UNKNOWN)
    is_undrawn = answers.has_chosen[rows] & ~answers.at_random[rows].any(1)
    chosen = answers.chosen | is_undrawn[:, None]  # Such a row says "all", and not a long list
    manifest = Manifest.of("", names, answers.labels, targets)
    about = own_cells(replace(manifest, origins=chosen * np.int8(ASKED), keyword_paths=keyword_paths))
    about.setdefault(CHOSEN, [""] * len(rows))  # It marks the table as ours.
    own = ["image", "split", *map(heading_of, answers.labels), *about]
    others, taken = (
        [[column.get(name, "") for name in names] for column in columns.values()],
        {*map(folded, own)},
    )
    further = (heading_in_table(*column, taken, group) for column in zip(columns, others, strict=True))

    record, sides = record_writer(style.delimiter, style.ending), answers.sides[rows].tolist()
    body = zip(names, sides, _MARKS[targets].tolist(), *about.values(), *others, strict=True)
    lines = (record([name, side, *marks, *rest]) for name, side, marks, *rest in body)
    text = "".join([record([*own, *further]), *lines])
    return (style.mark if text.isascii() else BYTE_ORDER_MARK) + text


def read_own(path: Path, labels: Collection[str], group: str | None) -> LabelTable:
    return read_label_table(path, own_labels=labels, blank="unknown", blank_images=None, group=group)
