"""The DataModule: a plan's steps as batches of augmented images, or of cached features."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import InterpolationMode, v2

from labelwise.data.images import open_image
from labelwise.data.manifest import Manifest
from labelwise.inference.decoding import PackedPaths, batch_loader
from labelwise.model.preprocessing import stack_pixels, to_pixels
from labelwise.runtime.devices import Runtime
from labelwise.training.plan import Plan, Step, derived_seed
from labelwise.training.recipe import Recipe

Inputs = Callable[[int, NDArray[np.int64]], Tensor]  # (step, rows) → what the network takes


class Batch(NamedTuple):
    inputs: Tensor  # This rank's share
    targets: Tensor
    global_targets: Tensor


def augmentation(recipe: Recipe) -> v2.Transform:
    settings, size = recipe.augment, (recipe.size, recipe.size)
    crop = v2.RandomResizedCrop(size, (settings.crop_area, 1)) if settings.crop_area < 1 else v2.Resize(size)
    optional = [
        (settings.brightness, v2.ColorJitter(brightness=settings.brightness)),
        (settings.greyscale, v2.RandomGrayscale(settings.greyscale)),
        (settings.flip, v2.RandomHorizontalFlip(settings.flip)),
        (settings.rotation, v2.RandomRotation(settings.rotation)),
        (settings.trivial, v2.TrivialAugmentWide(interpolation=InterpolationMode.BILINEAR)),
    ]
    return v2.Compose([crop, *(transform for wanted, transform in optional if wanted)])


class AugmentedImages:
    def __init__(self, manifest: Manifest, recipe: Recipe, seed: int) -> None:
        self.paths, self.augment, self.seed = PackedPaths(manifest), augmentation(recipe), seed
        self.least_side = math.ceil(recipe.size / math.sqrt(max(recipe.augment.crop_area, 0.05)))

    def __call__(self, step: int, rows: NDArray[np.int64]) -> Tensor:
        with torch.random.fork_rng(devices=[]):
            return stack_pixels([self._augmented(step, row) for row in rows.tolist()])

    def _augmented(self, step: int, row: int) -> Tensor:
        # Seeded by image, so that neither workers nor ranks change what is drawn.
        torch.default_generator.manual_seed(derived_seed(self.seed, step, row))
        return to_pixels(self.augment(open_image(self.paths[row], self.least_side)))


class _Batches(Dataset[Batch]):
    def __init__(self, inputs: Inputs, targets: Tensor, share: slice) -> None:
        self.inputs, self.targets, self.share = inputs, targets, share

    def __getitem__(self, step: Step) -> Batch:
        targets = self.targets[step.rows]
        return Batch(self.inputs(step.number, step.rows[self.share]), targets[self.share].clone(), targets)


class _RemainingSteps:
    def __init__(self, plan: Plan, first: int) -> None:
        self.plan, self.first = plan, first

    def __iter__(self) -> Any:
        return self.plan.steps(self.first)

    def __len__(self) -> int:
        return self.plan.total_steps - self.first


class TrainingData(pl.LightningDataModule):
    """One stream of all the remaining steps, so that workers never pause between epochs."""

    def __init__(
        self, inputs: Inputs, targets: Tensor, plan: Plan, first_step: int, runtime: Runtime
    ) -> None:
        super().__init__()
        self.inputs, self.targets, self.runtime = inputs, targets, runtime
        self.steps = _RemainingSteps(plan, first_step)

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer is not None
        share = slice(self.trainer.global_rank, None, self.trainer.world_size)
        workers = self.runtime.workers if isinstance(self.inputs, AugmentedImages) else 0
        return batch_loader(_Batches(self.inputs, self.targets, share), self.steps, self.runtime, workers)
