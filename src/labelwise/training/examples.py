"""A step's batch. It stands apart from Lightning, which a spawned worker would take seconds to import."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.utils.data import Dataset

from labelwise.heads.plan import Step
from labelwise.model.features import Features, FeatureTable, Rows


class Batch(NamedTuple):
    inputs: Any  # Pixels or `Features`: this rank's share
    targets: Tensor
    global_targets: Tensor


@dataclass(frozen=True)
class Examples(Dataset[Batch]):
    inputs: Callable[[int, Rows], Tensor | Features]  # From a step's number and its rows
    targets: Tensor
    rows_at_once: int | None = None  # To validate on. None for images, where the device decides
    share: tuple[int, int] = (0, 1)  # Of each step's rows: the first, and the stride

    @classmethod
    def of_features(cls, table: FeatureTable, targets: Tensor) -> Self:
        return cls(lambda _, rows: table[rows], targets, table.rows_at_once)

    def __getitem__(self, step: Step) -> Batch:
        own = step.rows[self.share[0] :: self.share[1]]
        inputs = self.inputs(step.number, own) if len(own) else torch.empty(0)
        return Batch(inputs, self.targets[own], self.targets[step.rows])
