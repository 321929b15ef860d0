"""Precision and recall of tags, with 95 % intervals and what chance would reach."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import stats

from labelwise.metrics.intervals import LEVEL
from labelwise.metrics.ranking import Array
from labelwise.uncertainty.bounds import Tally

Estimate = tuple[float, float, float]  # A share, and the ends of its interval. NaN for a share of nothing

_TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)


@dataclass(frozen=True)
class Tagging:
    """Masks, N × K, in which a cell with an unknown target is false throughout."""

    known: Array
    present: Array
    tagged: Array
    units: Array  # (N,): each image's group

    @classmethod
    def of(cls, predicted: Array, targets: Array, units: Array) -> Self:
        return cls(targets >= 0, targets == 1, predicted & (targets >= 0), units)

    def of_labels(self, columns: Array | list[int]) -> Self:
        return type(self)(
            self.known[:, columns], self.present[:, columns], self.tagged[:, columns], self.units
        )

    @property
    def precision(self) -> Estimate:
        return share_of_cells(self.right, self.tagged, self.units)

    @property
    def recall(self) -> Estimate:
        return share_of_cells(self.right, self.present, self.units)

    @property
    def right(self) -> Array:
        return self.tagged & self.present

    @property
    def right_by_chance(self) -> Array:
        """For each cell, were each label's tags dealt out among the images at random."""
        rate = self.present.sum(0) / self.known.sum(0).clip(min=1)
        return np.asarray(self.tagged * rate.astype(np.float32))


def share_of_images(hits: float, count: float) -> Estimate:
    """With Clopper and Pearson's interval, for independent images."""
    if not count:
        return math.nan, math.nan, math.nan
    low = stats.beta.ppf(_TAILS[0], hits, count - hits + 1) if hits else 0.0
    high = stats.beta.ppf(_TAILS[1], hits + 1, count - hits) if hits < count else 1.0
    return hits / count, float(low), float(high)


def share_of_cells(hits: Array, cells: Array, units: Array) -> Estimate:
    """Of two N × K masks. Mistakes come together in an image and its group, so the interval counts groups."""
    right, counted = (torch.from_numpy(np.bincount(units, mask.sum(1))) for mask in (hits, cells))
    if not counted.any():
        return math.nan, math.nan, math.nan
    of_right, of_wrong = Tally.of_groups(counted, counted - right), Tally.of_groups(counted, right)
    low, high = float(of_right.lower_bound(_TAILS[1])), 1 - float(of_wrong.lower_bound(_TAILS[1]))
    return float(of_right.share), low, high
