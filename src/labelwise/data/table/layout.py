"""Where a table keeps its labels, and how it spells them. Columns count from 0 in `Sheet.rows`."""

import json
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    """The text that this table has for a present and for an absent label."""

    present: str = "1"
    absent: str = "0"


@dataclass(frozen=True)
class ColumnPerLabel:
    """`image,cat,dog`. Label k is in `columns[k]`, written as `spellings[k]`."""

    columns: tuple[int, ...]
    spellings: tuple[Spelling, ...]


@dataclass(frozen=True)
class Vector(ColumnPerLabel):
    """`a.jpg,[0 1]`. The `columns` are places among the `length` entries of one `cell`."""

    cell: int
    length: int


@dataclass(frozen=True)
class AnswerMap(ColumnPerLabel):
    """`a.jpg,{"cat": 1}`. All the `columns` are the one that holds the maps."""


@dataclass(frozen=True)
class NameLists:
    """`image,labels`. The names are in one column, or spread over several."""

    columns: tuple[int, ...]
    separator: str | None  # None: one name a cell
    brackets: bool = False  # Python or JSON lists

    def cell(self, names: list[str]) -> str:
        if self.brackets:
            return json.dumps(names, ensure_ascii=False)
        return (self.separator or "|").join(names)


@dataclass(frozen=True)
class RowPerLabel:
    """`image,label`, or `image,label,value`. With no value column, a row means present."""

    label_column: int
    value_column: int | None
    spelling: Spelling = Spelling()
    key: re.Pattern[str] | None = None  # Splits a cell that names both into image, mark and label


Layout = ColumnPerLabel | NameLists | RowPerLabel
