"""Outliers made from noise and from in-distribution images, for tuning with no real OOD image.

The five kinds are those that Wang et al. 2021 tune on.
"""

import torch
from torch import Generator, Tensor

_JIGSAW_SIDE = 4


def gaussian_noise(image: Tensor, other: Tensor, generator: Generator) -> Tensor:
    return (torch.randn(image.shape, generator=generator) + 0.5).clamp(0, 1)


def uniform_noise(image: Tensor, other: Tensor, generator: Generator) -> Tensor:
    return torch.rand(image.shape, generator=generator)


def arithmetic_mean(image: Tensor, other: Tensor, generator: Generator) -> Tensor:
    return (image + other) / 2


def geometric_mean(image: Tensor, other: Tensor, generator: Generator) -> Tensor:
    return (image * other).sqrt()


def jigsaw(image: Tensor, other: Tensor, generator: Generator) -> Tensor:
    """The image cut into 16 pieces and shuffled. A margin too narrow to share out stays in place."""
    height, width = (side // _JIGSAW_SIDE for side in image.shape[1:])
    places = [
        (..., slice(row * height, (row + 1) * height), slice(column * width, (column + 1) * width))
        for row in range(_JIGSAW_SIDE)
        for column in range(_JIGSAW_SIDE)
    ]
    shuffled = image.clone()
    for place, source in zip(places, torch.randperm(len(places), generator=generator).tolist(), strict=True):
        shuffled[place] = image[places[source]]
    return shuffled


KINDS = (gaussian_noise, uniform_noise, arithmetic_mean, geometric_mean, jigsaw)


def synthetic_outliers(pixels: Tensor, generator: Generator, first_kind: int = 0) -> Tensor:
    """One outlier for each image of a batch in [0, 1], taking the kinds in turn."""
    pairs = enumerate(zip(pixels, pixels.roll(1, 0), strict=True), first_kind)
    return torch.stack([KINDS[turn % len(KINDS)](*pair, generator) for turn, pair in pairs])
