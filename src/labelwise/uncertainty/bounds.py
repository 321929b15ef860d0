"""A lower bound for a share of cells, where the cells of one group may all be wrong together.

The groups get random weights from a flat Dirichlet distribution, and so does one more group that is wrong
throughout, since a sample may have missed such groups (Gaffke 2005). The bound is a quantile of the weighted
share, from the Beta with its mean and variance. With one cell a group, it is Clopper and Pearson's.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import torch
from torch import Tensor

from labelwise.uncertainty.beta import Beta

_LEAST_SHARE = 1e-9  # A Beta's evidence must be positive


@dataclass(frozen=True)
class Tally:
    """Any number of shares, as float64 tensors of one shape."""

    share: Tensor  # Of the cells that are right
    cells: Tensor
    size: Tensor  # The cells in the group of a random cell, on average
    spread: Tensor  # Σ (a group's errors − what its cells would have at the common rate)² / cells

    @classmethod
    def of_sums(
        cls, cells: Tensor, errors: Tensor, cells_squared: Tensor, errors_squared: Tensor, products: Tensor
    ) -> Self:
        """Each argument is a sum over the groups. The products are of a group's cells and its errors."""
        rate = errors / cells
        scatter = (errors_squared - 2 * rate * products + rate.square() * cells_squared).clamp(min=0)
        return cls(1 - rate, cells.expand_as(rate), (cells_squared / cells).expand_as(rate), scatter / cells)

    @classmethod
    def of_groups(cls, cells: Tensor, errors: Tensor) -> Self:
        """From each group's counts, along the first axis."""
        cells, errors = cells.double(), errors.double()
        return cls.of_sums(*(each.sum(0) for each in (cells, errors, cells**2, errors**2, cells * errors)))

    def supposing(self, share: Tensor) -> Self:
        """The same cells with another share, whose errors vary at least as independent ones would."""
        return replace(self, share=share, spread=self.spread.maximum(share * (1 - share)))

    def lower_bound(self, confidence: float) -> Tensor:
        share, total = self.share.clamp(min=_LEAST_SHARE), self.cells + self.size
        mean = share * self.cells / total
        scatter = self.cells * (self.spread + self.size * (share - mean).square())
        worth = mean * (1 - mean) * total.square() / (scatter + (self.size * mean).square())
        return Beta(mean * worth, (1 - mean) * worth).interval(2 * confidence - 1)[0]

    def __getitem__(self, index: Any) -> Self:
        return type(self)(**{name: value[index] for name, value in vars(self).items()})


@lru_cache(maxsize=256)
def least_cells(level: float, confidence: float) -> tuple[Tensor, Tensor]:
    """Counts of errors, from 0 up in ever larger steps, and the fewest independent cells that bear each.

    Examples:
        >>> least_cells(0.9, 0.9)[1][:3].tolist()
        [22.0, 38.0, 52.0]
    """
    errors = torch.logspace(0, 5, 80, dtype=torch.float64).floor().unique() - 1
    too_few, enough = errors, (100 * (errors + 1) / (1 - level)).ceil()
    while (enough - too_few > 1).any():
        cells = ((too_few + enough) / 2).ceil()
        passes = Beta(cells - errors, errors + 1).interval(2 * confidence - 1)[0] >= level
        too_few, enough = torch.where(passes, too_few, cells), torch.where(passes, cells, enough)
    return errors, enough
