"""What each training step does: its images, its rate and its seed.

All of it follows from the step's number. So a run resumes exactly at any step, and takes the same
steps on any number of devices.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelwise.training.recipe import Recipe


def derived_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


@dataclass(frozen=True)
class Step:
    number: int
    rows: NDArray[np.int64]  # The global batch


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    images: int
    images_per_epoch: int  # More than `images` where a subset takes as many steps as the whole
    seed: int
    ranks: int = 1

    @property
    def steps_per_epoch(self) -> int:
        # Batch norm cannot train on one image, so a shorter remainder joins the batch before it.
        full, remainder = divmod(self.images_per_epoch, self.recipe.batch_size)
        return max(1, full + (remainder >= max(2 * self.ranks, self.recipe.batch_size // 2)))

    @property
    def total_steps(self) -> int:
        return self.steps_per_epoch * self.recipe.epochs

    def steps(self, first: int = 0) -> Iterator[Step]:
        for epoch in range(first // self.steps_per_epoch, self.recipe.epochs):
            random = np.random.default_rng([self.seed, epoch])
            passes = math.ceil(self.images_per_epoch / self.images)
            order = np.concatenate([random.permutation(self.images) for _ in range(passes)])
            cuts = np.arange(1, self.steps_per_epoch) * self.recipe.batch_size
            batches = np.split(order[: self.images_per_epoch], cuts)
            for number, rows in enumerate(batches, epoch * self.steps_per_epoch):
                if number >= first:
                    yield Step(number, rows)

    def rate_factor(self, step: int) -> float:
        """What the recipe's rates are multiplied by."""
        phase = {
            "constant": 0.0,
            "cosine": step / self.total_steps,
            "periodic": step // self.steps_per_epoch / self.recipe.period,
        }[self.recipe.schedule]
        warmed = min(1.0, (step + 1) / max(1.0, self.recipe.warmup * self.total_steps))
        return warmed * (1 + math.cos(math.pi * phase)) / 2
