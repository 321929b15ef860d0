"""Keywords that have a path, as `Defects|Corrosion|rust` has. The label is the leaf."""

from collections import defaultdict
from collections.abc import Iterable

from labelwise.data.manifest import Manifest

LEVEL = "|"


def leaf(path: str) -> str:
    return path.rpartition(LEVEL)[2]


def labels_of_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each path's label. Two things that share a leaf keep their whole paths, so that they stay two.

    Examples:
        >>> list(labels_of_paths(["Cats|lynx", "Animals|Cats|lynx", "Cats|jaguar", "Cars|jaguar"]).values())
        ['lynx', 'lynx', 'Cats|jaguar', 'Cars|jaguar']
    """
    namesakes = defaultdict(list)
    for path in (distinct := dict.fromkeys(paths)):
        namesakes[leaf(path)].append(path)
    longest = {name: LEVEL + max(each, key=len) for name, each in namesakes.items()}
    shared = {leaf(path) for path in distinct if not longest[leaf(path)].endswith(LEVEL + path)}
    return {path: path if leaf(path) in shared else leaf(path) for path in distinct}


def paths_by_label(manifest: Manifest) -> dict[str, str]:
    """For the labels that were read with a path."""
    longest_last = sorted(manifest.keyword_paths, key=len)
    known = {leaf(path): path for path in longest_last} | {path: path for path in longest_last}
    return {label: known[label] for label in manifest.labels if label in known}
