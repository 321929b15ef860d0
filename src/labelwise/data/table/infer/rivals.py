"""Tables that can be read in two ways. A reading wins clearly, or with a warning, or the user must choose."""

import re
from itertools import compress

from labelwise.data.table import headings
from labelwise.data.table.infer.keywords import holds_keywords
from labelwise.data.table.infer.lists import has_lists, settle_lists
from labelwise.data.table.infer.names import Sign, sign_of, unheaded_names
from labelwise.data.table.lists import split_names
from labelwise.data.table.messages import Remarks, counted, override
from labelwise.data.table.options import Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, code_of, words
from labelwise.errors import LabelwiseError, listed

_FEWEST_ROWS = 8  # In fewer, a label's column may well not vary
_BOOKKEEPING = ("empty", "blank", "delete flag")  # Beside a column of names
_ID = re.compile(r"[^\s,;|]*\d[^\s,;|]*")
_COLOUR = re.compile(r"(?i)red|yellow|green|blue|purple")  # A photo manager's Label


def by_content(sheet: Sheet, names: Columns, free: list[Column], options: Options) -> Columns:
    """The columns that a heading points to, unless their cells cannot be labels and another's can."""
    column = names[0]
    rivals = [each for each in (*unheaded_names(free), *filter(holds_keywords, free)) if each not in names]
    lists = [each for each in rivals if has_lists(each) or holds_keywords(each)]
    rivals = list(dict.fromkeys(lists or (each for each in rivals if len(each.filled) < len(each.cells) / 2)))
    if not rivals or names[1:] or has_lists(column) or len(sheet.body) < _FEWEST_ROWS:
        return names
    rival, is_weak = rivals[0], sign_of(column) == Sign.HINT and not column.has_words
    pairs = len(set(zip(column.cells, rival.cells, strict=True)))
    if is_weak and pairs == len(column.distinct) == len(rival.distinct) and not options.names_file:
        return (rival,)  # The same classes, by name
    are_ids = len(column.filled) > 0.9 * len(column.cells) and column.share(_ID.fullmatch) > 0.9
    is_void = are_ids or (lists and (len(column.filled) < 2 or column.share(_COLOUR.fullmatch) == 1))
    if is_void and not rivals[1:]:
        sheet.remarks.warn(f"Labels are read from {rival}, not from {column}. data.labels chooses another.")
        return (rival,)
    if is_void or (is_weak and words(column.heading) in ("y", "level")):  # A class, or a place or a grade
        raise LabelwiseError(
            f"{sheet.path}: the labels may be in {column}, by its heading, or in {listed(rivals)}, by the "
            f"cells. Pass {override('labels', column.name)} or {override('labels', rival.name)}."
        )
    return names


def are_flags_meant(rows: Rows, names: Columns, flags: Columns, options: Options) -> bool:
    """For a table that has both a column of names and columns of 1s and 0s."""
    sheet, column, sign = rows.sheet, names[0], sign_of(names[0])
    take, leave = override("labels", column.name), override("ignore", column.name)
    text = f" {' '.join(map(words, column.sample))} "
    if sum(f" {words(flag.name)} " in text for flag in flags) >= min(len(flags), len(set(column.sample))) / 2:
        if differing := _differing_rows(names, flags):  # The same labels, written twice
            where = f"in {counted(len(differing), 'row')}, first in {sheet.place(differing[0])}"
            found = f"The column {column} and the columns {listed(flags)} disagree {where}."
            sheet.remarks.warn(f"{found} The columns are read. Or pass {take}.")
        return True
    is_telling = len(sheet.body) >= _FEWEST_ROWS and not options.earlier_rules
    telling = (each for each in flags if len(each.distinct) > 1 and words(each.heading) not in _BOOKKEEPING)
    if is_telling and not (flags := tuple(telling)):
        return False
    # How many columns of 1s and 0s can be mere facts, such as `is_blurry`, beside these names.
    is_plain = sign == Sign.PLURAL or has_lists(column) or words(column.heading) == "label"
    are_facts, others = len(flags) <= (3 if is_plain else int(sign > Sign.HINT)), listed(flags)
    has_row_a_name = rows.images_repeat and (sign > Sign.HINT or (is_telling and rows.differ_in(column)))
    is_even = is_telling and len(flags) == 1 and column.has_words and not headings.names_labels(others)
    if not are_facts and (sign == Sign.PLURAL or (is_even and not has_row_a_name)):
        raise LabelwiseError(
            f"{sheet.path} has labels both in {column} and in columns of 1s and 0s ({others}). "
            f"Pass {take} for the first, or {leave} for the second."
        )
    if are_facts or has_row_a_name or not sign:
        sheet.remarks.warn(f"Labels are read from {column}, not from {others}. For those, pass {leave}.")
        return False
    sheet.remarks.warn(f"Labels are read from {others}, not from {column}. For that, pass {take}.")
    return True


def _differing_rows(names: Columns, flags: Columns) -> list[int]:
    lists = settle_lists(names, Options(), Remarks(), False, [flag.name for flag in flags])
    said = {cell: set(map(words, split_names(cell, lists))) for column in names for cell in column.distinct}
    ticked: list[set[str]] = [set() for _ in names[0].cells]
    for flag in flags:
        for labels in compress(ticked, (code_of(cell) is Code.YES for cell in flag.cells)):
            labels.add(words(flag.name))
    named = ({name for column in names for name in said[column.cells[row]]} for row in range(len(ticked)))
    return [row for row, labels in enumerate(named) if labels != ticked[row]]
