"""Seeded splits of rows, for fitting on some images and judging on the others."""

import torch
from torch import Tensor

FOLDS = 5


def shuffled_rows(count: int, seed: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def some_rows(count: int, limit: int, seed: int) -> Tensor:
    """Every row, or a random `limit` of them, in order."""
    return shuffled_rows(count, seed)[:limit].sort().values


def fold_masks(count: int, seed: int, folds: int = FOLDS) -> list[Tensor]:
    """One mask a fold, true on the rows that it holds out. With few rows, the last are empty."""
    fold = shuffled_rows(count, seed) % folds
    return [fold == index for index in range(folds)]
