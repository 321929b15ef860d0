"""The DataModule: batches of images or of cached features, shared out among the ranks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from labelwise.features.decoding import batch_loader
from labelwise.heads.plan import Plan, Step
from labelwise.model.features import Features, FeatureTable, Rows
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime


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


@dataclass(frozen=True)
class _RestOfEpoch:
    """A sampler that asks where training stands. Lightning alone would begin a resumed epoch anew."""

    plan: Plan
    steps_done: Callable[[], int]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.plan.rest_of_epoch(self.steps_done()))

    def __len__(self) -> int:
        return self.plan.steps_per_epoch


class TrainingData(pl.LightningDataModule):
    """With no distributed sampler, which repeats images and makes the batches depend on the devices."""

    def __init__(self, plan: Plan, runtime: Runtime, train: Examples, val: Examples) -> None:
        super().__init__()
        self.plan, self.runtime, self.train, self.val = plan, runtime, train, val

    def train_dataloader(self) -> DataLoader[Batch]:
        trainer: Any = self.trainer
        steps = _RestOfEpoch(self.plan, lambda: trainer.lightning_module.steps_done)
        return self._loader(replace(self.train, share=(trainer.global_rank, trainer.world_size)), steps)

    def val_dataloader(self) -> DataLoader[Batch]:
        size = self.val.rows_at_once or self.runtime.inference_batch_size
        every = [np.arange(rows.start, rows.stop) for rows in ranks.batches(len(self.val.targets), size)]
        every += [np.arange(0)] * (-len(every) % ranks.count())  # Each rank must take as many steps.
        return self._loader(self.val, [Step(0, rows) for rows in every[ranks.rank() :: ranks.count()]])

    def _loader(self, examples: Examples, steps: Iterable[Step]) -> DataLoader[Batch]:
        workers = 0 if examples.rows_at_once else self.runtime.workers
        return batch_loader(examples, steps, self.runtime, workers, repeated=True)
