"""Takes the units out of a caller's features, so that nothing fitted on them depends on a scale or offset."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

_CELLS_AT_ONCE = 2**18
# A feature that lies this many of its ranges from zero would lose digits in float32.
_FAR_FROM_ZERO = 16
# Rounding must not decide which way a symmetric feature points.
_LEAST_SKEW = 1e-3
_FARTHEST_VALUE = 1e6


@dataclass(frozen=True)
class Units:
    """Measures each feature in standard deviations, from the end of its shorter tail.

    That end is where a rectified feature has its zero, so the cosines that familiarity takes keep their
    meaning. Around the mean, they could not tell a far image from a near one.

    Example:
        >>> metres = torch.tensor([[1.0], [1.0], [2.0], [4.0]])
        >>> torch.allclose(Units.fit(metres)(metres), Units.fit(7 - 100 * metres)(7 - 100 * metres))
        True
    """

    offset: Tensor  # (D,), removed before the features are rounded to float32
    origin: Tensor  # (D,)
    factor: Tensor  # (D,); 0 for a constant feature, which has no unit to measure in

    @classmethod
    def fit(cls, features: Tensor) -> Self:
        low, high = features.amin(0).double(), features.amax(0).double()
        offset = torch.where(low.abs() > _FAR_FROM_ZERO * (high - low), low, 0.0)
        low, high = _rounded(low, offset), _rounded(high, offset)
        mean, variance, third_moment = torch.zeros(3, len(offset), dtype=torch.float64)
        for block in _blocks(features):
            mean += _rounded(block, offset).sum(0) / len(features)
        for block in _blocks(features):
            centred = _rounded(block, offset) - mean
            variance += centred.square().sum(0) / len(features)
            third_moment += centred.pow(3).sum(0) / len(features)
        mirrored = third_moment < -_LEAST_SKEW * variance**1.5
        factor = torch.where(high > low, variance.rsqrt(), 0.0)
        return cls(offset, torch.where(mirrored, high, low), torch.where(mirrored, -factor, factor))

    def __call__(self, features: Tensor) -> Tensor:
        measured = torch.empty(features.shape)
        for block, place in zip(_blocks(features), _blocks(measured), strict=True):
            place.copy_((_rounded(block, self.offset) - self.origin) * self.factor)
        return measured.clamp_(-_FARTHEST_VALUE, _FARTHEST_VALUE)


def _rounded(features: Tensor, offset: Tensor) -> Tensor:
    """To float32's digits, so that features give the same model in either precision."""
    return (features - offset).float().double()


def _blocks(features: Tensor) -> tuple[Tensor, ...]:
    return tuple(features.split(max(1, _CELLS_AT_ONCE // features.shape[1])))
