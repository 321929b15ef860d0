"""Which images each training step takes, and at what rate.

Both follow from the step's number. So a run resumes exactly at any step, and takes the same steps on
any number of devices.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelwise.config import Recipe
from labelwise.model.features import Rows


def derived_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


class Step(NamedTuple):
    number: int
    rows: Rows  # The global batch


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    images: int
    seed: int
    ranks: int = 1
    fraction: float = 1.0  # What share of the data set the images are

    @property
    def images_per_epoch(self) -> int:
        """More than `images` where they are repeated."""
        whole = round(self.images / self.fraction) if self.recipe.equal_steps else self.images
        return max(whole, self.recipe.shortest_epoch)

    @property
    def steps_per_epoch(self) -> int:
        # Batch norm cannot train on one image, so a shorter remainder joins the batch before it.
        full, remainder = divmod(self.images_per_epoch, self.recipe.batch_size)
        return max(1, full + (remainder >= max(2 * self.ranks, self.recipe.batch_size // 2)))

    def rest_of_epoch(self, first: int) -> list[Step]:
        epoch, done = divmod(first, self.steps_per_epoch)
        random = np.random.default_rng([self.seed, epoch])
        passes = math.ceil(self.images_per_epoch / self.images)
        order = np.concatenate([random.permutation(self.images) for _ in range(passes)])
        cuts = np.arange(1, self.steps_per_epoch) * self.recipe.batch_size
        return [
            Step(*step) for step in enumerate(np.split(order[: self.images_per_epoch], cuts)[done:], first)
        ]


def rate_factor(recipe: Recipe, per_epoch: int, total: int, step: int) -> float:
    """What the recipe's rates are multiplied by. All three counts are of the optimiser's steps."""
    phase = {"constant": 0.0, "cosine": step / total, "periodic": step // per_epoch / recipe.period}
    warmed = min(1.0, (step + 1) / max(1.0, recipe.warmup * total))
    return warmed * (1 + math.cos(math.pi * phase[recipe.schedule])) / 2
