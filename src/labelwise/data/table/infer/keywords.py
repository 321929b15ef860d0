"""Keywords as photo managers keep them: in several fields at once, and with paths such as `Places|Paris`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, pairwise

from labelwise.data.table import headings
from labelwise.data.table.lists import BRACKETED, bracketed_names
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


def level_mark(column: Column, is_dump: bool) -> str | None:
    """What stands between the levels of the column's keywords, if they have levels."""
    heading, cells = words(column.heading), [clean(cell) for cell in column.filled]
    if re.search(r"hierarchical|catalog ?sets", heading) or (is_dump and re.search(r"list|last", heading)):
        return "/" if re.search(r"list|last", heading) else "|"
    is_named = headings.names_keywords(heading)
    for mark in "|>/" if is_named or heading == "tags" else "|>":
        if not any(mark in cell for cell in cells):
            continue
        lists = [_keywords(cell, mark) for cell in cells]
        paths = {path for path in chain.from_iterable(lists) if len(path) > 1}
        if not _is_tree(paths):
            continue
        has_branches = len({path[0] for path in paths}) < len(paths)
        if mark == "|":
            # `cat|dog` is a tree too, so it takes more: a list of paths, or roots that never stand alone.
            inner, leaves = (
                {name for path in paths for name in path[:-1]},
                {each[-1][-1] for each in lists if each},
            )
            is_listed = is_dump or any(map(BRACKETED.fullmatch, cells)) or _recombine(lists)
            is_sure = is_listed or (is_named and has_branches and inner.isdisjoint(leaves))
        else:  # Not `size > 5` or `black/white`
            is_usual = 2 * len(paths) >= len(set(chain.from_iterable(lists))) and has_branches
            is_sure = (is_usual or mark == ">") and not any(path[-1][0].isdigit() for path in paths)
        if is_sure:
            return mark
    return None


def _keywords(cell: str, mark: str) -> list[Keyword]:
    items = (
        bracketed_names(cell) if BRACKETED.fullmatch(cell) else re.split(r"[,;|\n]".replace(mark, ""), cell)
    )
    return [tuple(map(str.strip, item.split(mark))) for item in items if item.strip()]


def _is_tree(paths: Iterable[Keyword]) -> bool:
    """In a list that only looks like a path, a name follows now one and now another. A few leaves may."""
    above: dict[str, set[Keyword]] = defaultdict(set)
    for path in paths:
        for depth, name in enumerate(path):
            above[name].add(path[:depth])
    return (
        bool(above) and "" not in above and sum(len(each) == 1 for each in above.values()) > 0.75 * len(above)
    )


def _recombine(lists: list[list[Keyword]]) -> bool:
    """Whether commas part keywords. In `cat|tench, Tinca|dog`, the same always follows `tench`."""
    after: dict[str, set[str]] = defaultdict(set)
    for keywords in lists:
        for path, following in pairwise([*keywords, ("",)]):
            after[path[-1]].add(following[0])
    repeat_a_root = any(len({path[0] for path in keywords}) < len(keywords) for keywords in lists)
    return repeat_a_root or any(len(each) > 1 for each in after.values())
