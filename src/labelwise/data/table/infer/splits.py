"""A column that assigns rows to training, validation and test."""

from labelwise.data.table import headings
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import SPLITS, Code, clean, code_of, words

_NUMBERED = {"0": "train", "1": "val", "2": "test"}  # As in CelebA
_MOST_SPELLINGS = 30


def find_split(sheet: Sheet, free: list[Column]) -> tuple[str | None, dict[str, str]]:
    """The column, and the split that each of its cells names."""
    for column in free:
        if len(column.distinct) <= _MOST_SPELLINGS and (splits := _split_of_cells(column)):
            return column.name, {clean(cell): splits[cell] for cell in sorted(splits)}
        if words(column.heading) in ("split", "partition"):
            sheet.remarks.warn(f"The column {column} does not say train, val or test, so it is not used.")
    return None, {}


def _split_of_cells(column: Column) -> dict[str, str]:
    heading = words(column.heading)
    if headings.names_split_flag(heading) and column.holds_codes:
        marked = SPLITS[heading.removeprefix("is").strip()]
        other = "val" if marked == "train" else "train"
        return {cell: marked if code_of(cell) is Code.YES else other for cell in column.distinct}
    if heading in ("partition", "split") and set(map(clean, column.distinct)) == _NUMBERED.keys():
        return {cell: _NUMBERED[clean(cell)] for cell in column.distinct}
    spelt = {cell: words(cell).rstrip("0123456789 ") for cell in column.distinct}
    splits = {cell: SPLITS[word] for cell, word in spelt.items() if word in SPLITS}
    if headings.names_split(heading) or column.name == "column_1":
        return splits if sum(map(column.cells.count, splits)) > len(column.cells) / 2 else {}
    # `train` is also a label, so under another heading it takes two kinds of split and nothing else.
    return splits if len(splits) == len(spelt) and len(set(splits.values())) > 1 else {}
