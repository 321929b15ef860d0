"""Seeded subsets that keep each label's share."""

from __future__ import annotations  # Or the signatures would import numpy.random

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelwise.data.manifest import PRESENT
from labelwise.errors import LabelwiseError

VALIDATION_SHARE = 0.2


def require_fraction(fraction: object) -> None:
    if isinstance(fraction, bool) or not isinstance(fraction, int | float) or not 0 < fraction <= 1:
        raise LabelwiseError(f"data.fraction={fraction} must be above 0 and at most 1, as 0.25 is.")


def nested_subset(targets: NDArray[Any], fraction: float, seed: int) -> NDArray[np.intp]:
    """Sorted rows of a subset. With the same seed, a smaller fraction's rows are among a larger one's."""
    require_fraction(fraction)
    count = min(max(1, round(fraction * len(targets))), len(targets))
    return np.flatnonzero(_by_halving(targets == PRESENT, count, _generator(seed)))


def hold_out(
    targets: NDArray[Any], share: float, seed: int, groups: ArrayLike | None = None
) -> NDArray[np.bool_]:
    """A mask of about `share` of the images, and of each label's. A group stays on one side.

    Neither side is empty, and a label's last positive stays for training where that allows.
    """
    if not 0 < share < 1:
        raise LabelwiseError(f"The share to hold out must lie between 0 and 1, not {share}.")
    present = targets == PRESENT
    random = _generator(seed)
    group_of = np.arange(len(present)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if len(present) == 0 or group_of.max() == 0:
        unit = "images" if groups is None else "groups"
        raise LabelwiseError(f"Holding out a validation split takes at least two {unit}.")
    count = min(max(1, round(share * len(present))), len(present) - 1)
    if groups is not None:
        held = _by_group(present, share, group_of, random)
    elif present.sum(1).max() > 1:
        held = _by_halving(present, count, random)
    else:
        held = _evenly(present, count, random)
    for label in np.flatnonzero(present[held].any(0) & ~present[~held].any(0)):
        kept = held & (group_of != group_of[present[:, label].argmax()])
        if kept.any() and not present[~held, label].any():
            held = kept
    return held


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def _line_up(present: NDArray[np.bool_], random: np.random.Generator) -> NDArray[np.intp]:
    """An order in which images with the same labels stand together, sorted by the rarest label first."""
    keys = np.packbits(present[:, np.argsort(present.sum(0), kind="stable")], axis=1)
    return np.lexsort([random.permutation(len(present)), *keys.T[::-1]])


def _evenly(present: NDArray[np.bool_], count: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """Evenly spaced images of the line. With one label an image, each class is within one of its share."""
    size = len(present)
    chosen = np.zeros(size, bool)
    chosen[_line_up(present, random)[(np.arange(count) * size + random.integers(size)) // count]] = True
    return chosen


def _by_halving(present: NDArray[np.bool_], count: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """The first `count` images of an order that balanced halving defines, whatever the count."""
    chosen = np.zeros(len(present), bool)
    rows = _line_up(present, random)
    while 0 < count < len(rows):
        first = _balanced_half(present[rows], random)
        if count >= first.sum():
            chosen[rows[first]] = True
            count, rows = count - int(first.sum()), rows[~first]
        else:
            rows = rows[first]
    chosen[rows[:count]] = True
    return chosen


def _balanced_half(present: NDArray[np.bool_], random: np.random.Generator) -> NDArray[np.bool_]:
    """Take one of each pair of neighbours: the one that evens out the label counts so far."""
    places = np.arange(len(present))
    if len(places) % 2:
        places = np.delete(places, random.integers(len(places)))
    taken, left = random.permuted(places.reshape(-1, 2), axis=1).T
    gains = present[taken].astype(np.int8) - present[left]
    lead = np.zeros(present.shape[1], np.int32)
    for pair in np.flatnonzero(gains.any(1)).tolist():
        if lead.dot(gains[pair]) > 0:
            taken[pair] = left[pair]
            lead -= gains[pair]
        else:
            lead += gains[pair]
    half = np.zeros(len(present), bool)
    half[taken] = True
    return half


def _by_group(
    present: NDArray[np.bool_], share: float, group_of: NDArray[np.intp], random: np.random.Generator
) -> NDArray[np.bool_]:
    """From a random choice of groups, move one across whenever that brings the shares closer."""
    sizes = np.bincount(group_of)
    positives = [np.bincount(group_of, column) / column.sum() for column in present.T if column.any()]
    # The share of the images weighs as much as those of all the labels together.
    weight = np.sqrt(max(1, len(positives)))
    parts = np.column_stack([weight * sizes / sizes.sum(), *positives])
    order = random.permutation(len(sizes))
    held = np.zeros(len(sizes), bool)
    held[order[: min(max(1, round(share * len(sizes))), len(sizes) - 1)]] = True
    excess = parts[held].sum(0) - share * parts.sum(0)
    count = int(held.sum())
    for group in np.tile(order[::-1], 3):
        step = -1 if held[group] else 1
        moved = excess + step * parts[group]
        if 0 < count + step < len(sizes) and moved @ moved < excess @ excess:
            held[group], excess, count = step > 0, moved, count + step
    return held[group_of]
