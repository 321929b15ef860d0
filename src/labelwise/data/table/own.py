"""The tables that labelwise writes, which are known by their headings and need no guess.

Each has `image`, may have `split` and `group`, and gives its labels in one of three ways:

    LABEL...      a column each, with 1, 0 and ?
    labels        a JSON list of those that are present
    label,value   a row for each image and label

The first two are marked as ours by a column of `OWN_HEADINGS`.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from labelwise.data.keywords import LEVEL
from labelwise.data.table.options import Options
from labelwise.data.table.own_columns import OWN_HEADINGS, PATHS
from labelwise.data.table.schema import ColumnPerLabel, Layout, NameLists, RowPerLabel, Schema
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import SPLITS, clean, folded, is_picture, label_name, words

NO_LABEL, A_LABEL = " (not a label)", " (label)"  # Endings of headings that would otherwise mislead
_RESERVED = ("image", "split", "group", "label", "value", *OWN_HEADINGS)


def own_schema(sheet: Sheet, options: Options, labels: Collection[str] | None = None) -> Schema | None:
    """None unless the table is ours. It is if the caller gives the `labels` that it was written with."""
    is_marked = labels is not None or any(map(sheet.find, OWN_HEADINGS))
    if not (image := sheet.find("image")) or {*map(sheet.find, options.image)} - {image}:
        return None
    own = [column for name in ("group", *OWN_HEADINGS) if is_marked and (column := sheet.find(name))]
    taken = {image, *own, *map(sheet.find, (*options.ignore, options.group_column))}
    split = column if (column := sheet.find("split")) not in taken else None
    cells = sorted(map(clean, split.filled)) if split else []
    splits = {cell: SPLITS[words(cell)] for cell in cells if words(cell) in SPLITS}
    free = [column for column in sheet.columns if column not in taken and not (splits and column is split)]
    layout = _pairs(sheet, free, is_marked) or (_marked(sheet, free, options, labels) if is_marked else None)
    if not layout:
        return None
    used = set(layout.columns)
    return Schema(
        (image.name,),
        layout,
        split=str(split) if splits else None,
        splits=splits,
        own=tuple(map(str, own)),
        unused=tuple(column.name for column in free if column.name not in used),
    )


def _pairs(sheet: Sheet, free: list[Column], is_marked: bool) -> Layout | None:
    label, value = sheet.find("label"), sheet.find("value")
    if label and value and value.nearly_codes and (free == [label, value] or (is_marked and value in free)):
        return RowPerLabel(label.name, value.name)
    return None


def _marked(sheet: Sheet, free: list[Column], options: Options, labels: Collection[str] | None) -> Layout:
    asked = [column for name in options.labels if (column := sheet.find(heading_of(name))) in free]
    known = {sheet.find(heading_of(name)) for name in labels or ()}
    columns = [column for column in free if column in known or _holds_answers(column)]
    if not columns and labels is None and (lists := sheet.find("labels")):
        return NameLists((lists.name,), ",", True, {lists.name: LEVEL} if sheet.find(PATHS) else {})
    return ColumnPerLabel(tuple(map(str, asked or columns)))


def heading_of(label: str) -> str:
    """For a label's column."""
    is_taken = words(label).replace(" ", "_") in _RESERVED
    misleads = is_taken or label.lower().endswith((NO_LABEL, A_LABEL)) or is_picture(label)
    return label + A_LABEL * misleads


def label_under(heading: str) -> str:
    return heading[: -len(A_LABEL)] if heading.lower().endswith(A_LABEL) else heading


def unwritable(labels: Sequence[str]) -> list[str]:
    """The names that no table gives back as they are."""
    counts = Counter(map(folded, labels))
    kept = {name for name in labels if name and "\0" not in name and label_name(name) == name}
    return [name for name in labels if name not in kept or counts[folded(name)] > 1]


def aside_heading(heading: str, cells: Sequence[str], taken: Collection[str]) -> str:
    """For a user's further column in our table: as it is, unless it would pass for a label or is `taken`."""
    is_taken = folded(heading) in taken or folded(heading) in _RESERVED
    return heading + NO_LABEL * (is_taken or _holds_answers(Column(0, heading, tuple(cells))))


def _holds_answers(column: Column) -> bool:
    """A slip among them is then refused by its row."""
    is_aside = not column.heading or column.heading.lower().endswith(NO_LABEL)
    return not is_aside and column.nearly_codes and bool(column.filled)
