"""Which column names the images, and the names in it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum, auto

from labelwise.data.table import headings
from labelwise.data.table.messages import override
from labelwise.data.table.options import Options
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import SPLITS, Code, clean, code_of, is_picture, whole_number, words
from labelwise.errors import LabelwiseError, did_you_mean, listed

_LONGEST_PATH = 4096


class _Sign(IntEnum):
    """What suggests that a column names the images, from weakest to strongest."""

    SOMETHING_ELSE = auto()
    NONE = auto()
    ROW_NUMBER = auto()
    LEADING = auto()
    REPEATING_ID = auto()
    OWNER_ID = auto()
    ID = auto()
    HEADING = auto()
    SUFFIX_OF_MASK = auto()
    SUFFIX = auto()
    SUFFIX_AND_HEADING = auto()


def one_image_a_row(sheet: Sheet, options: Options) -> tuple[Sheet, Column]:
    """The sheet and its image column. With several in `data.image`, a row is there once for each."""
    if absent := [name for name in options.image if not sheet.find(name)]:
        raise LabelwiseError(
            f"data.image names {absent[0]}, and {sheet.path} has no such column."
            f"{did_you_mean(absent[0], map(str, sheet.columns))} Its columns are {listed(sheet.columns, 12)}."
        )
    columns = list(filter(None, map(sheet.find, options.image)))
    first, *others = dict.fromkeys(columns or [find_image_column(sheet, options)])
    if not others:
        return sheet, first
    positions, names = [], []
    for position, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        filled = [cell for cell in cells if code_of(cell) is not Code.BLANK] or [""]
        positions += [position] * len(filled)
        names += filled
    image = Column(first.index, ", ".join(map(str, columns)), tuple(names))
    rest = [
        replace(column, cells=tuple(column.cells[position] for position in positions))
        for column in sheet.columns
        if column not in columns
    ]
    body = [sheet.body[position] for position in positions]
    return replace(sheet, body=body, columns=[image, *rest]), image


def find_image_column(sheet: Sheet, options: Options, besides: Iterable[Column] = ()) -> Column:
    taken = {*besides, *map(sheet.find, options.ignore)}
    signs = {column: _sign(column) for column in sheet.columns if column.sample and column not in taken}
    best = max(signs.values(), default=_Sign.SOMETHING_ELSE)
    tied = [column for column, sign in signs.items() if sign == best]
    if best == _Sign.SOMETHING_ELSE:
        names = listed(sheet.columns, 12)
        raise LabelwiseError(
            f"{sheet.path} has no image names in any of {names}. Name their column with data.image=COLUMN."
        )
    if best < _Sign.SUFFIX_OF_MASK:
        # Web addresses outrank a first column that repeats more than they do.
        rivals = [tied[0], *(column for column in tied if column.share(is_picture))]
        return max(rivals, key=lambda column: len(column.distinct))
    if len({tuple(_path(cell).rpartition("/")[2] for cell in column.sample) for column in tied}) > 1:
        raise LabelwiseError(
            f"{sheet.path} has several columns of image names: {listed(tied)}. "
            f"Pass {override('image', *map(str, tied))} to give each image its row's labels, "
            f"or choose one, as with {override('image', tied[0].name)}."
        )
    image = max(tied, key=lambda column: len(column.sample[0]))  # The same files: take the fuller path
    if others := [column.name for column, sign in signs.items() if _Sign.SUFFIX <= sign < best]:
        both = override("image", image.name, *others)
        sheet.remarks.warn(f"The images in {listed(others)} are not used. To use them too, pass {both}.")
    return image


def _sign(column: Column) -> _Sign:
    heading = column.heading
    named = headings.names_image(heading)
    if column.share(lambda cell: is_picture(cell) and "://" not in cell) > 0.5:
        if re.search(r"mask|seg|thumb|depth|annot|label", words(heading)):
            return _Sign.SUFFIX_OF_MASK
        return _Sign.SUFFIX_AND_HEADING if named else _Sign.SUFFIX
    coded = len(column.cells) > 2 and column.holds_codes
    if (coded and column.index) or column.share(lambda cell: words(cell) in SPLITS) > 0.5:
        return _Sign.SOMETHING_ELSE
    if named:
        return _Sign.HEADING
    if counts_rows(column):
        return _Sign.SOMETHING_ELSE if coded else _Sign.ROW_NUMBER
    if headings.names_id(heading) and not headings.names_one_loosely(heading):
        if len(column.distinct) < len(column.cells):
            return _Sign.REPEATING_ID
        return _Sign.OWNER_ID if headings.names_owner(heading) else _Sign.ID
    if coded or headings.names_many(heading) or headings.names_one(heading) or headings.is_fact(heading):
        return _Sign.SOMETHING_ELSE
    # The first column, or the one after an index if it looks like ids itself.
    has_ids = len(column.distinct) == len(column.cells) and column.share(re.compile(r"\d").search) > 0.9
    follows = column.index == 1 and has_ids and (heading or column.share(re.compile(r"[^\d\s,;|]").search))
    return _Sign.LEADING if column.index == 0 or follows or column.share(is_picture) > 0.5 else _Sign.NONE


def counts_rows(column: Column) -> bool:
    """Whether it is an index, such as pandas writes."""
    if not headings.names_row_number(column.heading) or (column.index and not column.heading):
        return False
    return column.share(re.compile(r"0|[1-9]\d{0,8}").fullmatch) == 1


def image_names(sheet: Sheet, column: Column) -> list[str]:
    """Each row's image, with forward slashes."""
    paths = {cell: _path(cell) for cell in column.distinct}
    names = [paths[cell] for cell in column.cells]
    if "" in names:
        raise LabelwiseError(
            f"{sheet.at(names.index(''))} has no image name in {column}. Fill it in, or remove the row."
        )
    if len(longest := max(names, key=len)) > _LONGEST_PATH:
        raise LabelwiseError(
            f"{sheet.at(names.index(longest))}: {column} is too long for a path. "
            "Name the right column with data.image=COLUMN."
        )
    is_list = sheet.header_row is None and len(sheet.columns) == 1
    if is_list and column.share(lambda cell: is_picture(cell) or re.search(r"[\d/\\]", cell)) < 0.5:
        raise LabelwiseError(
            f"{sheet.path} is a list of words ({listed(names, 3)}), not of images. If they are the label "
            f"names for a table that has none, pass {override('labels', str(sheet.path))} with that table."
        )
    return names


def _path(cell: str) -> str:
    name = whole_number(clean(cell)).replace("\\", "/")
    return (re.sub(r"(?<=[^:/])/{2,}", "/", name) if "//" in name else name).removeprefix("./")
