"""Keywords as photo managers keep them: in several fields at once, and with paths such as `Places|Paris`."""

import re

from labelwise.data.table import headings
from labelwise.data.table.infer.levels import level_mark
from labelwise.data.table.lists import BRACKETED
from labelwise.data.table.options import SEPARATORS, Options
from labelwise.data.table.schema import NameLists
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import clean, words


def dumped_keywords(sheet: Sheet, free: list[Column]) -> Columns:
    """In ExifTool's table, any other column is about the file, be it called Label or hold True and False."""
    fields = (column for column in free if column.filled and headings.names_keywords(column.heading))
    return tuple(fields) if sheet.is_exiftools else ()


def holds_keywords(column: Column) -> bool:
    """`Subject` may as well be a patient."""
    is_subject = words(column.heading) == "subject"
    is_list = not is_subject or column.share(re.compile(r"\D[,;]").search) > 0.1
    return headings.names_keywords(column.heading) and is_list and not column.holds_codes


def share_names(one: Column, other: Column) -> bool:
    """Whether most of the words of one of them are in the other."""
    own, theirs = ({*re.findall(r"[^\W\d_]{2,}", " ".join(each.sample).casefold())} for each in (one, other))
    return 2 * len(own & theirs) > min(len(own), len(theirs))


def keyword_lists(sheet: Sheet, columns: Columns, options: Options) -> NameLists | None:
    """None for plain lists. Among keywords a space parts nothing, and each field may have its own mark."""
    is_dump, asked = bool(dumped_keywords(sheet, list(columns))), SEPARATORS.get(options.separator or "")
    parted = () if options.separator == "none" else columns
    marks = {each.name: level_mark(sheet, each, options, is_dump) for each in parted}
    levels = {name: mark for name, mark in marks.items() if mark and mark != asked}
    names, cells = tuple(map(str, columns)), [clean(cell) for each in columns for cell in each.filled]
    used = "".join(mark for mark in ",;|" if mark not in levels.values() and any(mark in it for it in cells))
    are_keywords = is_dump or (any(map(holds_keywords, columns)) and (len(columns) > 1 or used == ","))
    if not (levels or (are_keywords and not options.separator)):
        return None
    if any(map(BRACKETED.fullmatch, cells)):
        return NameLists(names, ",", True, levels)
    return NameLists(names, asked or used or ",", False, levels)
