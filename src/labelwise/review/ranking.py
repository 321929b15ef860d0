"""The annotations that are more likely wrong than right, and the least familiar images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.metrics.annotation import error_log_odds
from labelwise.model.assessment import Floats
from labelwise.review.evidence import Evidence

# The page carries a corrected row for every combination of an image's fixes.
_FIXES_AN_IMAGE = 4
_EXTRAS_A_LABEL = 3


@dataclass(frozen=True)
class Fix:
    """A suggested change to one image. Where each image has one label, it both adds and removes."""

    row: int
    add: int | None = None
    remove: int | None = None
    score: float = field(default=1.0, compare=False)  # The chance that the annotation is wrong

    @property
    def changes(self) -> dict[int, bool]:
        """Whether each label is present afterwards."""
        both = ((self.add, True), (self.remove, False))
        return {column: present for column, present in both if column is not None}


def likely_errors(probability: Floats, calibrated: Floats, targets: NDArray[np.int8]) -> list[Fix]:
    """Annotations that `probability` contradicts, and that under `calibrated` are more likely wrong than not.

    The likeliest come first.
    """
    odds = error_log_odds(calibrated, targets)
    if _has_one_label_each(targets):
        return _swaps(odds, probability.argmax(1), targets.argmax(1))
    odds[(probability > 0.5) == (targets == PRESENT)] = -np.inf
    rows, columns = np.unravel_index(_falling(odds.ravel(), above=0), odds.shape)
    return _single_changes(rows, columns, odds[rows, columns], targets)


def suspect_cells(calibrated: Floats, targets: NDArray[np.int8], top: int) -> list[Fix]:
    """The `top` annotations that are likeliest to be wrong, however unlikely that is."""
    odds = error_log_odds(calibrated, targets)
    rows, columns = np.unravel_index(_falling(odds.ravel(), above=-np.inf)[:top], odds.shape)
    return _single_changes(rows, columns, odds[rows, columns], targets)


def for_a_page(fixes: Sequence[Fix], top: int) -> list[Fix]:
    """The first `top`, then at most as many again so that each label has a few. In their order."""
    of_image, of_label = Counter[int](), Counter[int]()
    places: dict[int, int] = {}  # Each fix's place among those of its label
    for index, fix in enumerate(fixes):
        of_image[fix.row] += 1
        if of_image[fix.row] <= _FIXES_AN_IMAGE:
            *_, label = fix.changes
            places[index] = of_label[label]
            of_label[label] += 1
    first, rest = list(places)[:top], list(places)[top:]
    extras = sorted((index for index in rest if places[index] < _EXTRAS_A_LABEL), key=places.__getitem__)
    return [fixes[index] for index in first + sorted(extras[:top])]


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


def _swaps(odds: Floats, likeliest: NDArray[np.intp], given: NDArray[np.intp]) -> list[Fix]:
    """With one label an image, a false label and the missing one are a single error."""
    rows = np.arange(len(odds))
    both = np.where(given != likeliest, odds[rows, given] + odds[rows, likeliest], -np.inf)
    chosen = _falling(both, above=0).tolist()
    return [Fix(row, int(likeliest[row]), int(given[row]), float(expit(both[row]))) for row in chosen]


def unfamiliar(evidence: Evidence) -> NDArray[np.intp]:
    """The rows that are flagged, those least like the training images first."""
    rows = np.flatnonzero(evidence.is_ood)
    return rows[np.argsort(evidence.familiarity[rows], kind="stable")]


def _falling(scores: NDArray[Any], above: float) -> NDArray[np.intp]:
    places = np.flatnonzero(scores > above)
    return places[np.argsort(-scores[places], kind="stable")]
