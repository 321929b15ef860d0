"""Finding the table in a file's cells: its columns, and its rows among titles, gaps and footers."""

import re
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from labelwise.data.table import headings
from labelwise.data.table.files import WHITESPACE, Row, read_grid
from labelwise.data.table.header import Cells, aligned, filled, find_header, width
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.sheet import SAMPLE_ROWS, Column, Sheet
from labelwise.data.table.text import (
    SPLITS,
    Code,
    clean,
    code_of,
    is_picture,
    label_name,
    words,
)
from labelwise.errors import LabelwiseError, listed

_CUT_LIST = re.compile(r"\w*[\[(][^\])]*[\])]+")  # One pair of brackets, over however many cells
_FOOTER = re.compile(r"(grand )?(totals?|sum|summe|count|mean|average)|end( of \w+)?")


def read_sheet(path: Path, encoding: str | None = None) -> Sheet:
    remarks = Remarks()
    grid = read_grid(path, encoding, remarks)
    rows = grid.rows
    used = [index for index, row in enumerate(rows) if any(map(clean, row))]
    if not used:
        raise LabelwiseError(f"{path} is empty.")
    top = _cleaned(rows, used[:SAMPLE_ROWS])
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
    sample = _cleaned(rows, body[:SAMPLE_ROWS])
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
    top = _cleaned(rows, kept[: min((len(kept) + 1) // 2, SAMPLE_ROWS)])
    while len(kept) > 1 and _is_footer(rows[kept[-1]], top):
        kept.pop()
    if len(kept) < len(body):
        skipped = sorted(set(body) - set(kept))
        remarks.warn(
            f"Skipped {counted(len(skipped), 'row')} of comments, totals or repeated headings: "
            f"{listed(f'row {index + 1}' for index in skipped)}."
        )
    return kept


def _leads(row: Cells) -> bool:
    return bool(row[0]) or any(map(is_picture, row))


def _is_footer(row: Row, top: list[Cells]) -> bool:
    """A total, or a lone cell that is unlike the image names in the `top` rows."""
    first, *others = (cell for cell in map(clean, row) if cell)
    if any(map(is_picture, (first, *others))):
        return False
    if _FOOTER.fullmatch(words(first)):
        return True
    if not clean(row[0]) and top[0][0] and not all(map(_leads, top)):
        return False  # It continues the row above, as others do
    is_sentence = " " in first and not any(" " in cells[0] for cells in top)
    lacks_suffix = all(len(cells) > 1 and any(map(is_picture, cells)) for cells in top)
    return not others and (is_sentence or lacks_suffix or not words(first))
