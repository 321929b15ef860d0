"""Outliers made from noise and from in-distribution images, for tuning with no real OOD image.

The five kinds are those that Wang et al. 2021 tune on.
"""

import torch
from torch import Generator, Tensor

KINDS = ("gaussian noise", "uniform noise", "arithmetic mean", "geometric mean", "jigsaw")
_JIGSAW_SIDE = 4


def synthetic_outliers(pixels: Tensor, generator: Generator, first_kind: int = 0) -> Tensor:
    """One outlier for each image of a batch in [0, 1], taking the kinds in turn."""
    pairs = enumerate(zip(pixels, pixels.roll(1, 0), strict=True), first_kind)
    return torch.stack([_outlier(KINDS[turn % len(KINDS)], *pair, generator) for turn, pair in pairs])


def _outlier(kind: str, image: Tensor, other: Tensor, generator: Generator) -> Tensor:
    if kind == "gaussian noise":
        return (torch.randn(image.shape, generator=generator) + 0.5).clamp(0, 1)
    if kind == "uniform noise":
        return torch.rand(image.shape, generator=generator)
    if kind == "arithmetic mean":
        return (image + other) / 2
    if kind == "geometric mean":
        return (image * other).sqrt()
    return _jigsaw(image, generator)


def _jigsaw(image: Tensor, generator: Generator) -> Tensor:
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
