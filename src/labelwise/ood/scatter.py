"""The sum of xxᵀ over many feature vectors, which is most of the work of fitting a covariance."""

from collections.abc import Iterable

import torch
from torch import Tensor

_COLUMNS_AT_ONCE = 256


def scatter_of(blocks: Iterable[Tensor], width: int) -> Tensor:
    """From blocks of rows, each (N, width), to (width, width) in float64.

    Torch has no symmetric product, so the lower triangle is multiplied out in strips, and mirrored.
    """
    lower = torch.zeros(width, width, dtype=torch.float64)
    for rows in blocks:
        for start in range(0, width, _COLUMNS_AT_ONCE):
            strip = slice(start, start + _COLUMNS_AT_ONCE)
            lower[start:, strip] += rows[:, start:].T @ rows[:, strip]
    return lower.tril_().add_(lower.tril(-1).T)
