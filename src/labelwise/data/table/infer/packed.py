"""Whether a column holds vectors, maps or masks."""

import re
from collections import Counter

from labelwise.data.table import headings
from labelwise.data.table.sheet import Column
from labelwise.data.table.spread import BITS, answers_in, entries, mask_marks
from labelwise.data.table.text import Code, code_of, number, words

# With fractions and NumPy's ellipsis, so that those are refused and not taken for names.
_ENTRY = re.compile(r"(?i)[-+]?([01]|0?\.\d*|1\.0*)(e[-+]\d+)?|t(rue)?|f(alse)?|yes|no|nan|none|null|\.\.\.|")
_LONG_RUNS = re.compile(r"\d\d+ \d+( \d\d+ \d+){7,}")


def holds_vectors(column: Column) -> bool:
    """`0 1` may also list labels by number, but such lists differ in length and repeat no number."""
    filled = [cell for cell in column.sample if code_of(cell) is not Code.BLANK]
    if all(len(cell) <= 2 for cell in filled):  # Beside a 1 or a 12, 10 and 11 are label numbers
        return bool(filled) and all(map(BITS.fullmatch, filled))
    rows = [[entry[0] for entry in entries(cell)] for cell in filled]
    coded = [row for row in rows if all(map(_ENTRY.fullmatch, row))]
    usual = max(Counter(len(row) for row in coded if len(row) > 1).values(), default=0)
    return usual > 0.8 * len(rows) or (coded == rows and any(len(set(row)) < len(row) for row in rows))


def holds_maps(column: Column) -> bool:
    """A map of scores counts, so that it is refused by row. `{"id": 7, "name": "cat"}` does not."""
    values = [value for answers in map(answers_in, column.sample) if answers for value in answers.values()]
    said = [value for value in values if code_of(value) is not None or number(value) is not None]
    return len(said) > 0.9 * len(values)


def holds_masks(column: Column) -> bool:
    """There may be slips among them, which are then refused by row."""
    named = headings.names_mask(column.heading)
    if not named and (headings.names_many(column.heading) or not column.share(_LONG_RUNS.fullmatch)):
        return False
    marks = mask_marks(column)
    runs = sum(map(bool, marks.values()))
    return len(column.distinct - marks.keys()) < runs or words(column.heading) == "encoded pixels"
