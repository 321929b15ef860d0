"""Seeded subsets that keep each label's share.

The images are lined up so that those with the same labels stand together, rarest label first. Any
evenly spaced choice from that line then holds its share of every stretch of it.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelwise.data.manifest import PRESENT
from labelwise.errors import LabelwiseError


def require_fraction(fraction: object) -> None:
    if isinstance(fraction, bool) or not isinstance(fraction, int | float) or not 0 < fraction <= 1:
        raise LabelwiseError(f"data.fraction={fraction} must be above 0 and at most 1, as 0.25 is.")


def nested_subset(targets: NDArray[Any], fraction: float, seed: int) -> NDArray[np.intp]:
    """Sorted rows of a subset. With the same seed, a smaller fraction's rows are among a larger one's."""
    require_fraction(fraction)
    count = max(1, round(fraction * len(targets)))
    if count >= len(targets):
        return np.arange(len(targets))
    random = _generator(seed)
    line = _line_up(targets == PRESENT, random)
    places = np.arange(len(line)) + random.integers(2**31)
    return np.sort(line[np.argsort(_bits_reversed(places))[:count]])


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
    held = _evenly(present, share, random) if groups is None else _by_group(present, share, group_of, random)
    for label in np.flatnonzero(present[held].any(0) & ~present[~held].any(0)):
        kept = held & (group_of != group_of[present[:, label].argmax()])
        if kept.any() and not present[~held, label].any():
            held = kept
    return held


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def _line_up(present: NDArray[np.bool_], random: np.random.Generator) -> NDArray[np.intp]:
    rarest_first = present[:, np.argsort(present.sum(0), kind="stable")]
    # Gray-code order, in which the next label's positives join up across each boundary.
    keys = np.packbits(np.logical_xor.accumulate(rarest_first, axis=1), axis=1)
    return np.lexsort([random.permutation(len(present)), *keys.T[::-1]])


def _bits_reversed(numbers: NDArray[Any]) -> NDArray[np.uint32]:
    """Van der Corput's sequence: the numbers with the least values are evenly spaced, however many."""
    bits = np.unpackbits(numbers.astype("<u4").view(np.uint8), bitorder="little")
    return np.packbits(bits).view(">u4").astype(np.uint32)


def _evenly(present: NDArray[np.bool_], share: float, random: np.random.Generator) -> NDArray[np.bool_]:
    size = len(present)
    count = min(max(1, round(share * size)), size - 1)
    held = np.zeros(size, bool)
    held[_line_up(present, random)[(np.arange(count) * size + random.integers(size)) // count]] = True
    return held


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
