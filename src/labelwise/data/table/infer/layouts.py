"""From the columns that may hold labels to the layout that they have."""

from collections.abc import Collection
from dataclasses import replace

from labelwise.data.table.infer.flags import refuse_soft_labels
from labelwise.data.table.infer.grades import as_codes, find_grades, words_in
from labelwise.data.table.infer.keywords import keyword_lists
from labelwise.data.table.infer.label_columns import LabelColumns, LabelFinder
from labelwise.data.table.infer.lists import gap_words, refuse_false_names, settle_lists
from labelwise.data.table.infer.packed import holds_maps, holds_vectors
from labelwise.data.table.options import Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import ColumnPerLabel, Layout, NameLists, Packed, RowPerLabel, Schema
from labelwise.data.table.sheet import Column


def with_layout(
    rows: Rows, free: list[Column], options: Options, known: Collection[str], like: Layout | None
) -> Schema:
    """The schema with its labels, the words among them, and the `free` columns that are left over."""
    schema = rows.schema if rows.schema.layout.columns else _with_labels(rows, free, options, known, like)
    if isinstance(lists := schema.layout, NameLists):
        if not options.earlier_rules:
            if set(options.labels).isdisjoint(lists.columns):
                refuse_false_names(rows.sheet, lists)
            schema = replace(schema, words=gap_words(rows, lists, {*known, *options.labels}))
        if lists == NameLists(lists.columns[:1], None) and _repeats(rows, lists.columns[0]):
            schema = replace(schema, layout=RowPerLabel(lists.columns[0], None))
    used = set(schema.layout.columns)
    return replace(schema, unused=tuple(column.name for column in free if column.name not in used))


def _with_labels(
    rows: Rows, free: list[Column], options: Options, known: Collection[str], like: Layout | None
) -> Schema:
    """They are looked for with any grades as 1 and 0."""
    graded = {} if options.earlier_rules else find_grades(rows, free, known)
    rows = replace(rows, sheet=as_codes(sheet := rows.sheet, graded))
    free = list(rows.sheet.named(map(str, free)))
    answers = {*rows.schema.masks, *(map(str, graded) if sum(each.is_flag for each in free) == 1 else ())}
    finder = LabelFinder(rows, free, options, answers)
    if not (found := finder.asked()):
        found = finder.like(known, like) or finder.likeliest()
        if not options.earlier_rules:
            refuse_soft_labels(rows.sheet, free, found.flags)
    first = like if isinstance(like, NameLists) and tuple(map(str, found.names)) == like.columns else None
    has_pipes = any("|" in cell for column in found.names for cell in column.sample)
    if first and (first.levels or (has_pipes and "|" in (first.separator or ""))):
        return replace(rows.schema, layout=first)
    schema = replace(rows.schema, layout=_layout(rows, found, options, known))
    return replace(schema, words=words_in(sheet, schema.answer_columns, graded))


def _layout(rows: Rows, found: LabelColumns, options: Options, known: Collection[str]) -> Layout:
    if not found.names:
        return ColumnPerLabel(tuple(map(str, found.flags)))
    first = found.names[0]
    for kind, holds in (("vector", holds_vectors), ("map", holds_maps)):
        if len(found.names) == 1 and holds(first):
            return Packed((first.name,), kind)
    if found.value:
        return RowPerLabel(first.name, found.value.name)
    lists = None if options.earlier_rules else keyword_lists(rows.sheet, found.names, options)
    return lists or settle_lists(found.names, options, rows.sheet.remarks, _repeats(rows, first.name), known)


def _repeats(rows: Rows, name: str) -> bool:
    """Whether an image's names are spread over its rows."""
    return rows.images_repeat and len(rows.first) < 0.9 * rows.count_by(rows.sheet[name])
