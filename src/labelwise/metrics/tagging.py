"""Precision and recall of tags, with 95 % intervals and what chance would reach."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from labelwise.metrics.intervals import LEVEL, RESAMPLES
from labelwise.metrics.ranking import Array

Estimate = tuple[float, float, float]  # A share, and the ends of its interval. NaN for a share of nothing

_TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)


@dataclass(frozen=True)
class Tagging:
    """Masks, N × K, in which a cell with an unknown target is false throughout."""

    known: Array
    present: Array
    tagged: Array

    @classmethod
    def of(cls, predicted: Array, targets: Array) -> Self:
        return cls(targets >= 0, targets == 1, predicted & (targets >= 0))

    @property
    def right(self) -> Array:
        return self.tagged & self.present

    @property
    def right_by_chance(self) -> Array:
        """For each cell, were each label's tags dealt out among the images at random."""
        rate = self.present.sum(0) / self.known.sum(0).clip(min=1)
        return np.asarray(self.tagged * rate.astype(np.float32))


def share_of_images(hits: float, count: int) -> Estimate:
    """With Clopper and Pearson's interval: for one label, each cell is another image."""
    if not count:
        return math.nan, math.nan, math.nan
    low = stats.beta.ppf(_TAILS[0], hits, count - hits + 1) if hits else 0.0
    high = stats.beta.ppf(_TAILS[1], hits + 1, count - hits) if hits < count else 1.0
    return hits / count, float(low), float(high)


def share_of_cells(hits: Array, cells: Array) -> Estimate:
    """Of two N × K masks. The interval resamples whole images, since an image's mistakes come together.

    Resamples of few or no mistakes all look alike, so it is never narrower than that of independent cells.
    """
    counts = np.stack([hits.sum(1), cells.sum(1)])
    share, low, high = share_of_images(*counts.sum(1).tolist())
    if math.isnan(share):
        return share, low, high
    random = np.random.default_rng(0)
    sums = np.array(
        [counts.take(random.integers(len(cells), size=len(cells)), 1).sum(1) for _ in range(RESAMPLES)]
    )
    sums = sums[sums[:, 1] > 0]
    resampled = np.quantile(sums[:, 0] / sums[:, 1], _TAILS).tolist()
    return share, min(low, resampled[0]), max(high, resampled[1])
