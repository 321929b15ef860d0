"""Where a score stands among those of held-out in-distribution images."""

from typing import Self

import torch
from torch import Tensor, nn

STORED_SCORES = 2048
_TAIL_GAPS = 20


class Percentile(nn.Module):
    """The chance that a new in-distribution image scores lower.

    A new image falls below the i-th lowest of n held-out scores with chance i / (n + 1), whatever their
    distribution. Between them the chance is interpolated. Below the lowest it follows an exponential
    tail, widened for the few scores that its scale rests on, so that it never reaches zero.
    """

    def __init__(self, scores: Tensor, levels: Tensor, tail: Tensor) -> None:
        super().__init__()
        self.scores, self.levels = nn.Buffer(scores), nn.Buffer(levels)  # Both rising
        # How many gaps between the lowest scores were measured, and their weighted sum.
        self.tail = nn.Buffer(tail)

    @classmethod
    def fit(cls, held_out: Tensor) -> Self:
        scores, count = held_out.sort().values, len(held_out)
        if not count:
            return cls(torch.zeros(1), torch.full((1,), 0.5), torch.tensor([0.0, 1.0]))
        # Under an exponential tail, these weighted gaps are distributed as a new lowest score's gap is.
        gaps = scores[: min(_TAIL_GAPS, count // 2) + 1].diff()
        spread = (gaps * torch.arange(2, len(gaps) + 2)).sum().item()
        tail = torch.tensor([len(gaps), spread] if spread > 0 else [0.0, 1.0])
        ranks = torch.linspace(0, count - 1, min(count, STORED_SCORES), dtype=torch.float64).round().long()
        return cls(scores[ranks], (ranks + 1) / (count + 1), tail)

    def forward(self, score: Tensor) -> Tensor:
        passed = self._passed(score)
        below, above = (passed - 1).clamp(min=0), passed.clamp(max=len(self.scores) - 1)
        gap = self.scores[above] - self.scores[below]
        along = (score - self.scores[below]) / torch.where(gap > 0, gap, 1.0)
        level = self.levels[below] + along * (self.levels[above] - self.levels[below])
        shortfall = (self.scores[0] - score).clamp(min=0)
        return level * (1 + shortfall / self.tail[1]).pow(-self.tail[0])

    def _passed(self, score: Tensor) -> Tensor:
        """How many stored scores each one reaches, so that a tie counts in the image's favour."""
        if torch.compiler.is_exporting():  # ONNX cannot search
            return (score[:, None] >= self.scores).sum(1)
        return torch.searchsorted(self.scores, score.contiguous(), right=True)
