"""The likeliest annotation errors, with each label's own top few, and the least familiar images."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.metrics.annotation import error_log_odds
from labelwise.model.assessment import Floats
from labelwise.review.evidence import Evidence

# The page carries a corrected row for every combination of an image's fixes.
_FIXES_AN_IMAGE = 4
_EXTRAS_A_LABEL = 3
# Where few images are flagged, the least familiar are still worth a look.
_FEWEST_UNFAMILIAR = 12


@dataclass(frozen=True)
class Fix:
    """A suggested change to one image. Where each image has one label, it both adds and removes."""

    row: int
    add: int | None = None
    remove: int | None = None
    score: float = field(default=1.0, compare=False)  # The chance that the annotation is wrong

    @property
    def likely(self) -> bool:
        """Whether it is more probably an error than not. The others only fill up a list."""
        return self.score > 0.5

    @property
    def changes(self) -> dict[int, bool]:
        """Whether each label is present afterwards."""
        both = ((self.add, True), (self.remove, False))
        return {column: present for column, present in both if column is not None}


def likely_errors(probability: Floats, calibrated: Floats, targets: NDArray[np.int8], top: int) -> list[Fix]:
    """Annotations that `probability` contradicts, by the odds under `calibrated` that they are wrong."""
    odds = error_log_odds(calibrated, targets)
    if _has_one_label_each(targets):
        return _swaps(odds, probability.argmax(1), targets.argmax(1), top)
    odds[(probability > 0.5) == (targets == PRESENT)] = -np.inf
    columns = np.argsort(-odds, axis=1, kind="stable")[:, :_FIXES_AN_IMAGE]
    odds = np.take_along_axis(odds, columns, axis=1)
    rows, places = np.unravel_index(_top_with_extras(odds.ravel(), columns.ravel(), top), odds.shape)
    return _single_changes(rows, columns[rows, places], odds[rows, places], targets)


def suspect_cells(calibrated: Floats, targets: NDArray[np.int8], top: int) -> list[Fix]:
    """The `top` annotations that are likeliest to be wrong, with none of the limits that a page needs."""
    odds = error_log_odds(calibrated, targets)
    rows, columns = np.unravel_index(_top(odds.ravel(), top), odds.shape)
    return _single_changes(rows, columns, odds[rows, columns], targets)


def _single_changes(
    rows: NDArray[np.intp], columns: NDArray[np.intp], odds: Floats, targets: NDArray[np.int8]
) -> list[Fix]:
    return [
        Fix(row, add=column, score=score) if targets[row, column] == ABSENT else Fix(row, None, column, score)
        for row, column, score in zip(rows.tolist(), columns.tolist(), expit(odds).tolist(), strict=True)
    ]


def _has_one_label_each(targets: NDArray[np.int8]) -> bool:
    labelled = targets[(targets != UNKNOWN).any(1)]
    is_whole = targets.shape[1] > 1 and (labelled != UNKNOWN).all()
    return bool(is_whole and ((labelled == PRESENT).sum(1) == 1).all())


def _swaps(odds: Floats, likeliest: NDArray[np.intp], given: NDArray[np.intp], top: int) -> list[Fix]:
    """With one label an image, a false label and the missing one are a single error."""
    rows = np.arange(len(odds))
    both = np.where(given != likeliest, odds[rows, given] + odds[rows, likeliest], -np.inf)
    chosen = _top_with_extras(both, given, top).tolist()
    return [Fix(row, int(likeliest[row]), int(given[row]), float(expit(both[row]))) for row in chosen]


def unfamiliar(evidence: Evidence, top: int) -> list[int]:
    """The rows that are least like the training images."""
    order = np.argsort(evidence.familiarity, kind="stable")
    return list(map(int, order[: min(top, max(int(evidence.is_ood.sum()), _FEWEST_UNFAMILIAR))]))


def _top(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > -np.inf]


def _top_with_extras(scores: NDArray[Any], labels: NDArray[Any], top: int) -> NDArray[np.intp]:
    """The `top` highest entries, then at most as many again so that each label has a few. In order."""
    order = _top(scores, len(scores))
    place = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()  # Among those of the same label
    extras = top + np.flatnonzero(place[top:] < _EXTRAS_A_LABEL)
    extras = np.sort(extras[np.argsort(place[extras], kind="stable")[:top]])
    return np.concatenate([order[:top], order[extras]])
