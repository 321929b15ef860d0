"""Centring and scaling a backbone's features, so that one recipe suits any backbone."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from labelwise.model.features import Features
from labelwise.uncertainty.standardised import Standardised

_SHORTEST_PATCH = 1e-6


class Scaling(nn.Module):
    """It changes nothing until it is fitted. With no `channels`, there are no patches."""

    centre: Tensor
    scale: Tensor
    patch_centre: Tensor
    patch_scale: Tensor
    length_power: Tensor  # Each patch is divided by this power of its length: 0, and 1 once it is fitted

    def __init__(self, features: int, channels: int = 0) -> None:
        super().__init__()
        self.centre, self.scale = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.ones(features))
        if channels:
            self.patch_centre = nn.Buffer(torch.zeros(channels))
            self.patch_scale = nn.Buffer(torch.ones(channels))
            self.length_power = nn.Buffer(torch.zeros(()))
            self.register_load_state_dict_pre_hook(_keep_lengths_unless_told)  # type: ignore[no-untyped-call]
        self.channels = channels

    @classmethod
    def fit(cls, pooled: Tensor, patches: Tensor | None) -> Self:
        scaling = cls(pooled.shape[1], 0 if patches is None else patches.shape[-1])
        standardised = Standardised(pooled)
        scaling.centre, scaling.scale = standardised.mean, standardised.scale
        if patches is not None:
            standardised = Standardised(patches.flatten(0, 2))
            scaling.patch_centre, scaling.patch_scale = standardised.mean, standardised.scale
            scaling.length_power.fill_(1)
        return scaling

    def forward(self, features: Features) -> Features:
        pooled = (features.pooled - self.centre) / self.scale
        if features.patches is None:
            return Features(pooled)
        return Features(pooled, self.scaled_patches(features.patches))

    def scaled_patches(self, patches: Tensor) -> Tensor:
        """At one length, or an odd patch would win the soft maximum for labels that it hardly resembles."""
        scaled = torch.addcmul(-self.patch_centre / self.patch_scale, patches, 1 / self.patch_scale)
        lengths: Tensor = scaled.norm(dim=-1, keepdim=True).clamp(min=_SHORTEST_PATCH)
        return scaled / lengths.pow(self.length_power)


def _keep_lengths_unless_told(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    state.setdefault(f"{prefix}length_power", torch.zeros(()))


class WhitenedLinear(nn.Module):
    """A layer that trains as if its inputs were whitened, which is far cheaper than whitening them.

    Neighbouring patches share a few strong directions. Left as they are, those take most of the ridge's room.
    """

    def __init__(self, sample: Tensor, outputs: int) -> None:
        super().__init__()
        variances, axes = torch.linalg.eigh((sample.T @ sample / len(sample)).double())
        # Directions with less than the mean variance are mostly noise, and are not blown up.
        precisions = 1 / (variances + variances.mean()).clamp(min=1e-12)
        # Symmetric, so that it does not depend on the axes' signs. The mean squared norm stays at 1.
        factors = (precisions / (variances * precisions).sum().clamp(min=1)).sqrt()
        self.whitening = nn.Buffer((axes * factors @ axes.T).float())
        self.weight = nn.Parameter(torch.zeros(outputs, sample.shape[1]))

    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.plain_weight())

    def plain_weight(self) -> Tensor:
        return self.weight @ self.whitening
