"""How good the model is on the validation images, and whether more answers still help."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch

from labelwise.data.manifest import PRESENT, UNKNOWN
from labelwise.evaluation.tagging import Estimate, share_of_images
from labelwise.labelling.answers import Answers
from labelwise.labelling.images import Images
from labelwise.labelling.model import Model, answered_rows, fitted_head
from labelwise.metrics.intervals import paired_intervals
from labelwise.metrics.ranking import Array, defined_mean, row_average_precision
from labelwise.metrics.resampled import figures_of
from labelwise.model.features import Rows
from labelwise.model.probe import Probe
from labelwise.uncertainty.folds import group_size

NEGLIGIBLE_GAIN = 0.02  # Of mAP, from at least doubling the answers
ENOUGH_IMAGES, ENOUGH_GROUPS = 30, 10

_FEWEST_ANSWERS, _POINTS, _RESAMPLES = 16, 9, 200

Trend = Literal["unclear", "rising", "flat"]


@dataclass(frozen=True)
class Quality:
    images: int = 0
    groups: int = 0  # Among those, which the intervals count
    labels: dict[str, Estimate] = field(default_factory=dict)  # The AP of each that a validation image shows
    curve: list[tuple[int, float]] = field(default_factory=list)  # Training answers, and mAP
    map: Estimate | None = None
    gain: Estimate | None = None  # Of mAP, since the model had only `since` answers
    since: int = 0
    trend: Trend = "unclear"


def label_quality(logits: Array, targets: Array, units: Array | None = None) -> list[Estimate]:
    """Each label's AP, with the interval of a share of its positives. A bootstrap would trust a lucky few.

    `units` number the images' groups, from 0 with no gap. A group's positives count as about one.
    """
    precisions = np.nan_to_num(row_average_precision(logits.T, targets.T)).clip(max=1).tolist()
    pairs = zip(precisions, _independent_positives(targets, units), strict=True)
    return [share_of_images(ap * count, count) for ap, count in pairs]


def _independent_positives(targets: Array, units: Array | None) -> list[float]:
    groups = torch.arange(len(targets)) if units is None else torch.from_numpy(units)
    return [float(each.sum() / group_size(groups[each])) for each in (targets == PRESENT).T]


def progress(
    now: Array, before: Array, targets: Array, units: Array | None = None
) -> tuple[Estimate, Estimate, Trend]:
    """From two models' logits: mAP now, its paired gain, and what that says of more answers."""
    of_now, of_before = figures_of(now, targets), figures_of(before, targets)

    def figures(weights: Array) -> Array:
        return np.array([(value := of_now(weights)[0]), value - of_before(weights)[0]])

    level, gain = paired_intervals(figures, np.arange(len(targets)) if units is None else units, _RESAMPLES)
    # Were the model no better than chance, a flat curve would mean that it has yet to start.
    is_flat = gain.high < NEGLIGIBLE_GAIN and level.low > _map(np.zeros_like(now), targets)
    trend: Trend = "flat" if is_flat else "rising" if gain.low > 0 else "unclear"
    # With no mistake, every resample is perfect too. So it is never surer than a share of the positives.
    count = sum(_independent_positives(targets, units))
    low = min(level.low, share_of_images(min(level.value, 1) * count, count)[1])
    return (level.value, max(low, 0), min(level.high, 1)), (gain.value, gain.low, gain.high), trend


class Meter:
    """The validation set grows, so the whole curve is measured anew on it. The earlier fits are kept."""

    def __init__(self, pool: Images) -> None:
        self._pool = pool
        self._heads: dict[bytes, Probe] = {}

    def __call__(self, answers: Answers, model: Model) -> Quality:
        train = answered_rows(answers, self._pool, "train")
        val = answered_rows(answers, self._pool, "val")
        groups, units = np.unique(answers.groups.numbers[val], return_inverse=True)
        features, targets = self._pool.table(val), answers.targets[val]
        if not (targets == PRESENT).any():
            return Quality(len(val), len(groups))
        total = int((answers.targets[train] != UNKNOWN).sum())
        heads = self._earlier_heads(answers, train, total) | {total: model.head}
        logits = {count: head.outputs(features).logits.numpy() for count, head in heads.items()}
        each = zip(answers.labels, label_quality(logits[total], targets, units), strict=True)
        labels = {label: estimate for label, estimate in each if not math.isnan(estimate[0])}
        curve = [(count, _map(scores, targets)) for count, scores in logits.items()]
        since = max((count for count in heads if count <= total / 2), default=0)
        if not since or len(val) < ENOUGH_IMAGES or len(groups) < ENOUGH_GROUPS:
            return Quality(len(val), len(groups), labels, curve)
        level, gain, trend = progress(logits[total], logits[since], targets, units)
        return Quality(len(val), len(groups), labels, curve, level, gain, since, trend)

    def _earlier_heads(self, answers: Answers, train: Rows, total: int) -> dict[int, Probe]:
        """By the number of answers: fits on the first 16, 23, 32, 45, … that were given."""
        targets = answers.targets[train]
        known = np.flatnonzero(targets != UNKNOWN)
        in_order = known[answers.steps[train].flat[known].argsort(kind="stable")]
        ladder = (round(_FEWEST_ANSWERS * 2 ** (rung / 2)) for rung in range(64))
        kept, self._heads, heads = self._heads, {}, {}
        for count in [count for count in ladder if count < total][-_POINTS:]:
            early = np.full_like(targets, UNKNOWN)
            early.flat[in_order[:count]] = targets.flat[in_order[:count]]
            used = (early != UNKNOWN).any(1)
            key = hashlib.sha256(train[used].tobytes() + early[used].tobytes()).digest()
            heads[count] = self._heads[key] = kept.get(key) or fitted_head(
                self._pool, answers.labels, train[used], early[used]
            )
        return heads


def _map(logits: Array, targets: Array) -> float:
    return defined_mean(row_average_precision(logits.T, targets.T))
