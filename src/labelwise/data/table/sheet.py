"""A table's cells as text, by columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Self

from labelwise.data.table.files import Row
from labelwise.data.table.messages import Remarks
from labelwise.data.table.text import (
    Code,
    as_path,
    clean,
    code_of,
    folded,
    is_blank,
    is_soft,
    label_name,
    number,
    words,
)
from labelwise.errors import LabelwiseError, listed

SAMPLE_ROWS = 300
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    heading: str  # Empty if it has none
    cells: tuple[str, ...]  # As written, one for each row of the body
    alias: str = ""  # Its name, if its heading may be another column's too

    @property
    def name(self) -> str:
        return self.alias or self.heading or f"column_{self.index + 1}"

    def __str__(self) -> str:
        return self.name

    @cached_property
    def distinct(self) -> frozenset[str]:
        return frozenset(self.cells)

    @cached_property
    def filled(self) -> frozenset[str]:
        """The distinct cells that are no blanks."""
        return frozenset(filterfalse(is_blank, self.distinct))

    @cached_property
    def paths(self) -> list[str]:
        path_of = {cell: as_path(cell) for cell in self.distinct}
        return [path_of[cell] for cell in self.cells]

    @cached_property
    def sample(self) -> list[str]:
        """Cleaned cells from all along the column, without the empty ones."""
        step = max(1, len(self.cells) // SAMPLE_ROWS)
        cells = [cell for cell in map(clean, self.cells[::step]) if cell]
        return cells or [cell for cell in map(clean, sorted(self.distinct)) if cell][:SAMPLE_ROWS]

    def share(self, test: Callable[[str], object]) -> float:
        return sum(bool(test(cell)) for cell in self.sample) / max(len(self.sample), 1)

    def first(self, test: Callable[[str], object]) -> int:
        """The position of the first such cell, which there must be."""
        return next(position for position, cell in enumerate(self.cells) if test(cell))

    @cached_property
    def holds_codes(self) -> bool:
        """Whether every cell says yes, no, unsure or nothing."""
        return all(code_of(cell) is not None for cell in self.distinct)

    @cached_property
    def nearly_codes(self) -> bool:
        """Codes, but for a slip of the hand or two, which reading the column will then name."""
        if self.holds_codes or len(self.distinct) > 20:
            return self.holds_codes
        counts = [(code_of(cell), self.cells.count(cell)) for cell in self.distinct]
        slips = sum(count for code, count in counts if code is None)
        answers = sum(count for code, count in counts if code in (Code.YES, Code.NO))
        return slips <= max(1, len(self.cells) // 100) and slips < answers

    @property
    def is_flag(self) -> bool:
        return self.holds_codes and bool(self.filled)

    @cached_property
    def has_words(self) -> bool:
        filled = list(filterfalse(is_blank, self.sample))
        return 2 * sum(bool(_LETTER.search(cell)) and number(cell) is None for cell in filled) > len(filled)

    @property
    def holds_shares(self) -> bool:
        """Whether it has a soft label such as 0.7, and nothing but those and codes."""
        others = (cell for cell in self.distinct if code_of(cell) is None and clean(cell) != "0%")
        return not self.holds_codes and all(map(is_soft, others))

    def has(self, *codes: Code) -> bool:
        return any(code_of(cell) in codes for cell in self.distinct)


Columns = tuple[Column, ...]


def blank_rows(columns: Sequence[Column]) -> list[int]:
    """The positions that have nothing in any of these columns."""
    rows = list(range(len(columns[0].cells)))
    for column in columns:
        cells, filled = column.cells, column.filled
        rows = [row for row in rows if cells[row] not in filled]
    return rows


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    rows: list[Row]  # Every row of the file as it was written: titles, header, empty rows and all
    delimiter: str | None  # None for xlsx and Parquet, " " for any whitespace
    header_row: int | None
    body: list[int]  # The rows that hold data
    columns: list[Column]
    remarks: Remarks  # Every later step adds what it decides
    places: Sequence[str] = ()  # Where the file has each row, if it is one of records and no table

    @property
    def is_exiftools(self) -> bool:
        return self.find("SourceFile") is not None

    def place(self, position: int) -> str:
        """The row, as a spreadsheet numbers it, of a position in the body."""
        return self.places[self.body[position]] if self.places else f"row {self.body[position] + 1}"

    def at(self, position: int) -> str:
        return f"{self.path}, {self.place(position)}"

    def refusal(self, column: Column, position: int, expected: str, cure: str) -> LabelwiseError:
        cell = clean(column.cells[position])[:60]
        return LabelwiseError(f"{self.at(position)}: {column} is {cell!r}, and should be {expected}. {cure}")

    def take(self, positions: list[int]) -> Self:
        columns = [replace(each, cells=tuple(each.cells[row] for row in positions)) for each in self.columns]
        return replace(self, body=[self.body[row] for row in positions], columns=columns)

    def recoded(self, texts: Mapping[Column, Mapping[str, str]]) -> Self:
        """With other text for some cells of some columns."""
        new = {old: replace(old, cells=tuple(map(texts[old].get, old.cells, old.cells))) for old in texts}
        return replace(self, columns=[new.get(column, column) for column in self.columns])

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        columns = self.columns[::-1]  # So that the first of two namesakes wins
        loosely = {folded(column.name): column for column in columns}
        snaked = {words(column.name).replace(" ", "_"): column for column in columns}  # As we write headings
        ours = {name: column for name, column in snaked.items() if "_" in name}
        return ours | loosely | {column.name: column for column in columns}

    def find(self, name: str) -> Column | None:
        return self._by_name.get(name) or self._by_name.get(folded(label_name(name)))

    def __getitem__(self, name: str) -> Column:
        if not (column := self.find(name)):
            raise LabelwiseError(f"{self.path} has no column {name}, only {listed(self.columns, 12)}.")
        return column

    def named(self, names: Iterable[str]) -> Columns:
        return tuple(self[name] for name in names)

    def distinct_names(self, columns: Iterable[Column]) -> tuple[str, ...]:
        names = Counter(column.heading or column.name for column in columns)
        if twice := [name for name, count in names.items() if count > 1]:
            raise LabelwiseError(f"{self.path} has two columns named {listed(twice)}. Rename or remove one.")
        return tuple(names)
