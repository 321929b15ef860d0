"""How well the model ranks the random sample, with intervals that a few lucky images cannot narrow."""

import numpy as np
import torch

from labelwise.data.manifest import PRESENT
from labelwise.evaluation.tagging import Estimate, share_of_images
from labelwise.metrics.intervals import paired_intervals
from labelwise.metrics.ranking import Array, row_average_precision
from labelwise.metrics.resampled import figures_of
from labelwise.uncertainty.folds import group_size

_RESAMPLES = 200


def label_quality(logits: Array, targets: Array, units: Array) -> list[Estimate]:
    """Each label's AP, with the interval of a share of its positives. A bootstrap would trust a lucky few.

    `units` number the images' groups, from 0 with no gap. A group's positives count as about one.
    """
    precisions = np.nan_to_num(row_average_precision(logits.T, targets.T)).clip(max=1).tolist()
    pairs = zip(precisions, _independent_positives(targets, units), strict=True)
    return [share_of_images(ap * count, count) for ap, count in pairs]


def mean_quality(logits: Array, targets: Array, units: Array) -> Estimate:
    """The mAP."""
    figures = figures_of(logits, targets)
    (level,) = paired_intervals(lambda weights: figures(weights)[:1], units, _RESAMPLES)
    # With no mistake, every resample is perfect too. So it is never surer than a share of the positives.
    count = sum(_independent_positives(targets, units))
    low = min(level.low, share_of_images(min(level.value, 1) * count, count)[1])
    return level.value, max(low, 0), min(level.high, 1)


def _independent_positives(targets: Array, units: Array) -> list[float]:
    groups = torch.from_numpy(units)
    return [float(each.sum() / group_size(groups[each])) for each in (targets == PRESENT).T]
