"""Yes, no or ask: two thresholds on the calibrated probability, each with a promise.

Precision: of the cells answered yes, at least this share are present.
Recall: of the present cells, at least this share are answered yes or ask.

Each threshold is walked from its safe end for as long as a one-sided bound on held-out cells keeps the
promise (Learn then Test, Angelopoulos et al. 2021). The bound is Clopper and Pearson's, on the number of
independent cells that the images are worth (Korn and Graubard 1998).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from labelwise.uncertainty.beta import Beta

YES, NO, ASK = 1, 0, -1  # As present, absent and unknown are in a table of targets
ANSWERS = {YES: "yes", NO: "no", ASK: "ask"}
CONFIDENCE = 0.9

_FALSE_VERDICTS = 1e-3
_MOST_STEPS = 1000
_LEAST_FOR_YES = 1e-3  # Most cells lie below it, and need not be sorted
_MOST_GROWTH = 1000  # Of the held-out set, beyond which no estimate is made
_BAD_LUCK = 0.84  # Standard errors by which a larger set may fall short, as one in five does


@dataclass(frozen=True)
class Thresholds:
    """On the calibrated probability: one for all labels, or (K,) with one for each."""

    yes: Tensor  # From here up. Infinite where no cell is answered yes
    no: Tensor  # Below this, which is never above `yes`. 0 where no cell is answered no

    def decide(self, calibrated: Tensor, is_ood: Tensor) -> Tensor:
        """`YES`, `NO` or `ASK` for each cell (N, K). An image that `is_ood` (N,) is asked throughout."""
        answer = torch.where(calibrated >= self.yes, YES, torch.where(calibrated < self.no, NO, ASK))
        return torch.where(is_ood[:, None], ASK, answer).to(torch.int8)


@dataclass(frozen=True)
class Walk:
    """The thresholds of one answer, from its safe end, and what each can promise."""

    thresholds: Tensor
    promises: Tensor  # Never rising
    # Where more images could begin the walk: the share that is likely right there, and of how many cells.
    likely: Tensor
    cells: Tensor

    @property
    def best(self) -> float:
        """The most that can be promised."""
        return float(self.promises[0]) if len(self.promises) else 0.0

    def threshold(self, level: float | None) -> float | None:
        """The last one that keeps this promise, if any does."""
        steps = 0 if level is None else int((self.promises >= level).sum())
        return float(self.thresholds[steps - 1]) if steps else None

    def growth(self, level: float) -> float | None:
        """About how many times the images it takes to promise `level`; None if this model never could."""
        factors = torch.logspace(0, math.log10(_MOST_GROWTH), 140, dtype=torch.float64)[1:]
        hopeful = self.likely > level
        likely, cells = self.likely[hopeful], self.cells[hopeful]
        for factor in factors:
            unlucky = likely - _BAD_LUCK * (likely * (1 - likely) / (cells * factor)).sqrt()
            if (lower_bound(unlucky, cells * factor) >= level).any():
                return float(factor)
        return None


@dataclass(frozen=True)
class Promises:
    """All that some held-out cells can promise. Once it is fitted, a level costs a look-up.

    Example:
        >>> draw = torch.Generator().manual_seed(0)
        >>> calibrated = torch.rand(500, 4, generator=draw)
        >>> promises = Promises.fit(calibrated, torch.bernoulli(calibrated, generator=draw))
        >>> thresholds = promises.thresholds(precision=0.9, recall=0.9)
        >>> thresholds.decide(torch.tensor([[0.99, 0.5, 0.01, 0.2]]), torch.tensor([False])).tolist()
        [[1, -1, 0, 0]]
    """

    precision: Walk
    recall: Walk

    @classmethod
    def fit(cls, calibrated: Tensor, targets: Tensor) -> Self:
        """Both are (N, K), of familiar images that neither the model nor its calibration was fitted on."""
        return cls(precision_walk(calibrated, targets), recall_walk(calibrated, targets))

    def thresholds(self, precision: float | None, recall: float | None) -> Thresholds:
        """An answer whose promise is not asked for, or cannot be made, is never given."""
        yes, no = self.precision.threshold(precision) or math.inf, self.recall.threshold(recall) or 0.0
        if yes < no:
            # Any one threshold between them keeps both promises, but for those above the walk's start.
            yes = no = max(yes, min(0.5, no, float(self.precision.thresholds[0])))
        return Thresholds(torch.tensor(yes), torch.tensor(no))


def label_walks(
    walk: Callable[[Tensor, Tensor, float], Walk], calibrated: Tensor, targets: Tensor, level: float
) -> dict[int, Walk]:
    """The walk of each label whose own cells can promise `level`. Most have too few present ones to try.

    Of many labels that are tried, some pass by luck. So the risk shrinks with the share that passes
    (Benjamini and Yekutieli 2005), which keeps nine in ten of the promises that are made true.
    """
    labels = (level ** (targets == 1).sum(0) <= 1 - CONFIDENCE).nonzero()[:, 0].tolist()
    tried = len(labels)
    while labels:
        confidence = 1 - (1 - CONFIDENCE) * len(labels) / tried
        walks = {label: walk(calibrated[:, [label]], targets[:, [label]], confidence) for label in labels}
        labels = [label for label in labels if walks[label].best >= level]
        if len(labels) == len(walks):
            return walks
    return {}


def precision_walk(calibrated: Tensor, targets: Tensor, confidence: float = CONFIDENCE) -> Walk:
    """Downwards, from where the probabilities themselves expect the best bound.

    The very top has too few cells to promise anything, and a start that the targets chose would flatter.
    """
    images, labels = ((targets >= 0) & (calibrated >= _LEAST_FOR_YES)).nonzero().T
    scores, order = calibrated[images, labels].sort(descending=True)
    images, wrong = images[order], (targets[images, labels][order] == 0).double()
    # A threshold takes all of a tie or none.
    steps = _thinned(scores.unique_consecutive(return_counts=True)[1].cumsum(0) - 1)
    own_cells, own_wrong = _earlier(images, torch.ones_like(wrong)), _earlier(images, wrong)
    cells, errors, expected, cells_squared, errors_squared, products = (
        each.cumsum(0)[steps]
        for each in (
            torch.ones_like(wrong),
            wrong,
            scores.double(),
            2 * own_cells + 1,
            wrong * (2 * own_wrong + 1),
            own_wrong + wrong * (own_cells + 1),
        )
    )
    worth = _independent_cells(cells, errors, cells_squared, errors_squared, products)
    right, expected = 1 - errors / cells, expected / cells
    # Until the targets are seen, an image's cells may all err together.
    start = (
        int(lower_bound(expected, cells.square() / cells_squared, confidence).argmax()) if len(steps) else 0
    )
    promises = lower_bound(right[start:], worth[start:], confidence).cummin(0).values
    return Walk(scores[steps][start:], promises, right.minimum(expected)[: start + 1], worth[: start + 1])


def recall_walk(calibrated: Tensor, targets: Tensor, confidence: float = CONFIDENCE) -> Walk:
    """Upwards, from the lowest present cell. A threshold misses the present cells below it."""
    images, labels = (targets == 1).nonzero().T
    scores, order = calibrated[images, labels].sort()
    images, one = images[order], torch.ones(len(order), dtype=torch.float64)
    ties = scores.unique_consecutive(return_counts=True)[1]
    steps = _thinned(ties.cumsum(0) - ties)
    own_cells = images.bincount()[images].double()
    errors, errors_squared, products = (
        (each.cumsum(0) - each)[steps] for each in (one, 2 * _earlier(images, one) + 1, own_cells)
    )
    worth = _independent_cells(one.sum(), errors, own_cells.sum(), errors_squared, products)
    right = 1 - errors / len(scores)
    return Walk(scores[steps], lower_bound(right, worth, confidence).cummin(0).values, right[:1], worth[:1])


def most_by_chance(images: int, rate: float, held_out: int) -> int:
    """The most ordinary images that a false-alarm rate flags, in all but one batch of a thousand.

    The count is beta-binomial, since the rate's threshold rests on `held_out` images and is itself unsure.
    """
    flagged = torch.arange(images + 1, dtype=torch.float64)
    below, above = rate * (held_out + 1), (1 - rate) * (held_out + 1)
    ways = (flagged + below).lgamma() - (flagged + 1).lgamma()
    ways += (images - flagged + above).lgamma() - (images - flagged + 1).lgamma()
    return int((ways.softmax(0).cumsum(0) < 1 - _FALSE_VERDICTS).sum())


def lower_bound(share: Tensor, trials: Tensor, confidence: float = CONFIDENCE) -> Tensor:
    """Clopper and Pearson's, one-sided, for a share that was seen in so many independent trials."""
    hits = (share * trials).clamp(min=1e-9)
    return Beta(hits, trials - hits + 1).interval(2 * confidence - 1)[0]


def _independent_cells(
    cells: Tensor, errors: Tensor, cells_squared: Tensor, errors_squared: Tensor, products: Tensor
) -> Tensor:
    """What the cells are worth, given how errors gather in images. Each argument is a sum over images.

    Few errors cannot show that they gather, so one more is counted that takes its whole image with it.
    """
    rate = errors / cells
    by_image = errors_squared - 2 * rate * products + rate.square() * cells_squared
    design_effect = (by_image + cells_squared / cells) / (errors * (1 - rate) + 1)
    return cells / design_effect.clamp(min=1)


def _earlier(images: Tensor, values: Tensor) -> Tensor:
    """For each cell, the sum of the values before it that are of the same image."""
    grouped, order = images.sort(stable=True)
    before = values[order].cumsum(0) - values[order]
    return torch.empty_like(values).scatter(0, order, before - before[torch.searchsorted(grouped, grouped)])


def _thinned(steps: Tensor) -> Tensor:
    """Every step near the safe end, and ever fewer away from it."""
    if len(steps) <= _MOST_STEPS:
        return steps
    kept = torch.logspace(0, math.log10(len(steps)), 2 * _MOST_STEPS, dtype=torch.float64)
    return steps[kept.round().long().unique() - 1]
