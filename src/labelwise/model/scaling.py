"""Centring and scaling a backbone's features, so that one recipe suits any backbone."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from labelwise.model.features import Features
from labelwise.uncertainty.standardised import Standardised

# Directions with less than this share of the mean variance are mostly noise, and are not blown up.
_WHITENING_FLOOR = 0.3


class Scaling(nn.Module):
    """It changes nothing until it is fitted. With no `channels`, there are no patches."""

    centre: Tensor
    scale: Tensor
    patch_centre: Tensor
    patch_scale: Tensor

    def __init__(self, features: int, channels: int = 0) -> None:
        super().__init__()
        self.centre, self.scale = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.ones(features))
        if channels:
            self.patch_centre = nn.Buffer(torch.zeros(channels))
            self.patch_scale = nn.Buffer(torch.ones(channels))
        self.channels = channels

    @classmethod
    def fit(cls, pooled: Tensor, patches: Tensor | None) -> Self:
        scaling = cls(pooled.shape[1], 0 if patches is None else patches.shape[-1])
        standardised = Standardised(pooled)
        scaling.centre, scaling.scale = standardised.mean, standardised.scale
        if patches is not None:
            standardised = Standardised(patches.flatten(0, 2))
            scaling.patch_centre, scaling.patch_scale = standardised.mean, standardised.scale
        return scaling

    def forward(self, features: Features) -> Features:
        pooled = (features.pooled - self.centre) / self.scale
        if features.patches is None:
            return Features(pooled)
        return Features(pooled, self.scaled_patches(features.patches))

    def scaled_patches(self, patches: Tensor) -> Tensor:
        return torch.addcmul(-self.patch_centre / self.patch_scale, patches, 1 / self.patch_scale)


class WhitenedLinear(nn.Module):
    """A layer that trains as if its inputs were whitened, which is far cheaper than whitening them.

    Neighbouring patches share a few strong directions. Left as they are, those take most of the ridge's room.
    """

    def __init__(self, sample: Tensor, outputs: int) -> None:
        super().__init__()
        variances, axes = torch.linalg.eigh((sample.T @ sample / len(sample)).double())
        precisions = 1 / (variances + _WHITENING_FLOOR * variances.mean()).clamp(min=1e-12)
        # Symmetric, so that it does not depend on the axes' signs. The mean squared norm stays at 1.
        factors = (precisions / (variances * precisions).sum().clamp(min=1)).sqrt()
        self.whitening = nn.Buffer((axes * factors @ axes.T).float())
        self.weight = nn.Parameter(torch.zeros(outputs, sample.shape[1]))

    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.plain_weight())

    def plain_weight(self) -> Tensor:
        return self.weight @ self.whitening
