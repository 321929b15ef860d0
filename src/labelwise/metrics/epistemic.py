"""Tests of an estimate of epistemic uncertainty. A figure that is undefined is NaN."""

import math

import numpy as np
from scipy.stats import spearmanr

from labelwise.metrics.ranking import Array, defined_mean

TAIL = 0.1
BINS = 10


def rank_correlation_at_equal_probability(probability: Array, estimate: Array, reference: Array) -> float:
    """Spearman's ρ, averaged over ten equally full bins of the cells with 0.1 < p < 0.9.

    Any variance of p is mostly a function of p, so without the bins even p(1 − p) would score well.
    """
    middle = (probability > TAIL) & (probability < 1 - TAIL)
    bins = np.array_split(np.argsort(probability[middle], kind="stable"), BINS)
    estimate, reference = estimate[middle], reference[middle]
    return defined_mean(np.array([_spearman(estimate[cells], reference[cells]) for cells in bins]))


def _spearman(x: Array, y: Array) -> float:
    defined = len(x) > 2 and np.ptp(x) > 0 and np.ptp(y) > 0
    return float(spearmanr(x, y).statistic) if defined else math.nan


def size_ratio(estimate: Array, reference: Array) -> float:
    """The ratio of the means, which the least certain cells decide."""
    total = reference.sum(dtype=np.float64)
    return float(estimate.sum(dtype=np.float64) / total) if total > 0 else math.nan


def median_ratio(estimate: Array, reference: Array) -> float:
    """The ratio in a typical cell, which is one where the label is almost surely absent."""
    varies = reference > 0
    ratios = estimate[varies] / reference[varies].astype(np.float64)
    return float(np.median(ratios)) if ratios.size else math.nan


def interval_coverage(low: Array, high: Array, truth: Array) -> float:
    return defined_mean(((low <= truth) & (truth <= high)).astype(np.float64))


def selective_risk(uncertainty: Array, is_error: Array) -> Array:
    """The risk–coverage curve: entry i is the error rate among the i + 1 most certain cells.

    Tied cells share their errors equally, so the order in which they are stored does not matter.
    """
    _, tie, sizes = np.unique(uncertainty.ravel(), return_inverse=True, return_counts=True)
    errors = np.repeat(np.bincount(tie, is_error.ravel()) / sizes, sizes)
    return np.asarray(errors.cumsum() / np.arange(1, len(errors) + 1))
