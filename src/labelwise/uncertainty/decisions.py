"""Yes, no or ask: two thresholds on the calibrated probability, each with a promise.

Precision: of the cells answered yes, at least this share are present.
Recall: of the present cells, at least this share are answered yes or ask.

Each threshold is walked from its safe end for as long as a one-sided bound on held-out cells keeps the
promise (Learn then Test, Angelopoulos et al. 2021). The bound takes each group of images, such as a
patient's, as one observation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from labelwise.uncertainty.bounds import Tally

YES, NO, ASK = 1, 0, -1  # As present, absent and unknown are in a table of targets
ANSWERS = {YES: "yes", NO: "no", ASK: "ask"}
CONFIDENCE = 0.9

_FALSE_VERDICTS = 1e-3
_MOST_STEPS = 1000
_LEAST_FOR_YES = 1e-3  # Most cells lie below it, and need not be sorted
_MOST_GROWTH = 1000  # Of the held-out set, beyond which no estimate is made
_BAD_LUCK = 0.84  # Standard errors by which a larger set may fall short, as one in five does


class Cells(NamedTuple):
    """Of familiar images that neither the model nor its calibration was fitted on."""

    calibrated: Tensor  # (N, K)
    targets: Tensor  # (N, K)
    units: Tensor  # (N,): each image's group

    def of_labels(self, columns: list[int]) -> "Cells":
        return Cells(self.calibrated[:, columns], self.targets[:, columns], self.units)


@dataclass(frozen=True)
class Walk:
    """The thresholds of one answer, from its safe end, and what each can promise."""

    thresholds: Tensor
    promises: Tensor  # Never rising
    likely: Tally  # Where more images could begin the walk, with the share that is likely right there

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
        likely = self.likely[self.likely.share > level]
        for factor in factors:
            cells = likely.cells * factor
            unlucky = likely.share - _BAD_LUCK * (likely.spread / cells).sqrt()
            if (replace(likely, cells=cells).supposing(unlucky).lower_bound(CONFIDENCE) >= level).any():
                return float(factor)
        return None


def thresholds(
    of_precision: Walk, precision: float | None, of_recall: Walk, recall: float | None
) -> tuple[float, float]:
    """From where the answer is yes, and below where it is no. A promise that is not made gives no answer.

    Examples:
        >>> draw = torch.Generator().manual_seed(0)
        >>> calibrated = torch.rand(500, 4, generator=draw)
        >>> cells = Cells(calibrated, torch.bernoulli(calibrated, generator=draw), units=torch.arange(500))
        >>> yes, no = thresholds(precision_walk(cells), 0.9, recall_walk(cells), 0.9)
        >>> decide(torch.tensor([[0.99, 0.5, 0.01, 0.2]]), torch.tensor([False]), yes, no).tolist()
        [[1, -1, 0, 0]]
    """
    yes, no = of_precision.threshold(precision) or math.inf, of_recall.threshold(recall) or 0.0
    if yes < no:
        # Any one threshold between them keeps both promises, but for those above the walk's start.
        yes = no = max(yes, min(0.5, no, float(of_precision.thresholds[0])))
    return yes, no


def decide(calibrated: Tensor, is_ood: Tensor, yes: Tensor | float, no: Tensor | float) -> Tensor:
    """`YES`, `NO` or `ASK` for each cell (N, K). An image that `is_ood` (N,) is asked throughout."""
    answer = torch.where(calibrated >= yes, YES, torch.where(calibrated < no, NO, ASK))
    return torch.where(is_ood[:, None], ASK, answer).to(torch.int8)


def label_walks(walk: Callable[[Cells, float], Walk], held_out: Cells, level: float) -> dict[int, Walk]:
    """The walk of each label whose own cells can promise `level`. Most are present in too few groups to try.

    Of many labels that are tried, some pass by luck. So the risk shrinks with the share that passes
    (Benjamini and Yekutieli 2005), which keeps nine in ten of the promises that are made true.
    """
    rows, columns = (held_out.targets == 1).nonzero().T
    pairs = torch.stack([held_out.units[rows], columns]).unique(dim=1)
    labels = (level ** pairs[1].bincount() <= 1 - CONFIDENCE).nonzero()[:, 0].tolist()
    tried = len(labels)
    while labels:
        confidence = 1 - (1 - CONFIDENCE) * len(labels) / tried
        walks = {label: walk(held_out.of_labels([label]), confidence) for label in labels}
        labels = [label for label in labels if walks[label].best >= level]
        if len(labels) == len(walks):
            return walks
    return {}


def precision_walk(held_out: Cells, confidence: float = CONFIDENCE) -> Walk:
    """Downwards, from where the probabilities themselves expect the best bound.

    The very top has too few cells to promise anything, and a start that the targets chose would flatter.
    """
    calibrated, targets, units = held_out
    images, labels = ((targets >= 0) & (calibrated >= _LEAST_FOR_YES)).nonzero().T
    scores, order = calibrated[images, labels].sort(descending=True)
    groups, wrong = units[images[order]], (targets[images, labels][order] == 0).double()
    # A threshold takes all of a tie or none.
    steps = _thinned(scores.unique_consecutive(return_counts=True)[1].cumsum(0) - 1)
    own_cells, own_wrong = _earlier(groups, torch.ones_like(wrong)), _earlier(groups, wrong)
    gains = (
        torch.ones_like(wrong),
        wrong,
        2 * own_cells + 1,
        wrong * (2 * own_wrong + 1),
        own_wrong + wrong * (own_cells + 1),
    )
    seen = Tally.of_sums(*(each.cumsum(0)[steps] for each in gains))
    expected = scores.double().cumsum(0)[steps] / seen.cells
    # Until the targets are seen, a group's cells may all err together.
    unseen = Tally(expected, seen.cells, seen.size, seen.size * expected * (1 - expected))
    start = int(unseen.lower_bound(confidence).argmax()) if len(steps) else 0
    promises = seen[start:].lower_bound(confidence).cummin(0).values
    return Walk(scores[steps][start:], promises, seen.supposing(seen.share.minimum(expected))[: start + 1])


def recall_walk(held_out: Cells, confidence: float = CONFIDENCE) -> Walk:
    """Upwards, from the lowest present cell. A threshold misses the present cells below it."""
    images, labels = (held_out.targets == 1).nonzero().T
    scores, order = held_out.calibrated[images, labels].sort()
    groups, one = held_out.units[images[order]], torch.ones(len(order), dtype=torch.float64)
    ties = scores.unique_consecutive(return_counts=True)[1]
    steps = _thinned(ties.cumsum(0) - ties)
    own_cells = groups.bincount()[groups].double()
    errors, errors_squared, products = (
        (each.cumsum(0) - each)[steps] for each in (one, 2 * _earlier(groups, one) + 1, own_cells)
    )
    seen = Tally.of_sums(one.sum(), errors, own_cells.sum(), errors_squared, products)
    return Walk(scores[steps], seen.lower_bound(confidence).cummin(0).values, seen[:1])


WALKS = {"precision": precision_walk, "recall": recall_walk}


def most_by_chance(images: int, rate: float, held_out: int, group_size: float = 1.0) -> int:
    """The most ordinary images that a false-alarm rate flags, in all but one batch of a thousand.

    The count is beta-binomial, since the rate's threshold rests on `held_out` images and is itself unsure.
    Where those came in groups, the batch is taken to come in such groups too, which are flagged whole.
    """
    groups, fitted_on = math.ceil(images / group_size), held_out / group_size
    flagged = torch.arange(groups + 1, dtype=torch.float64)
    below, above = rate * (fitted_on + 1), (1 - rate) * (fitted_on + 1)
    ways = (flagged + below).lgamma() - (flagged + 1).lgamma()
    ways += (groups - flagged + above).lgamma() - (groups - flagged + 1).lgamma()
    return round(group_size * int((ways.softmax(0).cumsum(0) < 1 - _FALSE_VERDICTS).sum()))


def _earlier(groups: Tensor, values: Tensor) -> Tensor:
    """For each cell, the sum of the values before it that are of the same group."""
    grouped, order = groups.sort(stable=True)
    before = values[order].cumsum(0) - values[order]
    return torch.empty_like(values).scatter(0, order, before - before[torch.searchsorted(grouped, grouped)])


def _thinned(steps: Tensor) -> Tensor:
    """Every step near the safe end, and ever fewer away from it."""
    if len(steps) <= _MOST_STEPS:
        return steps
    kept = torch.logspace(0, math.log10(len(steps)), 2 * _MOST_STEPS, dtype=torch.float64)
    return steps[kept.round().long().unique() - 1]
