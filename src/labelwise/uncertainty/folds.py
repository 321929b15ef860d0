"""Seeded splits of rows, for fitting on some images and judging on the others."""

from collections.abc import Callable

import torch
from torch import Tensor

from labelwise.uncertainty.outputs import Columns

FOLDS = 5


def shuffled_rows(count: int, seed: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def some_rows(count: int, limit: int, seed: int) -> Tensor:
    """Every row, or a random `limit` of them, in order."""
    return shuffled_rows(count, seed)[:limit].sort().values


def fold_numbers(units: Tensor, seed: int, folds: int = FOLDS) -> Tensor:
    """Each row's fold. `units` number the rows' groups, from 0 with no gap, and a group stays whole."""
    return shuffled_rows(len(units.bincount()), seed)[units] % folds


def cross_fitted(
    folds: Tensor, judged: Callable[[Tensor], Columns], empty: Callable[..., Tensor] = torch.empty
) -> Columns:
    """Each row's columns, from a fit that left its fold out.

    `judged` takes the mask of one fold, fits on the other rows, and gives the columns of the masked ones.
    """
    columns: Columns = {}
    for fold in folds.unique().tolist() or [0]:  # With no rows, the columns are empty.
        for name, value in judged(held_out := folds == fold).items():
            if name not in columns:
                columns[name] = empty((len(folds), *value.shape[1:]), dtype=value.dtype)
            columns[name][held_out] = value
    return columns


def resampled_rows(units: Tensor, random: torch.Generator) -> Tensor:
    """The rows of as many groups as there are, drawn with replacement."""
    groups = len(units.bincount())
    times = torch.randint(groups, (groups,), generator=random).bincount(minlength=groups)
    return torch.arange(len(units)).repeat_interleave(times[units])


def group_size(units: Tensor) -> float:
    """How many rows the group of a random row has, on average."""
    return float(units.bincount().square().sum() / len(units)) if len(units) else 1.0
