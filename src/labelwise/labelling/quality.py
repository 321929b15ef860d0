"""How good the quick model is on the validation images, and whether more answers still help."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import nn
from torch.nn.functional import normalize

from labelwise.data.manifest import PRESENT, UNKNOWN
from labelwise.labelling.answers import Answers
from labelwise.labelling.model import Model, answered_rows, fit_layer
from labelwise.labelling.pool import Pool
from labelwise.metrics.intervals import paired_intervals
from labelwise.metrics.ranking import Array, defined_mean, row_average_precision
from labelwise.metrics.resampled import figures_of
from labelwise.metrics.tagging import Estimate, share_of_images
from labelwise.model.features import Rows

NEGLIGIBLE_GAIN = 0.02  # Of mAP, from at least doubling the answers
ENOUGH_IMAGES = 30

_FEWEST_ANSWERS, _POINTS, _RESAMPLES = 16, 9, 200
_SAME_PICTURE = 0.9999  # The cosine of centred features

Trend = Literal["unclear", "rising", "flat"]


@dataclass(frozen=True)
class Quality:
    images: int = 0
    labels: dict[str, Estimate] = field(default_factory=dict)  # The AP of each that a validation image shows
    curve: list[tuple[int, float]] = field(default_factory=list)  # Training answers, and mAP
    map: Estimate | None = None
    gain: Estimate | None = None  # Of mAP, since the model had only `since` answers
    since: int = 0
    trend: Trend = "unclear"


def label_quality(logits: Array, targets: Array) -> list[Estimate]:
    """Each label's AP, with the interval of a share of its positives. A bootstrap would trust a lucky few."""
    positives = (targets == PRESENT).sum(0).tolist()
    precisions = np.nan_to_num(row_average_precision(logits.T, targets.T)).clip(max=1).tolist()
    return [share_of_images(ap * count, count) for ap, count in zip(precisions, positives, strict=True)]


def progress(now: Array, before: Array, targets: Array) -> tuple[Estimate, Estimate, Trend]:
    """From two models' logits: mAP now, its paired gain, and what that says of more answers."""
    of_now, of_before = figures_of(now, targets), figures_of(before, targets)

    def figures(weights: Array) -> Array:
        return np.array([(value := of_now(weights)[0]), value - of_before(weights)[0]])

    level, gain = paired_intervals(figures, np.arange(len(targets)), _RESAMPLES)
    # Were the model no better than chance, a flat curve would mean that it has yet to start.
    is_flat = gain.high < NEGLIGIBLE_GAIN and level.low > _map(np.zeros_like(now), targets)
    trend: Trend = "flat" if is_flat else "rising" if gain.low > 0 else "unclear"
    return (level.value, max(level.low, 0), min(level.high, 1)), (gain.value, gain.low, gain.high), trend


class Meter:
    """The validation set grows, so the whole curve is measured anew on it. The earlier fits are kept."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._layers: dict[bytes, nn.Linear] = {}

    def __call__(self, answers: Answers, model: Model) -> Quality:
        train = answered_rows(answers, self._pool, "train")
        val = self._without_copies(answered_rows(answers, self._pool, "val"), train, model)
        features, targets = self._pool.features.table.pooled[val], answers.targets[val]
        if not (targets == PRESENT).any():
            return Quality(len(val))
        total = int((answers.targets[train] != UNKNOWN).sum())
        layers = self._earlier_layers(answers, train, total) | {total: model.layer}
        logits = {count: layer(features).numpy() for count, layer in layers.items()}
        each = zip(answers.labels, label_quality(logits[total], targets), strict=True)
        labels = {label: estimate for label, estimate in each if not math.isnan(estimate[0])}
        curve = [(count, _map(scores, targets)) for count, scores in logits.items()]
        since = max((count for count in layers if count <= total / 2), default=0)
        if not since or len(val) < ENOUGH_IMAGES:
            return Quality(len(val), labels, curve)
        level, gain, trend = progress(logits[total], logits[since], targets)
        return Quality(len(val), labels, curve, level, gain, since, trend)

    def _earlier_layers(self, answers: Answers, train: Rows, total: int) -> dict[int, nn.Linear]:
        """By the number of answers: fits on the first 16, 23, 32, 45, … that were given."""
        targets = answers.targets[train]
        known = np.flatnonzero(targets != UNKNOWN)
        in_order = known[answers.steps[train].flat[known].argsort(kind="stable")]
        ladder = (round(_FEWEST_ANSWERS * 2 ** (rung / 2)) for rung in range(64))
        kept, self._layers, layers = self._layers, {}, {}
        for count in [count for count in ladder if count < total][-_POINTS:]:
            early = np.full_like(targets, UNKNOWN)
            early.flat[in_order[:count]] = targets.flat[in_order[:count]]
            used = (early != UNKNOWN).any(1)
            key = hashlib.sha256(train[used].tobytes() + early[used].tobytes()).digest()
            layers[count] = self._layers[key] = kept.get(key) or fit_layer(
                self._pool, train[used], early[used]
            )
        return layers

    def _without_copies(self, val: Rows, train: Rows, model: Model) -> Rows:
        own, trained = (
            normalize(self._pool.features.table.pooled[rows] - model.mean) for rows in (val, train)
        )
        nearest = torch.cat([(part @ trained.T).amax(1) for part in own.split(256)])
        return val.compress(nearest < _SAME_PICTURE)


def _map(logits: Array, targets: Array) -> float:
    return defined_mean(row_average_precision(logits.T, targets.T))
