"""Keywords that have a path, as `Defects|Corrosion|rust` has. The label is the leaf."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from labelwise.data.table.text import folded, label_name

LEVEL = "|"


def leaf(path: str) -> str:
    return path.rpartition(LEVEL)[2]


@lru_cache(maxsize=2**16)
def likeness(keyword: str) -> str:
    """What the spellings of one keyword share."""
    return LEVEL.join(folded(label_name(level)) for level in keyword.split(LEVEL))


def ends_with(path: str, end: str) -> bool:
    return (LEVEL + likeness(path)).endswith(LEVEL + likeness(end))


def labels_of_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each path's label. Two things that share a leaf keep their whole paths, so that they stay two.

    Examples:
        >>> list(labels_of_paths(["Cats|lynx", "Animals|Cats|lynx", "Cats|jaguar", "Cars|jaguar"]).values())
        ['lynx', 'lynx', 'Cats|jaguar', 'Cars|jaguar']
    """
    namesakes = defaultdict(list)
    for path in (distinct := dict.fromkeys(paths)):
        namesakes[likeness(leaf(path))].append(path)
    longest = {name: max(each, key=len) for name, each in namesakes.items()}
    shared = {
        name for name, each in namesakes.items() if not all(ends_with(longest[name], it) for it in each)
    }
    return {path: path if likeness(leaf(path)) in shared else leaf(path) for path in distinct}


def paths_by_label(labels: Sequence[str], paths: Iterable[str]) -> dict[str, str]:
    """The other way, for those labels that have a path."""
    named = labels_of_paths(sorted(paths, key=len))
    known = {likeness(name): path for path, label in named.items() for name in (path, label) if LEVEL in path}
    return {label: known[likeness(label)] for label in labels if likeness(label) in known}
