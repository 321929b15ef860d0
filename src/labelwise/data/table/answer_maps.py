"""Cells that map each label to its answer: `{"cat": 1, "dog": 0}`, or Parquet's maps and structs."""

import re

from labelwise.data.table.files import require_cells
from labelwise.data.table.lists import unescaped
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, clean, code_of, label_name, number
from labelwise.errors import LabelwiseError

# Python's spelling and JSON's, which differ in their quotes and in True, None and nan.
_PAIR = re.compile(
    r"""\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(\d+))\s*:\s*['"]?([^,'"{}\[\]]*)['"]?\s*,?"""
)


def holds_maps(column: Column) -> bool:
    """A map of scores counts, so that it is refused by row. `{"id": 7, "name": "cat"}` does not."""
    maps = [answers for answers in map(_answers, column.sample) if answers]
    values = [value for answers in maps for value in answers.values()]
    return sum(code_of(value) is not None or number(value) is not None for value in values) > 0.9 * len(
        values
    )


def key_columns(sheet: Sheet, column: Column) -> Columns:
    """A column for each key, which is blank where a cell lacks it."""
    maps = {}
    for position, cell in enumerate(column.cells):
        if cell not in maps:
            if (answers := _answers(clean(cell))) is None:
                raise LabelwiseError(
                    f"{sheet.at(position)}: {column} is {clean(cell)[:60]!r}, where labels with their "
                    'answers are expected, as in {"cat": 1, "dog": 0}. Correct it.'
                )
            maps[cell] = answers
    keys = dict.fromkeys(key for answers in maps.values() for key in answers)
    require_cells(sheet.path, len(keys) * len(column.cells))
    return tuple(
        Column(column.index, key, tuple(maps[cell].get(key, "") for cell in column.cells)) for key in keys
    )


def _answers(text: str) -> dict[str, str] | None:
    if text == "[]" or code_of(text) is Code.BLANK:  # Parquet's empty map is an empty list
        return {}
    if not (text.startswith("{") and text.endswith("}")):
        return None
    answers, end = {}, 1
    while pair := _PAIR.match(text, end):
        answers[label_name(unescaped(pair[1] or pair[2] or pair[3] or ""))], end = pair[4].strip(), pair.end()
    return None if text[end:-1].strip() else answers
