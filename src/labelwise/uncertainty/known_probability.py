"""Generated features whose true label probabilities are known, to test what an estimator claims."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

COMMON_SHARES = (0.1, 0.4)
RARE_SHARES = (0.005, 0.02)
REGIONS = 8

_LOGIT_DEVIATION = 2.0
_REGION_SPREAD = 0.5
_REFERENCE_IMAGES = 10_000
_GRID, _CHANNELS, _SHARPNESS = 4, 32, 4.0


@dataclass(frozen=True)
class Sample:
    features: Tensor  # (N, D)
    probability: Tensor  # (N, K), the truth
    targets: Tensor  # (N, K), drawn from it
    region: Tensor  # (N,)
    patches: Tensor | None = None  # (N, h, w, C)


class World:
    """Features in eight clusters, and a logistic model for each label: half common, half rare.

    The variance along the j-th principal axis falls as `j ** -decay`, and the axes are rotated at
    random. Every label's true logit has a deviation of 2. With `patches`, half its variance is local: the
    soft maximum of a linear score over a grid of further features.
    """

    def __init__(
        self, features: int = 32, labels: int = 20, decay: float = 0.0, seed: int = 0, patches: bool = False
    ) -> None:
        self._random = torch.Generator().manual_seed(seed)
        deviations = torch.arange(1.0, features + 1) ** (-decay / 2)
        self._mixing = deviations[:, None] * torch.linalg.qr(self._normal(features, features)).Q
        self._centres = _REGION_SPREAD * self._normal(REGIONS, features)

        rare = labels // 2
        self.is_rare = torch.arange(labels) >= labels - rare
        shares = torch.cat([_log_spaced(*COMMON_SHARES, labels - rare), _log_spaced(*RARE_SHARES, rare)])
        reference, _ = self._features(_REFERENCE_IMAGES)
        weight = self._normal(features, labels)
        self._weight = _LOGIT_DEVIATION * weight / (reference @ weight).std(0)
        self._patch_weight: Tensor | None = None
        if patches:
            self._weight /= math.sqrt(2)
            # The greatest of 16 normal scores has a deviation of 0.54.
            self._patch_weight = normalize(self._normal(_CHANNELS, labels), dim=0) * math.sqrt(2) / 0.54
        self._bias = _bias_for(shares, self._logits(reference)[0])

    def sample(self, images: int, flipped: float = 0.0) -> Sample:
        """Fresh images. Each label is inverted with probability `flipped`, which the truth includes."""
        features, region = self._features(images)
        logits, patches = self._logits(features)
        probability = flipped + (1 - 2 * flipped) * (logits + self._bias).sigmoid()
        targets = torch.bernoulli(probability, generator=self._random).to(torch.int8)
        return Sample(features, probability, targets, region, patches)

    def _logits(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        """Without the bias, and the patches that were drawn for them."""
        if self._patch_weight is None:
            return features @ self._weight, None
        patches = self._normal(len(features), _GRID, _GRID, _CHANNELS)
        local = (_SHARPNESS * patches @ self._patch_weight).logsumexp((1, 2)) / _SHARPNESS
        return features @ self._weight + local, patches

    def _features(self, images: int) -> tuple[Tensor, Tensor]:
        region = torch.randint(REGIONS, (images,), generator=self._random)
        return (self._centres[region] + self._normal(images, len(self._mixing))) @ self._mixing, region

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._random)


def _log_spaced(low: float, high: float, count: int) -> Tensor:
    return torch.linspace(math.log(low), math.log(high), count).exp()


def _bias_for(shares: Tensor, logits: Tensor) -> Tensor:
    """By bisection, the bias that gives each label its share of the images."""
    bias = torch.zeros_like(shares)
    for halvings in range(20):
        bias -= 16 / 2**halvings * ((logits + bias).sigmoid().mean(0) - shares).sign()
    return bias


# The benchmark's worlds: few features of equal variance, and many with a spectrum like a backbone's.
WORLDS: dict[str, dict[str, Any]] = {
    "narrow": {"features": 32, "decay": 0.0},
    "wide": {"features": 512, "decay": 1.0},
}
