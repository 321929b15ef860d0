"""Keywords as photo managers keep them: in several fields at once, and with paths such as `Places|Paris`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, pairwise

from labelwise.data.table import headings
from labelwise.data.table.lists import BRACKETED, bracketed_names
from labelwise.data.table.options import SEPARATORS, Options
from labelwise.data.table.schema import NameLists
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import clean, words

Keyword = tuple[str, ...]  # From its root to its leaf


def dumped_keywords(sheet: Sheet, free: list[Column]) -> Columns:
    """In ExifTool's table, any other column is about the file, be it called Label or hold True and False."""
    fields = (column for column in free if column.filled and headings.names_keywords(column.heading))
    return tuple(fields) if sheet.find("SourceFile") else ()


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
    marks = {each.name: _level_mark(each, is_dump) for each in columns if options.separator != "none"}
    levels = {name: mark for name, mark in marks.items() if mark and mark != asked}
    names, cells = tuple(map(str, columns)), [clean(cell) for each in columns for cell in each.filled]
    used = "".join(mark for mark in ",;|" if mark not in levels.values() and any(mark in it for it in cells))
    are_keywords = is_dump or (any(map(holds_keywords, columns)) and (len(columns) > 1 or used == ","))
    if not (levels or (are_keywords and not options.separator)):
        return None
    if any(map(BRACKETED.fullmatch, cells)):
        return NameLists(names, ",", True, levels)
    return NameLists(names, asked or used or ",", False, levels)


def _level_mark(column: Column, is_dump: bool) -> str | None:
    """What stands between the levels of the column's keywords, if they have levels."""
    heading = words(column.heading)
    if re.search(r"hierarchical|catalog ?sets", heading):
        return "|"
    if is_dump and re.search(r"list|last", heading):  # digiKam's and Windows' fields
        return "/"
    is_named = headings.names_keywords(heading)
    for mark in ("|", ">", *(("/", "\\", "::") if is_named or heading == "tags" else ())):
        lists = [_keywords(cell, mark) for cell in column.sample]
        keywords = set(chain.from_iterable(lists))
        if not _is_tree(paths := {path for path in keywords if len(path) > 1}):
            continue
        has_branches = len({path[0] for path in paths}) < len(paths)
        if mark == "|":
            # `cat|dog` is a tree too, so it takes more: a list of paths, or roots that never stand alone.
            ends_early = not {path[-1] for path in keywords}.isdisjoint(path[0] for path in paths)
            is_listed = is_dump or column.share(BRACKETED.fullmatch) or _recombine(lists)
            is_sure = is_listed or (is_named and has_branches and not ends_early)
        else:  # Not `black/white` or `size > 5`
            is_usual = mark == ">" or (has_branches and 2 * len(paths) >= len(keywords))
            is_sure = is_usual and not any(path[-1][0].isdigit() for path in paths)
        if is_sure:
            return mark
    return None


def _keywords(cell: str, mark: str) -> list[Keyword]:
    between = "[,;\n]" if mark == "|" else "[,;|\n]"
    items = bracketed_names(cell) if BRACKETED.fullmatch(cell) else re.split(between, cell)
    return [tuple(map(str.strip, item.split(mark))) for item in items if item.strip()]


def _is_tree(paths: Iterable[Keyword]) -> bool:
    """In a list that only looks like a path, a name follows now one and now another. A few leaves may."""
    above: dict[str, set[Keyword]] = defaultdict(set)
    for path in paths:
        for depth, name in enumerate(path):
            above[name].add(path[:depth])
    return "" not in above and sum(len(each) == 1 for each in above.values()) > 0.75 * len(above)


def _recombine(lists: list[list[Keyword]]) -> bool:
    """Whether commas part keywords. In `cat|tench, Tinca|dog`, the same always follows `tench`."""
    after: dict[str, set[str]] = defaultdict(set)
    for keywords in lists:
        for path, following in pairwise([*keywords, ("",)]):
            after[path[-1]].add(following[0])
    repeat_a_root = any(len({path[0] for path in keywords}) < len(keywords) for keywords in lists)
    return repeat_a_root or any(len(each) > 1 for each in after.values())
