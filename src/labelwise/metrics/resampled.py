"""A model's figures as functions of how often each image counts, so that a bootstrap sorts only once."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from labelwise.metrics.precision_recall import ALL_FIGURES, precision_recall_of
from labelwise.metrics.ranking import Array, defined_mean, row_average_precision

NAMES = ("map", "image_ap", "micro_ap", *ALL_FIGURES, "nll")

Weighted = Callable[[Array], Array]  # Takes a weight for each image


def figures_of(logits: Array, targets: Array) -> Weighted:
    """The figures of `NAMES`, then each label's AP. One that the images leave undefined is NaN."""
    known, images = targets >= 0, np.indices(targets.shape)[0]
    label_ap = _average_precisions_of(logits.T, targets.T, images.T)
    micro_ap = _average_precisions_of(*(cells.reshape(1, -1) for cells in (logits, targets, images)))
    at_even_odds = precision_recall_of(logits, targets)
    image_ap = row_average_precision(logits, targets)
    losses = np.logaddexp(0, np.where(targets == 1, -logits, logits)).sum(1, np.float64, where=known)
    sums = np.stack([np.nan_to_num(image_ap), losses])
    counts = np.stack([~np.isnan(image_ap), known.sum(1)]).astype(np.float64)

    def figures(weights: Array) -> Array:
        with np.errstate(invalid="ignore"):
            each, (per_image, nll) = label_ap(weights), sums @ weights / (counts @ weights)
            ranking = [defined_mean(each), per_image, *micro_ap(weights)]
        return np.concatenate([ranking, [*at_even_odds(weights).values(), nll], each])

    return figures


def _average_precisions_of(scores: Array, targets: Array, images: Array) -> Weighted:
    """The AP of each row, whose cells belong to these images.

    Recall rises only at the score of a positive. So the cells are gathered in steps, each reaching down to
    the next such score, and one sparse product weighs all the steps.
    """
    steps, starts = np.empty(scores.shape, np.int32), [0]
    counted = targets >= 0
    for row, (own, truth) in enumerate(zip(scores, targets, strict=True)):
        levels = np.unique(-own[truth == 1])
        steps[row] = starts[-1] + levels.searchsorted(-own)
        starts.append(starts[-1] + len(levels))
        counted[row] &= steps[row] < starts[-1]
    shape, row_of = (starts[-1], images.max() + 1), np.repeat(np.arange(len(scores)), np.diff(starts))
    cells, positives = (
        csr_array((np.ones(kept.sum()), (steps[kept], images[kept].astype(np.int32))), shape=shape)
        for kept in (counted, targets == 1)
    )

    def so_far(counts: Array) -> Array:
        total = np.concatenate([[0], counts.cumsum()])
        return np.asarray(total[1:] - total[starts][row_of])

    def average_precisions(weights: Array) -> Array:
        found = positives @ weights
        precision = so_far(found) / np.maximum(so_far(cells @ weights), 1)
        gained, whole = (np.bincount(row_of, each, len(scores)) for each in (found * precision, found))
        return np.asarray(gained / whole)

    return average_precisions
