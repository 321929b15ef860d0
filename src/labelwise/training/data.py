"""The DataModule: batches of images or of cached features, shared out among the ranks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytorch_lightning as pl
from torch.utils.data import DataLoader

from labelwise.features.decoding import batch_loader
from labelwise.heads.plan import Plan, Step
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.training.examples import Batch, Examples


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
