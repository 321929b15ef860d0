"""Which column names the images."""

import re
from collections.abc import Iterable
from enum import IntEnum, auto
from pathlib import Path

from labelwise.data.images import image_names
from labelwise.data.table import headings
from labelwise.data.table.lists import split_images
from labelwise.data.table.matching import path_parts
from labelwise.data.table.messages import counted, override
from labelwise.data.table.options import Options
from labelwise.data.table.sheet import Column, Columns, Sheet, blank_rows
from labelwise.data.table.text import SPLITS, as_path, clean, is_picture, without_query, words
from labelwise.errors import LabelwiseError, did_you_mean, listed

_MAY_LIST = re.compile(r"[,;|\n\[]| http")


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
    EXIFTOOL = auto()


def find_image_columns(
    sheet: Sheet, options: Options, root: Path | None = None, besides: Iterable[Column] = ()
) -> Columns:
    """Those of `data.image`, or else the likeliest one."""
    if absent := [name for name in options.image if not sheet.find(name)]:
        raise LabelwiseError(
            f"data.image names {absent[0]}, and {sheet.path} has no such column."
            f"{did_you_mean(absent[0], map(str, sheet.columns))} Its columns are {listed(sheet.columns, 12)}."
        )
    columns = tuple(dict.fromkeys(sheet.named(options.image))) or (_likeliest(sheet, options, root, besides),)
    is_list = sheet.header_row is None and len(sheet.columns) == 1
    if is_list and columns[0].share(lambda cell: is_picture(cell) or re.search(r"[\d/\\]", cell)) < 0.5:
        raise LabelwiseError(
            f"{sheet.path} is a list of words ({listed(columns[0].paths, 3)}), not of images. If they are "
            f"the labels of a table that names none, pass {override('labels', str(sheet.path))} with it."
        )
    return columns


def has_queries(images: Columns, options: Options) -> bool:
    """Whether names end as in `a.jpg?v=2`, and not as in `get.php?id=2`, where the query is the name."""
    names = {name for each in images for name in each.distinct if without_query(name) != name}
    return 2 * len(set(map(without_query, names))) > len(names) and not options.earlier_rules


def lists_images(sheet: Sheet, images: Columns) -> bool:
    """Whether cells list several, as a shop's gallery does. Such a list may well be empty."""
    marked = (cell for each in images for cell in each.filled if _MAY_LIST.search(cell))
    is_list = any(split_images(cell) not in ([], [clean(cell)], [cell]) for cell in marked)
    if is_list and (blank := blank_rows(images)):
        sheet.remarks.warn(
            f"Left out {counted(len(blank), 'row')} with no image, such as {sheet.place(blank[0])}."
        )
    return is_list


def _likeliest(sheet: Sheet, options: Options, root: Path | None, besides: Iterable[Column]) -> Column:
    taken = {*besides, *map(sheet.find, options.ignore)}
    signs = {column: _sign(column) for column in sheet.columns if column.sample and column not in taken}
    best = max(signs.values(), default=_Sign.SOMETHING_ELSE)
    tied = [column for column, sign in signs.items() if sign == best > _Sign.SOMETHING_ELSE]
    if best < _Sign.SUFFIX_OF_MASK:
        others = tied if options.earlier_rules else signs
        rivals = list(dict.fromkeys([*tied[:1], *(each for each in others if each.share(is_picture) > 0.5)]))
        # Between an id and an address, the files decide. With none, the one that repeats less.
        candidates = dict.fromkeys([*rivals, *(each for each in others if each.share(lambda c: "://" in c))])
        files = set(map(_file, image_names(root) if len(candidates) > 1 and root and root.is_dir() else ()))
        found = [each for each in candidates if each.share(lambda cell: _file(cell) in files) > 0.5]
        if not (found or rivals):
            raise LabelwiseError(
                f"{sheet.path} has no image names in any of {listed(sheet.columns, 12)}. "
                "Name their column with data.image=COLUMN."
            )
        return max(found or rivals, key=lambda column: len(column.distinct))
    if len({tuple(as_path(cell).rpartition("/")[2] for cell in column.sample) for column in tied}) > 1:
        raise LabelwiseError(
            f"{sheet.path} has several columns of image names: {listed(tied)}. "
            f"Pass {override('image', *map(str, tied))} to give each image its row's labels, "
            f"or choose one, as with {override('image', tied[0].name)}."
        )
    image = max(tied, key=lambda column: len(column.sample[0]))  # The same files: take the fuller path
    names = list(map(_file, image.sample))
    lesser = (column for column, sign in signs.items() if _Sign.SUFFIX <= sign < best)
    if unused := [column.name for column in lesser if list(map(_file, column.sample)) != names]:
        both = override("image", image.name, *unused)
        sheet.remarks.warn(f"The images in {listed(unused)} are not used. To use them too, pass {both}.")
    return image


def _file(name: str) -> str:
    return path_parts(name)[0]


def _sign(column: Column) -> _Sign:
    heading = column.heading
    named = headings.names_image(heading)
    if column.share(lambda cell: is_picture(cell) and "://" not in cell) > 0.5:
        if re.search(r"mask|seg|thumb|depth|annot|label", words(heading)):
            return _Sign.SUFFIX_OF_MASK
        if heading == "SourceFile":  # ExifTool's, which FileName and RawFileName may follow
            return _Sign.EXIFTOOL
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
