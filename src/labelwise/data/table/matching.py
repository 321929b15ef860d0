"""Matching image names to files, or to another table's names, by the longest suffix of their paths."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import unquote

from labelwise.data.table.text import folded, stem, suffix_of, without_query, without_suffix
from labelwise.errors import LabelwiseError, listed

Parts = tuple[str, ...]
Matches = dict[int, int]  # From a position to that of its candidate, in order. No two share a candidate


def path_parts(name: str) -> Parts:
    """From the file to the root, less suffix, case, an address's escapes, and zeros that Excel drops."""
    path = unicodedata.normalize("NFC", without_suffix(unquote(without_query(name.strip())))).casefold()
    parts = [part.strip() for part in path.replace("\\", "/").split("/")]  # As a table's cells are cleaned
    file, *folders = [part for part in reversed(parts) if part not in ("", ".", "..")] or [""]
    return (re.sub(r"^0+(?=\d+$)", "", file), *folders)


def match_names(
    names: Sequence[str], candidates: Sequence[str], where: Callable[[int], str], ending: str
) -> Matches:
    """An ambiguous name is refused, in a message that opens with `where` it is and has this `ending`."""
    exact = {candidate: position for position, candidate in enumerate(candidates)}
    matches = {position: exact[name] for position, name in enumerate(names) if name in exact}
    taken = set(matches.values())
    mine = {position: path_parts(name) for position, name in enumerate(names) if position not in matches}
    if not mine:
        return matches
    theirs = {position: path_parts(name) for position, name in enumerate(candidates) if position not in taken}
    # A suffix that two images share does not identify a third: thousands of files may be `view1.jpg`.
    spent = {path_parts(names[position]) for position in matches}
    for depth in range(max(map(len, mine.values())), 0, -1):
        shared = {parts[:depth] for parts in spent}
        offered = _by_suffix(theirs, depth)
        for suffix, asking in _by_suffix(mine, depth).items():
            if suffix not in offered:
                continue
            if suffix in shared:
                asking = [position for position in asking if len(mine[position]) == depth]
            for position in asking:
                fitting = _fitting(names[position], offered[suffix], candidates)
                rivals = [other for other in asking if matches.get(other) in fitting] if fitting else []
                if len(fitting) > 1 or rivals:
                    raise LabelwiseError(
                        f"{where(position)}: the image name is ambiguous. "
                        f"{listed(names[other] for other in (*rivals, position))} could be "
                        f"{listed(candidates[match] for match in fitting)} {ending}"
                    )
                if fitting:
                    matches[position] = fitting[0]
                    spent.add(mine.pop(position))
                    del theirs[fitting[0]]
    return dict(sorted(matches.items()))


def _by_suffix(paths: dict[int, Parts], depth: int) -> dict[Parts, list[int]]:
    groups = defaultdict(list)
    for position, parts in paths.items():
        if len(parts) >= depth:
            groups[parts[:depth]].append(position)
    return groups


def _fitting(name: str, offered: list[int], candidates: Sequence[str]) -> list[int]:
    """Among paths with one suffix, the file's own spelling may still tell them apart."""
    own = _format(name)  # `a.png` is not `a.jpg`: it may well be its mask
    fitting = [match for match in offered if not own or _format(candidates[match]) in ("", own)]
    if len(fitting) > 1:
        return [match for match in fitting if stem(name) == stem(candidates[match])] or fitting
    return fitting


def _format(name: str) -> str:
    return suffix_of(name).casefold().replace("jpeg", "jpg").replace("tiff", "tif")


def match_labels(labels: Sequence[str], candidates: Sequence[str]) -> Matches:
    """As written, or else apart from case and `_`."""
    matches: Matches = {}
    for key in (str, lambda name: folded(name).replace("_", " ")):
        taken = set(matches.values())
        free = {key(name): position for position, name in enumerate(candidates) if position not in taken}
        for position, label in enumerate(labels):
            if position not in matches and key(label) in free:
                matches[position] = free.pop(key(label))
    return dict(sorted(matches.items()))


def unmatched(names: Sequence[str], matched: Iterable[int]) -> list[str]:
    return [names[position] for position in sorted(set(range(len(names))).difference(matched))]
