"""From ties between pairs of images to groups."""

from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Key = TypeVar("Key")
Numbers = NDArray[np.intp]

_USUAL_COPIES, _MOST_COPIES = 10, 50


def numbered(keys: Sequence[Key]) -> tuple[list[Key], Numbers]:
    """The distinct keys in order of appearance, and each key's place among them."""
    places: dict[Key, int] = {}
    place_of = np.array([places.setdefault(key, len(places)) for key in keys], np.intp)
    return list(places), place_of


def firsts(numbers: Numbers) -> Numbers:
    """Where each of the numbers from 0 first occurs."""
    return np.unique(numbers, return_index=True)[1]


def joined(*ties: Sequence[Hashable]) -> NDArray[np.intp]:
    """Number the groups of images that are tied, directly or through others.

    Each of `ties` is empty or has a value for every image. Equal values tie their images, unless blank.

    >>> joined(["a", "a", "", "", ""], ["", "x", "x", "", "y"]).tolist()
    [0, 0, 0, 1, 2]
    """
    pairs = []
    for values in ties:
        first: dict[Hashable, int] = {}
        pairs += [
            (row, first[value])
            for row, value in enumerate(values)
            if value != "" and first.setdefault(value, row) != row
        ]
    return connected(max(map(len, ties)), pairs)


def connected(count: int, pairs: ArrayLike) -> NDArray[np.intp]:
    """As `joined`, from P × 2 rows."""
    rows, others = np.reshape(pairs, (-1, 2)).T
    if not len(rows):  # Spares most tables SciPy's import, which takes longer than the rest of `check`.
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(rows), bool), (rows, others)), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.intp)


def repeats(tie: Sequence[Hashable]) -> bool:
    """Whether it ties any two images, in the sense of `joined`."""
    return len(set(tie) - {""}) < len(tie) - tie.count("")


def most_copies(images: int) -> int:
    """More than so many of these images are not one picture, unless their bytes are the same."""
    return min(_MOST_COPIES, max(_USUAL_COPIES, images // 5))
