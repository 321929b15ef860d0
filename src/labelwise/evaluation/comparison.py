"""B minus A, for each figure and each label, with a paired bootstrap over the groups of images."""

import math
from typing import Any

import numpy as np

from labelwise.evaluation.shared_images import Shared
from labelwise.metrics.intervals import RESAMPLES, Interval, paired_intervals
from labelwise.metrics.resampled import NAMES, figures_of

FEWEST_POSITIVES = 5  # With fewer, a bootstrap cannot show how a label's positives vary.
_FEWEST_RESAMPLES = 200  # An interval's width is then good to a twentieth.
_CELLS_TO_RESAMPLE = 500_000_000


def comparison(shared: Shared) -> dict[str, Any]:
    """Under `per_label`, the labels that have a positive, from the largest change in AP down."""
    a, b = (figures_of(logits, shared.targets) for logits in (shared.a, shared.b))
    images, positives = len(shared.targets), (shared.targets == 1).sum(0).tolist()
    resamples = min(RESAMPLES, max(_FEWEST_RESAMPLES, _CELLS_TO_RESAMPLE // shared.targets.size))
    intervals = paired_intervals(lambda weights: b(weights) - a(weights), shared.units, resamples)
    of_a, of_b, count = a(np.ones(images)).tolist(), b(np.ones(images)).tolist(), len(NAMES)
    per_label = {
        label: _entry(interval, is_sound=seen >= FEWEST_POSITIVES) | {"a": old, "b": new, "positives": seen}
        for label, seen, interval, old, new in zip(
            shared.labels, positives, intervals[count:], of_a[count:], of_b[count:], strict=True
        )
        if seen
    }
    return {name: _entry(interval) for name, interval in zip(NAMES, intervals, strict=False)} | {
        "a": dict(zip(NAMES, of_a, strict=False)),
        "b": dict(zip(NAMES, of_b, strict=False)),
        "images": images,
        "labels": len(shared.labels),
        "left_out": shared.left_out,
        "per_label": dict(sorted(per_label.items(), key=lambda item: -abs(item[1]["difference"]))),
    }


def _entry(interval: Interval, *, is_sound: bool = True) -> dict[str, float]:
    low, high = (interval.low, interval.high) if is_sound else (math.nan, math.nan)
    return {"difference": interval.value, "low": low, "high": high}
