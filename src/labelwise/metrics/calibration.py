"""How well probabilities match frequencies, over the known cells."""

import math
from typing import NamedTuple

import numpy as np

from labelwise.metrics.probability import brier_score
from labelwise.metrics.ranking import Array

BINS = 15


class ReliabilityCurve(NamedTuple):
    """One entry for each bin that holds a cell."""

    probability: Array  # The mean probability
    frequency: Array  # The share of cells whose label is present
    count: Array  # type: ignore[assignment]  # It hides tuple.count, which has no use here.


def reliability_curve(probability: Array, targets: Array, bins: int = BINS) -> ReliabilityCurve:
    """Over all the cells given, in bins of equal width. Pass one column for one label's curve."""
    known = targets >= 0
    probability, present = probability[known].astype(np.float64), targets[known] == 1
    index = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], probability)
    count = np.bincount(index)
    used = count > 0
    mean, frequency = (np.bincount(index, values)[used] / count[used] for values in (probability, present))
    return ReliabilityCurve(mean, frequency, count[used])


def expected_calibration_error(probability: Array, targets: Array, bins: int = BINS) -> float:
    """The mean gap between probability and frequency, with each bin weighted by its cells."""
    curve = reliability_curve(probability, targets, bins)
    if not curve.count.size:
        return math.nan
    return float(np.average(np.abs(curve.probability - curve.frequency), weights=curve.count))


def noise_bound(calibrated: Array, targets: Array) -> Array:
    """For each label, an upper bound on its mean noise μ*(1 − μ*); NaN with no known cell.

    The expected Brier score is the noise plus the squared error of the probability. That holds only
    if no probability was fitted on its own target, so pass cross-fitted ones (`cross_calibrate`).
    """
    return np.array([brier_score(*column) for column in zip(calibrated.T, targets.T, strict=True)])
