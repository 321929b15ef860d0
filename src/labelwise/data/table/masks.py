"""Columns of run-length masks. A mask says that its label is present, and its numbers say no more."""

import re

from labelwise.data.table import headings
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import Code, clean, code_of, words

_RUNS = re.compile(r"\[?\d+(,?\s+\d+)+\]?")
_LONG_RUNS = re.compile(r"\d\d+ \d+( \d\d+ \d+){7,}")


class Masks(Column):
    """Each cell is 1 where the table has a mask, and otherwise blank."""


def as_masks(column: Column) -> Column:
    """The column as it is, unless it holds masks."""
    named = headings.names_mask(column.heading)
    if not named and (headings.names_many(column.heading) or not column.share(_LONG_RUNS.fullmatch)):
        return column
    empty = {cell for cell in column.distinct if code_of(cell) in (Code.BLANK, Code.NO, Code.MINUS_ONE)}
    empty |= {"1 0", "0 0"}  # A run of no length
    runs = {cell for cell in column.distinct - empty if _RUNS.fullmatch(clean(cell))}
    if not runs and "rle" in words(column.heading).split():  # COCO packs its runs into letters
        runs = set(column.distinct - empty)
    slips = column.distinct - empty - runs  # They stay, to be refused by row
    if len(slips) >= len(runs) and words(column.heading) != "encoded pixels":
        return column
    cells = tuple("1" if cell in runs else "" if cell in empty else cell for cell in column.cells)
    return Masks(column.index, column.heading, cells)
