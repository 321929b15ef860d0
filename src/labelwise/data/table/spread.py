"""Cells that hold more than 1 or 0: vectors such as `[0. 1.]`, maps such as `{"cat": 1}`, and masks."""

import re
from collections import Counter

from labelwise.data.table.files import require_cells
from labelwise.data.table.lists import unescaped
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, clean, code_of, label_name, words

# What NumPy and torch print around the entries, or else an entry, which between quotes may be empty.
_TOKEN = re.compile(r"""[a-z][\w.]*\(|\w+=[^,)]*|np\.|([^\s,;|()\[\]{}'"_]+|(?<=")(?="))""")
BITS, _BIT = re.compile(r"[01]{2,}"), re.compile(r"([01])")
# Python's spelling and JSON's, which differ in their quotes and in True, None and nan.
_PAIR = re.compile(
    r"""\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(\d+))\s*:\s*['"]?([^,'"{}\[\]]*)['"]?\s*,?"""
)
_RUNS = re.compile(r"\[?\d+(,?\s+\d+)+\]?")


def entries(cell: str) -> list[re.Match[str]]:
    pattern = _BIT if BITS.fullmatch(cell.strip()) else _TOKEN
    return [token for token in pattern.finditer(cell) if token[1] is not None]


def entry_columns(sheet: Sheet, column: Column) -> Columns:
    """A column for each place in the vector, numbered from 0. A blank cell is blank in all."""
    vectors = {cell: [entry[0] for entry in entries(clean(cell))] for cell in column.filled}
    length = Counter(len(vectors[cell]) for cell in column.cells if cell in vectors).most_common(1)[0][0]
    rows = [vectors.get(cell, [""] * length) for cell in column.cells]
    for position, row in enumerate(rows):
        if len(row) != length or None in map(code_of, set(row)):
            expected = f"a vector of {length} entries, each 1 or 0"
            raise sheet.refusal(column, position, expected, "Correct it, or write it out in full.")
    return tuple(Column(column.index, str(k), cells) for k, cells in enumerate(zip(*rows, strict=True)))


def answers_in(cell: str) -> dict[str, str] | None:
    """None unless it is a map."""
    if (text := clean(cell)) == "[]" or code_of(text) is Code.BLANK:  # Parquet's empty map is an empty list
        return {}
    if not (text.startswith("{") and text.endswith("}")):
        return None
    answers, end = {}, 1
    while pair := _PAIR.match(text, end):
        answers[label_name(unescaped(pair[1] or pair[2] or pair[3] or ""))], end = pair[4].strip(), pair.end()
    return None if text[end:-1].strip() else answers


def key_columns(sheet: Sheet, column: Column) -> Columns:
    """A column for each key, which is blank where a cell lacks it."""
    maps = {}
    for cell in dict.fromkeys(column.cells):
        if (answers := answers_in(cell)) is None:
            expected = 'a map of labels and their answers, such as {"cat": 1, "dog": 0}'
            raise sheet.refusal(column, column.cells.index(cell), expected, "Correct it.")
        maps[cell] = answers
    keys = dict.fromkeys(key for answers in maps.values() for key in answers)
    require_cells(sheet.path, len(keys) * len(column.cells))
    return tuple(
        Column(column.index, key, tuple(maps[cell].get(key, "") for cell in column.cells)) for key in keys
    )


def mask_marks(column: Column) -> dict[str, str]:
    """1 for each cell that is a mask, and a blank for each that is an empty one. Slips are not listed."""
    empty = {cell for cell in column.distinct if code_of(cell) in (Code.BLANK, Code.NO, Code.MINUS_ONE)}
    empty |= {"1 0", "0 0"}  # A run of no length
    runs = {cell for cell in column.distinct - empty if _RUNS.fullmatch(clean(cell))}
    if not runs and "rle" in words(column.heading).split():  # COCO packs its runs into letters
        runs = set(column.distinct - empty)
    return dict.fromkeys(empty, "") | dict.fromkeys(runs, "1")
