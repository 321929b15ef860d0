"""Yes, no or ask: two thresholds on the calibrated probability, each with a promise.

Precision: of the cells answered yes, at least this share are present.
Recall: of the present cells, at least this share are answered yes or ask.

Each threshold is walked from its safe end for as long as a one-sided bound on held-out cells keeps the
promise (Learn then Test, Angelopoulos et al. 2021). The bound takes each group of images, such as a
patient's, as one observation.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from labelwise.uncertainty.bounds import Tally, least_cells

YES, NO, ASK = 1, 0, -1  # As present, absent and unknown are in a table of targets
ANSWERS = {YES: "yes", NO: "no", ASK: "ask"}
CONFIDENCE = 0.9

_MOST_STEPS = 1000
_ROUNDING = 1e-9
_LEAST_FOR_YES = 1e-3  # Most cells lie below it, and need not be sorted
_MOST_GROWTH = 1000  # Of the held-out set, beyond which no estimate is made
_BAD_LUCK = 0.5  # Standard errors by which a larger set may fall short, as three in ten do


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
    seen: Tally  # At each threshold
    likely: Tally  # Where more images could begin the walk, with the share that is likely right there
    confidence: float
    hope: float = 1.0  # The chance of reaching its aim, by the probabilities alone
    part_steps: bool = False  # Whether the walk may end between two thresholds

    def promises(self, steps: int | None = None) -> Tensor:
        """Never rising."""
        return self.seen[:steps].lower_bound(self.confidence).cummin(0).values

    @cached_property
    def best(self) -> float:
        """The most that can be promised."""
        return float(self.promises(1)[0]) if len(self.thresholds) else 0.0

    def threshold(self, level: float | None) -> float | None:
        """The last one that keeps this promise, if any does."""
        if level is None or self.best < level:
            return None
        # A bound lies below its share, so the walk ends no later than the share falls short.
        promises = self.promises(int((self.seen.share >= level).cumprod(0).sum()) + 1)
        last = int((promises >= level).sum()) - 1
        here, ends = float(self.thresholds[last]), slice(last, last + 2)
        errors = (self.seen.cells * (1 - self.seen.share))[ends].diff().round()
        if not self.part_steps or errors.tolist() != [1]:  # A part of a step would lose all of a tie.
            return here
        # With few cells, whole steps are far safer than was asked (Hutson 1999).
        part = (promises[last] - level) / -promises[ends].diff()
        low, high = self.thresholds[ends].double().logit()
        between = low.lerp(high, part[0]).sigmoid()
        return max(here, float(between.nan_to_num())) if self.thresholds[last + 1] < 1 else here

    def growth(self, level: float) -> float | None:
        """About how many times the images it takes to promise `level`; None if this model never could."""
        factors = torch.logspace(0, math.log10(_MOST_GROWTH), 140, dtype=torch.float64)[1:]
        likely = self.likely[self.likely.share > level]

        def suffices(factor: float) -> bool:
            cells = likely.cells * factor
            unlucky = likely.share - _BAD_LUCK * (likely.spread / cells).sqrt()
            bounds = replace(likely, cells=cells).supposing(unlucky).lower_bound(self.confidence)
            return bool((bounds >= level).any())

        first = bisect_left(factors.tolist(), True, key=suffices)
        return float(factors[first]) if first < len(factors) else None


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


def precision_walk(held_out: Cells, confidence: float = CONFIDENCE, aim: float | None = None) -> Walk:
    """Downwards, from where the probabilities themselves expect the best bound, or likeliest reach `aim`.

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
    start, hope = 0, 1.0
    if len(steps) and aim:
        start, hope = _likeliest_to_pass(unseen, aim, confidence)
    elif len(steps):
        start = int(unseen.lower_bound(confidence).argmax())
    likely = seen.supposing((seen.share + expected) / 2)[: start + 1]
    return Walk(scores[steps][start:], seen[start:], likely, confidence, hope)


def _likeliest_to_pass(unseen: Tally, level: float, confidence: float) -> tuple[int, float]:
    """Errors come whole, so the best starts are those with just enough cells to afford one more."""
    errors, needed = least_cells(level, confidence)
    groups = (unseen.cells / unseen.size).cummax(0).values
    starts = torch.searchsorted(groups, needed - _ROUNDING)
    errors, starts = errors[starts < len(groups)], starts[starts < len(groups)]
    if not len(starts):
        return len(groups) - 1, 0.0
    chances = torch.special.gammaincc(errors + 1, (groups * (1 - unseen.share))[starts])  # Poisson's law
    return int(starts[chances.argmax()]), float(chances.max())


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
    return Walk(scores[steps], seen, seen[:1], confidence)


WALKS: dict[str, Callable[[Cells], Walk]] = {"precision": precision_walk, "recall": recall_walk}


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
