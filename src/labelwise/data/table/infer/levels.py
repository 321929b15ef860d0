"""Whether a mark parts the levels of a path, as in `Places|Paris`, or the names of a flat list."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import chain, pairwise

from labelwise.data.table import headings
from labelwise.data.table.lists import BRACKETED, bracketed_names, levels_in
from labelwise.data.table.options import SEPARATORS, Options
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import words
from labelwise.errors import LabelwiseError

Keyword = tuple[str, ...]  # From its root to its leaf

_AS_FLAT = "data.separator=pipe"


def level_mark(sheet: Sheet, column: Column, options: Options, is_dump: bool) -> str | None:
    """What stands between the levels of the column's keywords, if they have levels."""
    heading, asked = words(column.heading), SEPARATORS.get(options.separator or "")
    if re.search(r"hierarchical|catalog ?sets", heading):
        return "|"
    if is_dump and re.search(r"list|last", heading):  # digiKam's and Windows' fields
        return "/"
    is_named = headings.names_keywords(heading) or heading == "tags"
    for mark in ("|", ">", "<", *(("/", "\\", "::") if is_named else ())):
        lists = list(filter(None, (_keywords(cell, mark) for cell in column.sample)))
        keywords = set(chain.from_iterable(lists))
        if mark == asked or not _is_tree(paths := {path for path in keywords if len(path) > 1}):
            continue
        if mark == "|":
            is_told = is_dump or asked in (",", ";") or column.share(BRACKETED.fullmatch)
            is_sure = is_told or _pipes_part_levels(sheet, column, lists, paths)
        else:  # Not `black/white`
            is_usual = mark in "<>" or (_branch(paths) and 2 * len(paths) >= len(keywords))
            is_sure = is_usual and not _are_comparisons({path[:: -1 if mark == "<" else 1] for path in paths})
        if is_sure:
            return mark
    return None


def _pipes_part_levels(sheet: Sheet, column: Column, lists: list[list[Keyword]], paths: set[Keyword]) -> bool:
    """`cat|dog` is a tree too, and so is `Smith, John|wedding`. So it takes more."""
    if all(re.search("[<>]", path[0]) for path in paths):  # `Pets > cat|Wild > fox`
        return False
    joints = {pair for keywords in lists for pair in pairwise(keywords)}
    last, first = {keywords[-1] for keywords in lists}, {keywords[0][0] for keywords in lists}
    # How many sides of each comma are also found without it. The halves of one name are not.
    apart = {(left, right): (left in last) + (right[0] in first) for left, right in joints}
    between = [(left, right) for left, right in joints if left[1:] and right[1:]]

    def are_most_apart(sides: int) -> bool:
        return sum(each >= sides for each in apart.values()) > max(1, len(joints) / 2) and _branch(paths)

    are_listed = _are_listed(between)
    if are_most_apart(2) or 2 in map(apart.get, between) or (are_listed and any(apart.values())):
        return True
    leaves, roots = {path[-1] for path in chain.from_iterable(lists)}, {path[0] for path in paths}
    is_named = headings.names_keywords(column.heading)
    look_filed = is_named and (between or _branch(paths)) and leaves.isdisjoint(roots)
    example = next(cell for cell in column.sample if "|" in cell)
    as_paths = f"data.separator={'semicolon' if ';' in example else 'comma'}"
    has_ranks = all(root[0].isupper() for root in roots) or _branch(paths, depth=2)
    if are_listed or (look_filed and has_ranks):
        sheet.remarks.warn(
            f"{example!r} in {column} is read as a path, and only its last part is a label. "
            f"If each part is one, pass {_AS_FLAT}."
        )
        return True
    if look_filed or are_most_apart(1):
        raise LabelwiseError(
            f"{sheet.path}: in {example!r} in {column}, | may part labels, or the levels of a path whose "
            f"last part is the label. Pass {_AS_FLAT} for the first, or {as_paths} for the second."
        )
    return False


def _are_listed(joints: list[tuple[Keyword, Keyword]]) -> bool:
    """Whether commas stand between paths of one root, or between paths that each have other company too."""
    before, after = Counter(left for left, _ in joints), Counter(right for _, right in joints)
    return any(left[0] == right[0] or min(before[left], after[right]) > 1 for left, right in joints)


def _keywords(cell: str, mark: str) -> list[Keyword]:
    between = "[,;\n]" if mark == "|" else "[,;|\n]"
    items = bracketed_names(cell) if BRACKETED.fullmatch(cell) else re.split(between, cell)
    return [levels_in(item, mark) for item in items if item.strip()]


def _is_tree(paths: Collection[Keyword]) -> bool:
    """In a list that only looks like a path, a name follows now one and now another. A few leaves may."""
    above: dict[str, set[Keyword]] = defaultdict(set)
    for path in paths:
        for depth, name in enumerate(path):
            above[name].add(path[:depth])
    return "" not in above and sum(len(each) == 1 for each in above.values()) > 0.75 * len(above)


def _branch(paths: Collection[Keyword], depth: int = 1) -> bool:
    """Whether two of them begin alike."""
    return len({path[:depth] for path in paths}) < len(paths)


def _are_comparisons(written: Collection[Keyword]) -> bool:
    """`size > 5`, unless it is one branch among others, as `Years > 2019` is."""
    numeric = {parts[0] for parts in written if re.match(r"[-=.\d]", parts[-1])}
    return 2 * len(numeric) > len({parts[0] for parts in written})
