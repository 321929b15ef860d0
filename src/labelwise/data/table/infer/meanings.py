"""What a table's blanks, -1s and question marks stand for."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import compress

from labelwise.data.table.options import Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import RowPerLabel, Schema
from labelwise.data.table.spread import answers_in, entries
from labelwise.data.table.text import Code, clean, code_of


def meaning_by_code(
    used: Collection[Code | None], options: Options, has_blank_images: bool
) -> dict[Code, str]:
    """In a file that uses these codes. Whoever ticks one label of an image has seen the others."""
    are_unlabelled = options.blank_images == "unknown"
    if Code.NO in used or Code.MINUS_ONE in used:
        blank = "unknown" if are_unlabelled else options.blank or "unknown"
    else:
        blank = "absent" if are_unlabelled and has_blank_images else options.blank or "absent"
    return {
        Code.NO: "absent",
        Code.YES: "present",
        Code.BLANK: blank,
        Code.MINUS_ONE: options.uncertain or ("unknown" if Code.NO in used else "absent"),
        Code.UNSURE: options.uncertain or "unknown",
    }


def with_meanings(rows: Rows, options: Options, says_no: bool = False) -> Schema:
    """A table that `says_no` would have a 0 for an absent label, though it may have none yet."""
    used: set[Code | None] = {Code.NO} if says_no or "absent" in rows.schema.words.values() else set()
    for answer in _answers(rows):
        used.add(code_of(answer))
        if Code.NO in used:
            break
    if used == {Code.BLANK} and not rows.schema.masks:  # Questions that nobody has answered
        used.add(Code.NO)
    has_blank_images = options.blank_images == "unknown" and bool(rows.unmarked().any())
    meanings = meaning_by_code(used, options, has_blank_images)
    blank, minus_one, unsure = (meanings[code] for code in (Code.BLANK, Code.MINUS_ONE, Code.UNSURE))
    return replace(rows.schema, blank=blank, minus_one=minus_one, unsure=unsure)


def _answers(rows: Rows) -> Iterable[str]:
    layout, columns = rows.schema.layout, rows.sheet.named(rows.schema.answer_columns)
    if isinstance(layout, RowPerLabel) and columns:
        return set(compress(columns[0].cells, map(str.strip, rows.sheet[layout.label_column].cells)))
    cells = (cell for column in columns for cell in column.distinct)
    if layout.kind == "vector":
        return (entry[0] for cell in cells for entry in entries(clean(cell)))
    if layout.kind == "map":
        return (answer for cell in cells for answer in (answers_in(cell) or {}).values())
    return cells
