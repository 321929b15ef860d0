"""Cells that hold one entry for each label: `[0. 1. 1.]`, `0 1 1`, `tensor([False, True])`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from labelwise.data.table.messages import Remarks
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, clean, code_of, number
from labelwise.errors import LabelwiseError, listed

# What NumPy and torch print around the entries, or else an entry, which between quotes may be empty.
_TOKEN = re.compile(r"""[a-z][\w.]*\(|\w+=[^,)]*|np\.|([^\s,;|()\[\]{}'"_]+|(?<=")(?="))""")
# With fractions and NumPy's ellipsis, so that those are refused and not taken for names.
_ENTRY = re.compile(r"(?i)[-+]?([01]|0?\.\d*|1\.0*)(e[-+]\d+)?|t(rue)?|f(alse)?|yes|no|nan|none|null|\.\.\.|")
_BITS, _BIT = re.compile(r"[01]{2,}"), re.compile(r"([01])")


def entries(cell: str) -> list[re.Match[str]]:
    pattern = _BIT if _BITS.fullmatch(cell.strip()) else _TOKEN
    return [token for token in pattern.finditer(cell) if token[1] is not None]


def holds_vectors(column: Column) -> bool:
    """`0 1` may also list labels by number, but such lists differ in length and repeat no number."""
    filled = [cell for cell in column.sample if code_of(cell) is not Code.BLANK]
    if all(len(cell) <= 2 for cell in filled):  # Beside a 1 or a 12, 10 and 11 are label numbers
        return bool(filled) and all(map(_BITS.fullmatch, filled))
    rows = [[entry[0] for entry in entries(cell)] for cell in filled]
    coded = [row for row in rows if all(map(_ENTRY.fullmatch, row))]
    usual = max(Counter(len(row) for row in coded if len(row) > 1).values(), default=0)
    return usual > 0.8 * len(rows) or (coded == rows and any(len(set(row)) < len(row) for row in rows))


def warn_of_counts(name: str, lists: Iterable[Sequence[str] | None], remarks: Remarks) -> None:
    """`[0, 2, 0]` in every row may list labels by number, or count each label's objects."""
    rows = list(filter(None, lists))
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return
    repeating = next((row for row in rows if len(set(row)) < len(row)), None)
    if repeating and None not in map(number, set(chain.from_iterable(rows))):
        remarks.warn(
            f"{name} has {len(repeating):,} numbers in every row, as in {listed(repeating, 8)}, and each "
            "number is read as a label. If each place counts or grades a label, write it as 1 or 0."
        )


def entry_columns(sheet: Sheet, column: Column) -> Columns:
    """A column for each place in the vector, numbered from 0. A blank cell is blank in all."""
    filled = (cell for cell in column.distinct if code_of(cell) is not Code.BLANK)
    vectors = {cell: [entry[0] for entry in entries(clean(cell))] for cell in filled}
    length = Counter(len(vectors[cell]) for cell in column.cells if cell in vectors).most_common(1)[0][0]
    rows = [vectors.get(cell, [""] * length) for cell in column.cells]
    for position, row in enumerate(rows):
        if len(row) != length or None in map(code_of, set(row)):
            raise LabelwiseError(
                f"{sheet.at(position)}: {column} is {clean(column.cells[position])[:60]!r}, where a vector "
                f"of {length} entries, each 1 or 0, is expected. Correct it, or write it out in full."
            )
    return tuple(Column(column.index, str(k), cells) for k, cells in enumerate(zip(*rows, strict=True)))
