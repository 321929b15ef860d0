"""Keywords that have a path, as `Defects|Corrosion|rust` has. The label is the leaf."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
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


def labels_by_image(keywords: Iterable[Collection[str]]) -> tuple[list[list[str]], tuple[str, ...]]:
    """Each image's labels from its keywords, and the paths among those.

    A bare keyword that repeats a part of a path adds nothing. A keyword that is used somewhere is also
    present wherever one below it is.

    Examples:
        >>> labels_by_image([["Pets|cat", "Pets", "cat"], ["Wild|fox"], ["Wild"]])
        ([['cat'], ['fox', 'Wild'], ['Wild']], ('Pets|cat', 'Wild|fox'))
    """
    own = []
    for paths in keywords:
        parts = {part for path in paths if LEVEL in path for part in path.split(LEVEL)}
        own.append([path for path in paths if path not in parts])
    label_of = labels_of_paths(path for paths in own for path in paths)
    above = {path: [path.rsplit(LEVEL, up)[0] for up in range(path.count(LEVEL) + 1)] for path in label_of}
    labels = [[label_of[each] for path in paths for each in above[path] if each in label_of] for paths in own]
    return labels, tuple(path for path in label_of if LEVEL in path)


def paths_by_label(labels: Sequence[str], paths: Iterable[str]) -> dict[str, str]:
    """The other way, for those labels that have a path."""
    named = labels_of_paths(sorted(paths, key=len))
    known = {likeness(name): path for path, label in named.items() for name in (path, label) if LEVEL in path}
    return {label: known[likeness(label)] for label in labels if likeness(label) in known}
