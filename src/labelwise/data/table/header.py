"""Finding the header among a file's first rows, below any titles, and lining it up with the data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from labelwise.data.table import headings
from labelwise.data.table.text import is_picture, number

Cells = list[str]  # One row, cleaned

_MOST_TITLE_ROWS = 30


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def width(row: Sequence[str]) -> int:
    """Up to the last cell that is not empty."""
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def find_header(rows: list[Cells]) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the first row of data."""
    later = rows[len(rows) // 2 :]
    usual = Counter(map(filled, later)).most_common(1)[0][0]
    least = min(usual, 2)
    named = [
        position
        for position, row in enumerate(rows[:_MOST_TITLE_ROWS])
        if filled(row) >= least and _has_known_heading(row)
    ]
    if not (is_data := _data_test(later, least)):
        return _by_headings(rows, named, usual)
    start = next(position for position, row in enumerate(rows) if is_data(row))
    above = [position for position in named if position < start]
    if not above and named and is_data is not _names_picture and not is_data(rows[named[0]]):
        return named[0], named[0] + 1  # What looked like data was a date above the header
    # A header may lack the first column's name; a title is shorter still, or further up.
    has_whole_header = above and filled(rows[above[-1]]) >= usual
    if start and filled(rows[start - 1]) >= max(usual - 1, 1) and not has_whole_header:
        return start - 1, start
    return (above[-1], above[-1] + 1) if above else (None, start)


def _by_headings(rows: list[Cells], named: list[int], usual: int) -> tuple[int | None, int]:
    """For a table whose image names are plain words, like its headings."""
    full = [position for position, row in enumerate(rows) if filled(row) >= max(usual - 1, min(usual, 2))]
    first = next(iter([position for position in named if position in full] or named or full))
    is_header = first in named or not (usual == 1 or _recurs(rows, first))
    return (first, first + 1) if is_header else (None, first)


def _recurs(rows: list[Cells], position: int) -> bool:
    """Whether a row is made of what data is made of: values that turn up again further down."""
    cells = list(enumerate(rows[position]))
    again = sum(any(row[k : k + 1] == [cell] for row in rows[position + 1 :]) for k, cell in cells if cell)
    return again >= max(1, (len(cells) - 1) / 2)


def _has_known_heading(row: Cells) -> bool:
    tests = (headings.names_image, headings.names_id, headings.names_many, headings.names_mask)
    return not _names_picture(row) and any(test(cell) for cell in row for test in tests)


def _names_picture(row: Cells) -> bool:
    return any(map(is_picture, row))


def _data_test(later: list[Cells], least: int) -> Callable[[Cells], bool] | None:
    """A test that tells rows of data from the header and titles, if the image names give one."""
    if sum(map(_names_picture, later)) >= len(later) / 2:
        return _names_picture
    for column in range(3):

        def has_id(row: Cells, column: int = column) -> bool:
            is_id = len(row) > column and re.fullmatch(r"[^\s#]*\d\S*", row[column]) is not None
            return is_id and not _has_known_heading(row[: column + 1])

        with_id = list(filter(has_id, later))
        if len(with_id) >= 0.7 * len(later) and max(map(filled, with_id)) >= least:
            return lambda row: has_id(row) and filled(row) >= least
    return None


def aligned(header: Cells, body: list[Cells]) -> Cells:
    """One heading for each column, as far as the header has them."""
    if header[0] == "#" and len(header) > max(map(len, body)):
        header = header[1:]
    if _has_known_heading(header[:1]):
        header = [header[0].lstrip("# "), *header[1:]]
    header = header[: width(header)]
    extra = max(map(width, body)) - len(header)
    if extra < 1 or min(map(len, body)) < len(header) + extra:
        return header
    # DeepFashion has one heading over all its columns of ±1.
    under_last = (cell for row in body for cell in row[len(header) - 1 : width(row)])
    if extra > 1 and all(number(cell) in (0, 1, -1) for cell in under_last):
        return header[:-1] if headings.names_many(header[-1]) else header
    # R and CelebA leave out the first column's heading.
    names_first = not header[0] or (_has_known_heading(header[:1]) and not headings.names_many(header[0]))
    numbered = all(row[0].isdigit() and is_picture(row[1]) for row in body) and bool(header[0])
    return ["", *header] if extra == 1 and (numbered or not names_first) else header
