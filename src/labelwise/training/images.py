"""A split's images as the network takes them: augmented to train, and cropped to validate."""

import math

import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode, v2

from labelwise.config import Recipe
from labelwise.data.images import DEFAULT_DECODING, Decoding, open_image
from labelwise.data.manifest import Manifest
from labelwise.features.decoding import PackedPaths
from labelwise.heads.plan import derived_seed
from labelwise.model.features import Rows
from labelwise.model.preprocessing import Preprocessing, stack_pixels, to_pixels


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
    def __init__(
        self, manifest: Manifest, recipe: Recipe, seed: int, decoding: Decoding = DEFAULT_DECODING
    ) -> None:
        self.decoding = decoding
        self.paths, self.augment, self.seed = PackedPaths(manifest), augmentation(recipe), seed
        self.least_side = math.ceil(int(recipe.size) / math.sqrt(max(recipe.augment.crop_area, 0.05)))

    def __call__(self, step: int, rows: Rows) -> Tensor:
        with torch.random.fork_rng(devices=[]):
            return stack_pixels([self._augmented(step, row) for row in rows.tolist()])

    def _augmented(self, step: int, row: int) -> Tensor:
        # Seeded by image, so that neither workers nor ranks change what is drawn.
        torch.default_generator.manual_seed(derived_seed(self.seed, step, row))
        return to_pixels(self.augment(open_image(self.paths[row], self.least_side, self.decoding)))


class CentreCrops:
    def __init__(self, manifest: Manifest, preprocessing: Preprocessing) -> None:
        self.paths, self.preprocessing = PackedPaths(manifest), preprocessing

    def __call__(self, step: int, rows: Rows) -> Tensor:
        pixels = stack_pixels([self.preprocessing.pixels(self.paths[row]) for row in rows.tolist()])
        return self.preprocessing.crops(pixels)[0]
