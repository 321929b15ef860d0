"""Features centred and scaled a block at a time, so that a large matrix is never copied."""

from collections.abc import Iterator

import torch
from torch import Tensor

# A block that outgrows the processor's cache costs more to make than to use.
_CELLS_AT_ONCE = 2**19
_CELLS_KEPT = 2**23


class Standardised:
    """A view of features (N, D) with mean 0 and a mean squared norm of at most 1.

    Each feature is divided by the root of the average of its own variance and the mean variance, which
    tames large features without blowing up those that are nearly constant.
    """

    def __init__(self, features: Tensor) -> None:
        self._features = features
        self.width = features.shape[1]
        self._rows_at_once = max(1, _CELLS_AT_ONCE // self.width)
        parts = features.split(self._rows_at_once)
        zeros = features.new_zeros(self.width, dtype=torch.float64)
        mean = sum((part.sum(0, dtype=torch.float64) for part in parts), zeros) / len(features)
        variance = sum(((part - mean).square_().sum(0) for part in parts), zeros) / len(features)
        scale = ((variance + variance.mean()) / 2 * self.width).sqrt().float()
        self.mean, self.scale = mean.float(), torch.where(scale > 1e-30, scale, 1.0)
        self._whole = self[:] if features.numel() <= _CELLS_KEPT else None

    def __getitem__(self, rows: slice | Tensor) -> Tensor:
        return (self._features[rows].float() - self.mean).div_(self.scale)

    def __len__(self) -> int:
        return len(self._features)

    def blocks(self) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, len(self), self._rows_at_once):
            rows = slice(start, start + self._rows_at_once)
            yield rows, self[rows] if self._whole is None else self._whole[rows]
