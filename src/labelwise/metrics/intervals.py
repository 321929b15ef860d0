"""Intervals for a difference that is measured on the same images with several seeds."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from labelwise.metrics.ood import fpr95
from labelwise.metrics.ranking import Array

# Takes the chosen rows of each set of images, and returns one figure a seed.
Statistic = Callable[..., Array]

LEVEL = 0.95
RESAMPLES = 1000


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
    seeds: int  # With one seed, the interval covers the choice of images alone


def paired_interval(statistic: Statistic, sizes: Sequence[int], resamples: int = RESAMPLES) -> Interval:
    """The mean of `statistic` over seeds, with an interval for other seeds and other images at once.

    The variance over seeds and the bootstrap variance over images are added, and Student's t takes
    Satterthwaite's degrees of freedom. Resampling three seeds would make the interval far too short.
    """
    by_seed = np.asarray(statistic(*(np.arange(size) for size in sizes)), np.float64)
    draws = [statistic(*rows).mean() for rows in _resampled(sizes, resamples)]
    return _interval(by_seed, np.array(draws), min(sizes))


def paired_intervals(figures: Callable[[Array], Array], size: int, resamples: int) -> list[Interval]:
    """Intervals for many figures of one seed, which `figures` gives from how often each image counts.

    A resample that leaves a figure undefined, as NaN, does not count for it.
    """
    counts = (np.bincount(rows, minlength=size) for (rows,) in _resampled([size], resamples))
    values, draws = figures(np.ones(size)), np.array([figures(each.astype(np.float64)) for each in counts])
    return [
        _interval(value[None], drawn[~np.isnan(drawn)], size)
        for value, drawn in zip(values, draws.T, strict=True)
    ]


def _resampled(sizes: Sequence[int], resamples: int) -> Iterator[list[Array]]:
    random = np.random.default_rng(0)
    return ([random.integers(size, size=size) for size in sizes] for _ in range(resamples))


def _interval(by_seed: Array, draws: Array, images: int) -> Interval:
    seeds, value = len(by_seed), float(by_seed.mean())
    over_seeds = float(by_seed.var(ddof=1)) / seeds if seeds > 1 else 0.0
    over_images = float(np.var(draws, ddof=1, dtype=np.float64)) if len(draws) > 1 else math.nan
    variance = over_seeds + over_images
    if variance == 0:
        return Interval(value, value, value, seeds)
    freedom = 1 / (
        (over_seeds / variance) ** 2 / max(seeds - 1, 1) + (over_images / variance) ** 2 / max(images - 1, 1)
    )
    reach = float(stats.t.ppf((1 + LEVEL) / 2, freedom)) * math.sqrt(variance)
    return Interval(value, value - reach, value + reach, seeds)


def mean_of(values: Array) -> Statistic:
    """The mean over images of a seeds × images array."""
    return lambda rows: values.take(rows, 1).mean(1, dtype=np.float64)


def fpr95_of(inside: Array, outside: Array) -> Statistic:
    """FPR95 from seeds × images arrays of scores."""
    return lambda inside_rows, outside_rows: np.array(
        list(map(fpr95, inside.take(inside_rows, 1), outside.take(outside_rows, 1)))
    )


def auroc_of(inside: Array, outside: Array) -> Statistic:
    """AUROC from the same arrays: exact on all the images, and DeLong's linear form on a resample."""
    wins = mean_of(np.stack([_share_below(*pair) for pair in zip(inside, outside, strict=True)]))
    losses = np.stack([_share_below(*pair) for pair in zip(outside, inside, strict=True)])
    excess_losses = mean_of(losses - losses.mean(1, keepdims=True))
    return lambda inside_rows, outside_rows: wins(inside_rows) - excess_losses(outside_rows)


def _share_below(scores: Array, others: Array) -> Array:
    """For each score, the share of `others` below it, with ties counting half."""
    others = np.sort(others)
    return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / (2 * len(others))
