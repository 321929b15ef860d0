"""Near copies: one picture at another size or quality, slightly cropped, or brighter or darker.

    sketches → candidates → difference → ties

docs/data-checks.md has the method and its measurements. A change in any result needs a new split version.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from labelwise.data import cache
from labelwise.data.images.sketch import SIDE, SKETCH_BYTES, Sketches
from labelwise.data.near_copies.candidates import likely_pairs
from labelwise.data.near_copies.difference import differences
from labelwise.data.ties import connected, most_copies

_LIMIT = 0.55
_RIVALLED_LIMIT = 0.4  # For an image that a third comes nearly as close to
_ALIKE = 2 * _LIMIT
_LEAST_RANGE = 6  # Of grey levels. A flatter picture has nothing to be known by


def picture_numbers(sketches: Sketches) -> NDArray[np.intp]:
    """A number for each image that its near copies share, whatever the order. A blank image has none."""
    numbers = -1 - np.arange(len(sketches))
    rows = np.flatnonzero(np.ptp(sketches[:, : SIDE**2], axis=1) >= _LEAST_RANGE)
    if len(rows) > 1:
        distinct, places = np.unique(sketches[rows].view(f"V{SKETCH_BYTES}").ravel(), return_inverse=True)
        distinct = distinct.view(np.uint8).reshape(-1, SKETCH_BYTES)
        key = cache.key_of("near copies", hashlib.sha256(distinct.data).hexdigest())
        pairs = cache.cached("checked", key, lambda: {"pairs": _copies(distinct)})["pairs"]
        numbers[rows] = connected(len(distinct), pairs)[places]
    return numbers


def _copies(sketches: Sketches) -> NDArray[np.intp]:
    """The pairs that differ little, and far less than is usual among any crowd of look-alikes around them.

    Forms, X-rays and the frames of a fixed camera are all near each other, and are not one picture.
    """
    pairs = likely_pairs(sketches)
    apart = differences(sketches, pairs)
    is_kept = apart < _ALIKE
    has_rival = np.bincount(pairs[is_kept & (apart >= _LIMIT)].ravel(), minlength=len(sketches)) > 0
    limits = np.where(has_rival[pairs].any(1), _RIVALLED_LIMIT, _LIMIT)
    while True:
        crowd_of = connected(len(sketches), pairs[is_kept])
        is_crowded = is_kept & (np.bincount(crowd_of) > most_copies(len(sketches)))[crowd_of[pairs[:, 0]]]
        if not is_crowded.any():
            return pairs[is_kept & (apart < limits)]
        usual = _medians(apart[is_crowded], crowd_of[pairs[is_crowded, 0]])
        is_kept[is_crowded] = apart[is_crowded] < usual / 2


def _medians(values: NDArray[np.float32], groups: NDArray[np.intp]) -> NDArray[np.float32]:
    """For each value, the median of its group."""
    sizes = np.bincount(groups)
    middles = np.cumsum(sizes) - (sizes + 1) // 2
    return np.asarray(values[np.lexsort(np.array([values, groups]))][middles[groups]])
