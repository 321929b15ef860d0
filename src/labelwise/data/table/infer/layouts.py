"""From the columns that hold labels to the layout that they have."""

from collections.abc import Collection
from dataclasses import replace

from labelwise.data.table import headings
from labelwise.data.table.cells import soft_label
from labelwise.data.table.infer.grades import Words, find_grades
from labelwise.data.table.infer.keywords import level_mark
from labelwise.data.table.infer.label_columns import LabelColumns, LabelFinder
from labelwise.data.table.infer.lists import gap_words, settle_lists
from labelwise.data.table.infer.packed import holds_maps, holds_vectors
from labelwise.data.table.messages import override
from labelwise.data.table.options import Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import ColumnPerLabel, Layout, NameLists, Packed, RowPerLabel, Schema
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import clean, is_soft, words
from labelwise.errors import listed

_CODES = {"present": "1", "absent": "0", "unknown": "?"}


def with_layout(rows: Rows, free: list[Column], options: Options, known: Collection[str]) -> Schema:
    """The schema with its labels, the words among them, and the `free` columns that are left over."""
    layout, meant = rows.schema.layout, Words()
    if not layout.columns:
        found, meant = _label_columns(rows, free, options, known)
        layout = _layout(rows, found, options, known)
    if isinstance(layout, NameLists):
        if not options.earlier_rules:
            meant = gap_words(rows, layout, {*known, *options.labels})
        if layout == NameLists(layout.columns[:1], None) and _repeats(rows, rows.sheet[layout.columns[0]]):
            layout = RowPerLabel(layout.columns[0], None)
    used = set(layout.columns)
    return replace(
        rows.schema, layout=layout, words=meant, unused=tuple(c.name for c in free if c.name not in used)
    )


def _label_columns(
    rows: Rows, free: list[Column], options: Options, known: Collection[str]
) -> tuple[LabelColumns, Words]:
    """They are looked for with the grades as 1 and 0."""
    sheet, images_repeat = rows.sheet, len(rows.first) < 0.9 * len(rows.names)
    graded = {} if options.earlier_rules else find_grades(free, known)
    answers = {*rows.schema.masks}
    if len(graded) + sum(column.is_flag for column in free) == 1 and not known:
        # Alone, its grades are the classes, unless it answers for the names in another column.
        graded = graded if images_repeat and len(free) > 1 else {}
        answers.update(map(str, graded))
    codes = {
        each: {c: _CODES[own[clean(c)]] for c in each.distinct if clean(c) in own}
        for each, own in graded.items()
    }
    view = sheet.recoded(codes)
    free = list(view.named(map(str, free)))
    found = LabelFinder(view, options, known, images_repeat, answers, rows.image_of).find(free)
    used = set(sheet.named(map(str, (*found.flags, *filter(None, [found.value])))))
    meant = {word: meaning for each in graded if each in used for word, meaning in graded[each].items()}
    if counted := [each.name for each in graded if each in used and next(iter(graded[each])).isdigit()]:
        sheet.remarks.warn(
            f"The numbers in {listed(counted)} are read as grades or counts, so any above 0 means present. "
            f"If they number classes or mark doubt, recode them, or pass {override('ignore', *counted)}."
        )
    if found.flags and not (options.earlier_rules or any(map(sheet.find, options.labels))):
        _refuse_soft_labels(view, free, found.flags)
    return found, meant


def _refuse_soft_labels(sheet: Sheet, others: list[Column], flags: Columns) -> None:
    """Beside columns of 1 and 0, one of shares is a label too, unless it is called a score of some kind."""
    names = {words(flag.name) for flag in flags}
    for column in others:
        heading = column.heading
        is_score = headings.names_measure(heading) or words(heading).rpartition(" ")[0] in names
        if column.holds_shares and headings.may_name_a_label(heading) and not is_score:
            raise soft_label(
                sheet, column, next(row for row, cell in enumerate(column.cells) if is_soft(cell))
            )


def _layout(rows: Rows, found: LabelColumns, options: Options, known: Collection[str]) -> Layout:
    if not found.names:
        return ColumnPerLabel(tuple(map(str, found.flags)))
    columns = rows.sheet.named(map(str, found.names))
    first, names = columns[0], tuple(map(str, columns))
    for kind, holds in (("vector", holds_vectors), ("map", holds_maps)):
        if len(columns) == 1 and holds(first):
            return Packed((first.name,), kind)
    if found.value:
        return RowPerLabel(first.name, found.value.name)
    is_dump = rows.sheet.find("SourceFile") is not None and found.are_keywords
    marks = {} if options.earlier_rules else {each.name: level_mark(each, is_dump) for each in columns}
    levels = {
        name: mark for name, mark in marks.items() if mark and (mark != "|" or options.separator != "pipe")
    }
    if options.separator == "none" or (options.separator == "slash" and "/" in levels.values()):
        levels = {}
    quiet = (
        replace(options, separator=options.separator or "comma") if levels or found.are_keywords else options
    )
    lists = settle_lists(columns, quiet, rows.sheet.remarks, _repeats(rows, first), known)
    if quiet != options and not lists.brackets:  # Each field has its own mark, and a space is none
        text = "".join(cell for each in columns for cell in each.distinct)
        separator = "".join(mark for mark in ",;|" if mark in text and mark not in levels.values())
        lists = NameLists(names, separator or ",")
    return replace(lists, levels=levels)


def _repeats(rows: Rows, names: Column) -> bool:
    """Whether an image's names are spread over its rows."""
    return len(rows.first) < 0.9 * len(set(zip(rows.image_of.tolist(), names.cells, strict=True)))
