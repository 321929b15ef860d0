"""Matching image names to files, or to another table's names, by the longest suffix of their paths."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from labelwise.data.table.text import folded, is_picture, stem, suffix_of, without_suffix

Parts = tuple[str, ...]


class AmbiguousNameError(Exception):
    """`names` and `candidates` are positions that match each other equally well."""

    def __init__(self, names: list[int], candidates: list[int]) -> None:
        super().__init__(names, candidates)
        self.names, self.candidates = names, candidates


def _parts(name: str) -> Parts:
    """From the file to the root, without the suffix, the letter case, or zeros that a spreadsheet drops."""
    parts = unicodedata.normalize("NFC", without_suffix(name)).casefold().split("/")
    file, *folders = [part for part in reversed(parts) if part not in ("", ".", "..")] or [""]
    return (re.sub(r"^0+(?=\d+$)", "", file), *folders)


def match_names(names: Sequence[str], candidates: Sequence[str]) -> list[int | None]:
    """For each name, the position of its candidate, or None. No two names share one."""
    exact = {candidate: position for position, candidate in enumerate(candidates)}
    matches = [exact.get(name) for name in names]
    taken = set(matches)
    mine = {position: _parts(name) for position, name in enumerate(names) if matches[position] is None}
    if not mine:
        return matches
    theirs = {position: _parts(name) for position, name in enumerate(candidates) if position not in taken}
    # A suffix that two images share does not identify a third: thousands of files may be `view1.jpg`.
    spent = {_parts(names[position]) for position, match in enumerate(matches) if match is not None}
    for depth in range(max(map(len, mine.values())), 0, -1):
        shared = {parts[:depth] for parts in spent}
        offered = _by_suffix(theirs, depth)
        for suffix, asking in _by_suffix(mine, depth).items():
            if suffix not in offered:
                continue
            if suffix in shared:
                asking = [position for position in asking if len(mine[position]) == depth]
            for position, match in _pairs(asking, offered[suffix], names, candidates).items():
                matches[position] = match
                spent.add(mine.pop(position))
                del theirs[match]
    return matches


def _by_suffix(paths: dict[int, Parts], depth: int) -> dict[Parts, list[int]]:
    groups = defaultdict(list)
    for position, parts in paths.items():
        if len(parts) >= depth:
            groups[parts[:depth]].append(position)
    return groups


def _pairs(
    asking: list[int], offered: list[int], names: Sequence[str], candidates: Sequence[str]
) -> dict[int, int]:
    """Among paths with one suffix, the file's own spelling may still tell them apart."""
    pairs: dict[int, int] = {}
    for position in asking:
        fitting = [match for match in offered if _same_format(names[position], candidates[match])]
        if len(fitting) > 1:
            spelt = [match for match in fitting if stem(names[position]) == stem(candidates[match])]
            fitting = spelt or fitting
        rivals = [other for other, match in pairs.items() if match in fitting]
        if len(fitting) > 1 or rivals:
            raise AmbiguousNameError([*rivals, position], fitting)
        if fitting:
            pairs[position] = fitting[0]
    return pairs


def _format(name: str) -> str:
    return suffix_of(name).casefold().replace("jpeg", "jpg").replace("tiff", "tif")


def _same_format(name: str, candidate: str) -> bool:
    """`a.png` is not `a.jpg`: it may well be its mask."""
    return not (is_picture(name) and is_picture(candidate)) or _format(name) == _format(candidate)


def match_labels(labels: Sequence[str], candidates: Sequence[str]) -> list[int | None]:
    """For each label, the position of its candidate, or None: as written, or else apart from case and `_`."""
    matches: list[int | None] = [None] * len(labels)
    for key in (str, lambda name: folded(name).replace("_", " ")):
        taken = set(matches)
        free = {key(name): position for position, name in enumerate(candidates) if position not in taken}
        matches = [
            free.pop(key(label), None) if match is None else match
            for label, match in zip(labels, matches, strict=True)
        ]
    return matches
