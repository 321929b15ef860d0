"""A head that trains on fixed features, centred and scaled so that one recipe suits any backbone."""

import copy
from typing import Self

import torch
from torch import Tensor, nn

from labelwise.config import HeadSettings
from labelwise.model.features import Features, FeatureTable
from labelwise.model.heads import new_head, read_raw
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.heads import Head
from labelwise.uncertainty.outputs import Outputs
from labelwise.uncertainty.standardised import Standardised

_SAMPLED_IMAGES = 96  # Thousands of patches


class Scaling(nn.Module):
    """It changes nothing until it is fitted. With no `channels`, there are no patches."""

    def __init__(self, features: int, channels: int = 0) -> None:
        super().__init__()
        self.centre, self.scale = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.ones(features))
        if channels:
            self.patch_centre = nn.Buffer(torch.zeros(channels))
            self.patch_scale = nn.Buffer(torch.ones(channels))
        self.channels = channels

    @classmethod
    def fit(cls, table: FeatureTable) -> Self:
        sample = table[some_rows(len(table), _SAMPLED_IMAGES, 0).numpy()].patches
        scaling = cls(table.pooled.shape[1], 0 if sample is None else sample.shape[-1])
        pooled = Standardised(table.pooled)
        scaling.centre, scaling.scale = pooled.mean, pooled.scale
        if sample is not None:
            patches = Standardised(sample.flatten(0, 2))
            scaling.patch_centre, scaling.patch_scale = patches.mean, patches.scale
        return scaling

    def forward(self, features: Features) -> Features:
        pooled = (features.pooled - self.centre) / self.scale
        if features.patches is None:
            return Features(pooled)
        factor = 1 / self.patch_scale
        return Features(pooled, torch.addcmul(-self.patch_centre * factor, features.patches, factor))


class Probe(nn.Module):
    def __init__(self, table: FeatureTable, labels: int, link: str, head: HeadSettings | None = None) -> None:
        super().__init__()
        self.scaling = Scaling.fit(table)
        settings = head or HeadSettings.pooled()
        self.head = new_head(settings, table.pooled.shape[1], labels, link, self.scaling.channels)

    def raw(self, features: Features) -> Tensor:
        raw: Tensor = self.head(*self.scaling(features).given())
        return raw

    def read(self, features: Features) -> Outputs:
        return read_raw(self.raw(features), self.head.link, features.pooled)

    @torch.no_grad()
    def folded(self) -> Head:
        """For a plain head, the same function on the unscaled features."""
        head = copy.deepcopy(self.head)
        head.linear.weight.div_(self.scaling.scale)
        head.linear.bias.sub_(head.linear.weight @ self.scaling.centre)
        return head.cpu()
