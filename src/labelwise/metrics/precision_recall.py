"""CP, CR, CF1, OP, OR and OF1, over all the labels and over each image's top three, as ML-GCN has them."""

import math
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from labelwise.metrics.ranking import Array, defined_mean

FIGURES = ("cp", "cr", "cf1", "op", "or", "of1")
ALL_FIGURES = (*FIGURES, *(f"{name}_top3" for name in FIGURES))


def precision_recall(scores: Array, targets: Array, threshold: float = 0.0) -> dict[str, float]:
    """A label is predicted where its score reaches `threshold`. The default is probability 0.5 for logits."""
    return precision_recall_of(scores, targets, threshold)(np.ones(len(scores)))


def precision_recall_of(
    scores: Array, targets: Array, threshold: float = 0.0
) -> Callable[[Array], dict[str, float]]:
    """The same figures, as a function of how often each image counts."""
    present, predicted = targets == 1, (targets >= 0) & (scores >= threshold)
    top = predicted * _share_of_top_three(np.where(predicted, scores, -np.inf))
    cells = [csr_array(each.T) for each in (present, predicted, predicted & present, top, top * present)]

    def figures(weights: Array) -> dict[str, float]:
        positives, *counts = (each @ weights for each in cells)
        values = (*_from_counts(positives, *counts[:2]), *_from_counts(positives, *counts[2:]))
        return dict(zip(ALL_FIGURES, values, strict=True))

    return figures


def _share_of_top_three(scores: Array) -> Array:
    """Labels that tie for the last places share them, so that the order of the columns decides nothing."""
    places = min(3, scores.shape[1])
    last = np.partition(scores, -places, axis=1)[:, [-places]]
    above, tied = scores > last, scores == last
    return np.asarray(above + tied * (places - above.sum(1, keepdims=True)) / tied.sum(1, keepdims=True))


def _from_counts(positives: Array, predicted: Array, hits: Array) -> tuple[float, ...]:
    if not (occurs := positives > 0).any():
        return (math.nan,) * len(FIGURES)
    cp, cr = (defined_mean(_ratio(hits, whole)[occurs]) for whole in (predicted, positives))
    op, recall = (float(_ratio(hits.sum(), whole.sum())) for whole in (predicted, positives))
    return cp, cr, _harmonic_mean(cp, cr), op, recall, _harmonic_mean(op, recall)


def _ratio(part: Array, whole: Array) -> Array:
    """Zero where there is no whole, as for the precision of a label that is never predicted."""
    return part / np.where(whole > 0, whole, 1)


def _harmonic_mean(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if recall else 0.0
