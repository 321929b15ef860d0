"""Finding the table in a file's cells: its columns, and its rows among titles, gaps and footers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse, zip_longest
from pathlib import Path
from typing import Self

from labelwise.data.table import headings
from labelwise.data.table.files import WHITESPACE, Row, read_grid
from labelwise.data.table.header import Cells, aligned, filled, find_header, width
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.text import (
    SPLITS,
    Code,
    as_path,
    clean,
    code_of,
    folded,
    is_blank,
    is_picture,
    is_soft,
    label_name,
    number,
    words,
)
from labelwise.errors import LabelwiseError, listed

_SAMPLE_ROWS = 300
_LETTER = re.compile(r"[^\W\d_]")
_CUT_LIST = re.compile(r"\w*[\[(][^\])]*[\])]+")  # One pair of brackets, over however many cells
_FOOTER = re.compile(r"(grand )?(totals?|sum|summe|count|mean|average)|end( of \w+)?")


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
        step = max(1, len(self.cells) // _SAMPLE_ROWS)
        cells = [cell for cell in map(clean, self.cells[::step]) if cell]
        return cells or [cell for cell in map(clean, sorted(self.distinct)) if cell][:_SAMPLE_ROWS]

    def share(self, test: Callable[[str], object]) -> float:
        return sum(bool(test(cell)) for cell in self.sample) / max(len(self.sample), 1)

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
        return (
            {name: column for name, column in snaked.items() if "_" in name}
            | loosely
            | {column.name: column for column in columns}
        )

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


def read_sheet(path: Path, encoding: str | None = None) -> Sheet:
    remarks = Remarks()
    grid = read_grid(path, encoding, remarks)
    rows = grid.rows
    used = [index for index, row in enumerate(rows) if any(map(clean, row))]
    if not used:
        raise LabelwiseError(f"{path} is empty.")
    top = _cleaned(rows, used[:_SAMPLE_ROWS])
    position, start = (0, 1) if grid.has_header else find_header(top)
    remarks.note(f"Read as {grid.kind}, with {'no' if position is None else 'a'} header.")
    if titles := start - (position is not None):
        remarks.note(f"Skipped {counted(titles, 'row')} above the table.")

    header = [] if position is None else top[position]
    body = _without_asides(rows, used[start:], header, remarks)
    if not body:
        raise LabelwiseError(f"{path} has a header and no rows.")
    if not header:
        _fill_split_words(rows, body)
    sample = _cleaned(rows, body[:_SAMPLE_ROWS])
    header = header and aligned(header, sample)
    if grid.delimiter and (last := _spilt_column(header, sample, grid.delimiter)):
        for index in body:
            if len(row := rows[index]) > last + 1:
                rows[index] = (*row[:last], grid.delimiter.join(row[last : width(row)]))

    cells = zip_longest(*(rows[index] for index in body), fillvalue="")
    columns = [
        Column(index, label_name(heading or ""), column or ("",) * len(body))
        for index, (heading, column) in enumerate(zip_longest(header, cells))
    ]
    columns = [column for column in columns if column.heading or column.sample]
    first = {column.heading: column for column in reversed(columns)}
    columns = [c if first[c.heading] is c else replace(c, alias=f"column_{c.index + 1}") for c in columns]
    header_row = None if position is None else used[position]
    return Sheet(path, rows, grid.delimiter, header_row, body, columns, remarks)


def _cleaned(rows: list[Row], indices: list[int]) -> list[Cells]:
    return [[clean(cell) for cell in rows[index]] for index in indices]


def _fill_split_words(rows: list[Row], body: list[int]) -> None:
    """In AutoML's `TRAIN,a.jpg,cat`, any row may lack the split word or leave it blank."""
    if any(row[1:] and is_picture(clean(row[1])) and words(row[0]) in SPLITS for row in rows):
        for index in body:
            if not (first := clean(rows[index][0])) or is_picture(first):
                rows[index] = ("UNASSIGNED", *rows[index][0 if first else 1 :])


def _spilt_column(header: Cells, sample: list[Cells], delimiter: str) -> int | None:
    """The last column, if it is a list that the file's own delimiter has cut up: `a.jpg,cat,dog`."""
    if delimiter not in ",;| ":
        return None
    after_split_word = all(row[1:] and words(row[0]) in SPLITS for row in sample)
    last = len(header) - 1 if header else 1 + after_split_word
    tails = [row[last : width(row)] for row in sample]
    if all(_CUT_LIST.fullmatch(delimiter.join(tail)) for tail in tails):
        return last
    if header:
        lists = headings.names_many(header[-1]) or headings.names_one(header[-1])
        is_flag = all(len(row) == len(header) and code_of(row[-1]) in (Code.NO, Code.YES) for row in sample)
        return last if lists and not is_flag else None
    cells = [cell for tail in tails for cell in tail]
    if any(map(is_picture, cells)):
        return None
    has_marks = delimiter == WHITESPACE and any(re.search(r"[|;]|,(?!\d)", cell) for cell in cells)
    # Rows of 1s and 0s have one length and repeat their values; lists of names do neither.
    is_ragged = len(set(map(len, sample))) > 1
    no_repeats = sum(len(set(tail)) == len(tail) for tail in tails) > len(tails) / 2
    return last if has_marks or (is_ragged and no_repeats) else None


def _without_asides(rows: list[Row], body: list[int], header: Cells, remarks: Remarks) -> list[int]:
    """The body without comments, repeats of the header, and totals or notes at the foot."""

    def is_aside(row: Row) -> bool:
        first = clean(row[0])
        if first[:1] == "#" and not any(is_picture(clean(cell)) for cell in row):
            return first[1:2] in ("", " ", "#") or filled(row) == 1
        return [first] == header[:1] and [clean(cell) for cell in row] == header

    kept = [index for index in body if not is_aside(rows[index])]
    top = _cleaned(rows, kept[: min((len(kept) + 1) // 2, _SAMPLE_ROWS)])
    while len(kept) > 1 and _is_footer(rows[kept[-1]], top):
        kept.pop()
    if len(kept) < len(body):
        skipped = sorted(set(body) - set(kept))
        remarks.warn(
            f"Skipped {counted(len(skipped), 'row')} of comments, totals or repeated headings: "
            f"{listed(f'row {index + 1}' for index in skipped)}."
        )
    return kept


def _is_footer(row: Row, top: list[Cells]) -> bool:
    """A total, or a lone cell that is unlike the image names in the `top` rows."""
    first, *others = (cell for cell in map(clean, row) if cell)
    if any(map(is_picture, (first, *others))):
        return False
    if _FOOTER.fullmatch(words(first)):
        return True
    is_sentence = " " in first and not any(" " in cells[0] for cells in top)
    lacks_suffix = all(len(cells) > 1 and any(map(is_picture, cells)) for cells in top)
    return not others and (is_sentence or lacks_suffix or not words(first))
