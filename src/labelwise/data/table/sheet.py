"""Finding the table in a file's cells: its header, and its rows among titles, gaps and footers."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from labelwise.data.table import headings
from labelwise.data.table.files import WHITESPACE, Row, read_grid
from labelwise.data.table.remarks import Remarks, counted
from labelwise.data.table.text import clean, is_picture, label_name, words
from labelwise.errors import LabelwiseError, did_you_mean, listed

_SAMPLE_ROWS = 300
_FOOTER = re.compile(r"(grand )?(totals?|sum|summe|count|mean|average)|end( of \w+)?")


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    heading: str  # Empty if it has none
    cells: tuple[str, ...]  # As written, one for each row of the body

    @property
    def name(self) -> str:
        return self.heading or f"column_{self.index + 1}"

    @cached_property
    def distinct(self) -> frozenset[str]:
        return frozenset(self.cells)

    @cached_property
    def sample(self) -> list[str]:
        """Cleaned cells from all along the column, without the empty ones."""
        step = max(1, len(self.cells) // _SAMPLE_ROWS)
        cells = [cell for cell in map(clean, self.cells[::step]) if cell]
        return cells or [cell for cell in map(clean, sorted(self.distinct)) if cell][:_SAMPLE_ROWS]

    def share(self, test: Callable[[str], object]) -> float:
        return sum(bool(test(cell)) for cell in self.sample) / max(len(self.sample), 1)


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    rows: list[Row]  # Every row of the file as it was written: titles, header, empty rows and all
    delimiter: str | None  # None for xlsx and Parquet, " " for any whitespace
    kind: str
    header_row: int | None
    body: list[int]  # The rows that hold data
    columns: list[Column]

    def at(self, position: int) -> str:
        """The file and the row, as a spreadsheet numbers it, of a position in the body."""
        return f"{self.path}, row {self.body[position] + 1}"

    def find(self, name: str) -> Column | None:
        exact = [column for column in self.columns if column.name == name]
        loose = [column for column in self.columns if column.name.casefold() == label_name(name).casefold()]
        return next(iter(exact or loose), None)

    def require(self, option: str, name: str) -> Column:
        if column := self.find(name):
            return column
        names = [column.name for column in self.columns]
        raise LabelwiseError(
            f"{option} names {name}, and {self.path} has no such column.{did_you_mean(name, names)} "
            f"Its columns are {listed(names, 12)}."
        )


def read_sheet(path: Path, remarks: Remarks) -> Sheet:
    grid = read_grid(path, remarks)
    filled = [index for index, row in enumerate(grid.rows) if any(map(clean, row))]
    if not filled:
        raise LabelwiseError(f"{path} is empty.")
    sample = [[clean(cell) for cell in grid.rows[index]] for index in filled[:_SAMPLE_ROWS]]
    position, start = (0, 1) if grid.kind == "Parquet" else _find_header(sample)
    header_row = None if position is None else filled[position]
    if titles := start - (position is not None):
        remarks.notes.append(f"Skipped {counted(titles, 'row')} above the table.")
    body = _without_asides(grid.rows, filled[start:], header_row, remarks)
    if not body:
        raise LabelwiseError(f"{path} has a header and no rows.")
    header = [] if position is None else _aligned(sample[position], sample[start:], grid.delimiter)
    cells = list(zip_longest(*(grid.rows[index] for index in body), fillvalue=""))
    columns = [
        Column(index, label_name(heading), column or ("",) * len(body))
        for index, (heading, column) in enumerate(zip_longest(header, cells, fillvalue=""))
    ]
    columns = [column for column in columns if column.heading or column.sample]
    return Sheet(path, grid.rows, grid.delimiter, grid.kind, header_row, body, columns)


def _width(row: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _filled(row: list[str] | Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _has_known_heading(row: list[str]) -> bool:
    tests = (headings.names_image, headings.names_file, headings.names_id, headings.names_many)
    return any(test(cell) for cell in row for test in tests if not is_picture(cell))


def _find_header(rows: list[list[str]]) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the first row of data."""
    later = rows[len(rows) // 2 :]
    usual = Counter(map(_filled, later)).most_common(1)[0][0]
    least = min(usual, 2)
    is_data = _data_test(later, least)
    start = next((position for position, row in enumerate(rows) if is_data and is_data(row)), None)
    above = range(min(len(rows), 30) if start is None else start)
    named = [
        position
        for position in above
        if _filled(rows[position]) >= least and _has_known_heading(rows[position])
    ]
    if start is not None:
        # A header may lack the first column's name; a title is shorter still, or further up.
        if (
            start
            and _filled(rows[start - 1]) >= max(usual - 1, 1)
            and (not named or _filled(rows[named[-1]]) < usual - 1)
        ):
            return start - 1, start
        return (named[-1], named[-1] + 1) if named else (None, start)
    full = [position for position in above if _filled(rows[position]) >= max(usual - 1, least)]
    first = next(iter([position for position in named if position in full] or named or full), 0)
    recurs = any(
        cell and cell in row[k : k + 1] for row in rows[first + 1 :] for k, cell in enumerate(rows[first])
    )
    return (first, first + 1) if first in named or not (recurs or usual == 1) else (None, first)


def _data_test(later: list[list[str]], least: int) -> Callable[[list[str]], bool] | None:
    """A test that tells rows of data from the header and titles, if the image names give one."""

    def names_picture(row: list[str]) -> bool:
        return any(map(is_picture, row))

    if sum(map(names_picture, later)) >= len(later) / 2:
        return names_picture
    for column in range(min(3, max(map(len, later)))):
        if sum(_is_id(row, column) for row in later) >= 0.7 * len(later):
            return lambda row: _is_id(row, column) and _filled(row) >= least
    return None


def _is_id(row: list[str], column: int) -> bool:
    return len(row) > column and re.fullmatch(r"[^\s#]*\d\S*", row[column]) is not None


def _aligned(header: list[str], body: list[list[str]], delimiter: str | None) -> list[str]:
    """The header, moved along by one if it leaves out the first column, as R's and CelebA's do."""
    if header[0] == "#" and delimiter == WHITESPACE:
        header = header[1:]
    first = header[0].removeprefix("# ") if _has_known_heading(header[:1]) else header[0]
    header = [first, *header[1:]]
    width = _width(header)
    if not first or max(map(_width, body), default=0) != width + 1 or min(map(len, body)) <= width:
        return header
    names_first = _has_known_heading([first]) and not headings.names_many(first)
    numbered = all(row[0].isdigit() and is_picture(row[1]) for row in body)
    return header if names_first and not numbered else ["", *header]


def _without_asides(rows: list[Row], body: list[int], header_row: int | None, remarks: Remarks) -> list[int]:
    """The body without comments, repeats of the header, and totals or notes at the foot."""
    header = None if header_row is None else [clean(cell) for cell in rows[header_row]]

    def is_aside(row: Row) -> bool:
        first = clean(row[0])
        if first[:1] == "#" and not any(is_picture(clean(cell)) for cell in row):
            return first[1:2] in ("", " ", "#") or _filled(row) == 1
        return header is not None and first == header[0] and [clean(cell) for cell in row] == header

    kept = [index for index in body if not is_aside(rows[index])]
    with_suffix = all(
        any(is_picture(clean(cell)) for cell in rows[index]) for index in kept[: (len(kept) + 1) // 2][:50]
    )
    with_spaces = any(" " in clean(rows[index][0]) for index in kept[: (len(kept) + 1) // 2][:50])
    while len(kept) > 1 and _is_footer(rows[kept[-1]], with_suffix, with_spaces):
        kept.pop()
    if len(kept) < len(body):
        skipped = sorted(set(body) - set(kept))
        remarks.warnings.append(
            f"Skipped {counted(len(skipped), 'row')} of comments, totals or repeated headings: "
            f"{listed(f'row {index + 1}' for index in skipped)}."
        )
    return kept


def _is_footer(row: Row, names_have_suffix: bool, names_have_spaces: bool) -> bool:
    cells = [cell for cell in map(clean, row) if cell]
    if any(map(is_picture, cells)):
        return False
    is_sentence = len(cells) == 1 and " " in cells[0] and not names_have_spaces
    return bool(_FOOTER.fullmatch(words(cells[0]))) or is_sentence or (names_have_suffix and len(cells) == 1)
