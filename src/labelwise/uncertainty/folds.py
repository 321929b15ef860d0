"""Seeded splits of rows, for fitting on some images and judging on the others."""

import torch
from torch import Tensor

FOLDS = 5


def shuffled_rows(count: int, seed: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def some_rows(count: int, limit: int, seed: int) -> Tensor:
    """Every row, or a random `limit` of them, in order."""
    return shuffled_rows(count, seed)[:limit].sort().values


def fold_masks(units: Tensor, seed: int, folds: int = FOLDS) -> list[Tensor]:
    """One mask a fold, true on the rows that it holds out. With few groups, the last are empty.

    `units` number the rows' groups, from 0 with no gap. A group stays whole.
    """
    fold = shuffled_rows(len(units.bincount()), seed)[units] % folds
    return [fold == index for index in range(folds)]


def resampled_counts(units: Tensor, resamples: int, random: torch.Generator) -> Tensor:
    """How often each row is drawn, (resamples, N), when whole groups are drawn with replacement."""
    groups = len(units.bincount())
    drawn = torch.randint(groups, (resamples, groups), generator=random)
    return torch.stack([each.bincount(minlength=groups)[units] for each in drawn])


def group_size(units: Tensor) -> float:
    """How many rows the group of a random row has, on average."""
    return float(units.bincount().square().sum() / len(units)) if len(units) else 1.0
