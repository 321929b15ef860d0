"""A promise for each label: which labels earn their own, and how far the others are from it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from labelwise.uncertainty.bounds import least_cells
from labelwise.uncertainty.decisions import CONFIDENCE, Cells, Walk, precision_walk, recall_walk

# A label that would need more examples than both of these is held back by the model, and not by them.
_WITHIN_REACH, _TIMES_WITHIN_REACH = 200, 2
_RISK = 1 - CONFIDENCE
_LITTLE_HOPE, _LITTLE_WEIGHT = 0.1, 0.2


@dataclass(frozen=True)
class Lack:
    """The further examples that a label needs. An example is a group of images in which it is present."""

    examples: int
    is_least: bool = False  # It is what a flawless model would need, since this one cannot be judged yet.


@dataclass(frozen=True)
class LabelWalks:
    own: dict[int, Walk]  # By column, of the labels that have earned the promise
    lacks: dict[int, Lack]  # Of those that more examples may earn it

    @classmethod
    def of_precision(cls, held_out: Cells, level: float) -> Self:
        """Of many labels that are tried, some pass by luck.

        So the risk shrinks with the share that passes (Benjamini and Yekutieli 2005), which keeps nine in
        ten of the promises that are made true. A label with little hope gets less (Genovese et al. 2006).
        """

        def walk(label: int, risk: float) -> Walk:
            return precision_walk(held_out.of_labels([label]), 1 - min(risk, _RISK), aim=level)

        examples, least = _examples(held_out)[0].tolist(), least_cells(level, CONFIDENCE)[1][0]
        hopes = {label: walk(label, _RISK).hope for label, has in enumerate(examples) if has >= least}
        weights = {label: 1 if hope >= _LITTLE_HOPE else _LITTLE_WEIGHT for label, hope in hopes.items()}
        total, passed = sum(weights.values()), list(weights)
        while True:
            own = {label: walk(label, _RISK * weights[label] * len(passed) / total) for label in passed}
            if len(passed := [label for label in own if own[label].best >= level]) == len(own):
                break

        risk = _RISK * (len(own) + 1) / max(total, len(own) + 1)  # Were one more to pass
        flawless, lacks = int(least_cells(level, 1 - risk)[1][0]), {}
        for label, has in enumerate(examples):
            if label in own:
                continue
            growth = walk(label, risk).growth(level) if has else None
            if growth and has * growth <= max(_WITHIN_REACH, _TIMES_WITHIN_REACH * has):
                lacks[label] = Lack(max(math.ceil(has * growth), flawless, has + 1) - has)
            elif has < least:
                lacks[label] = Lack(flawless - has, is_least=True)
        return cls(own, lacks)

    @classmethod
    def of_recall(cls, held_out: Cells, level: float) -> Self:
        """A label is rare, and has no walk of its own, until its examples can bear one miss.

        Before that, its threshold would lie below the very worst of them, and most images would be asked.
        The rare labels are those with `lacks`. One that fills as many usual groups is not among them.
        """
        worth, needed = _examples(held_out)[1], int(least_cells(level, CONFIDENCE)[1][1])
        usual_size = len(held_out.units) / max(len(held_out.units.unique()), 1)
        is_rare = (worth < needed) & ((held_out.targets == 1).sum(0) <= (needed - 1) * usual_size)
        common, rare = (mask.nonzero()[:, 0].tolist() for mask in (~is_rare, is_rare))
        walks = {
            label: replace(recall_walk(held_out.of_labels([label])), part_steps=True) for label in common
        }
        own = {label: walk for label, walk in walks.items() if walk.best >= level}
        return cls(own, {label: Lack(math.ceil(needed - worth[label])) for label in rare})


def _examples(held_out: Cells) -> tuple[Tensor, Tensor]:
    """For each label, the groups that have it, and how many of equal size they are worth (Kish 1965)."""
    rows, columns = (held_out.targets == 1).nonzero().T
    labels = held_out.targets.shape[1]
    pairs, cells = (held_out.units[rows] * labels + columns).unique(return_counts=True)
    groups, sums, squares = (
        torch.zeros(labels, dtype=torch.long).index_add(0, pairs % labels, cells**power) for power in range(3)
    )
    return groups, sums.double().square() / squares.clamp(min=1)
