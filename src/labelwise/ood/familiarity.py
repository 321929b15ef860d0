"""Familiarity, the default OOD score. Higher in distribution."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from labelwise.ood.detector import in_chunks
from labelwise.ood.percentile import Percentile
from labelwise.uncertainty.folds import fold_masks, some_rows
from labelwise.uncertainty.heads import log_softplus
from labelwise.uncertainty.outputs import Outputs

STORED_IMAGES = 4096
NEIGHBOURS = 10


class Familiarity(nn.Module):
    stored: Tensor
    centre: Tensor
    weight: Tensor

    def __init__(self, stored: Tensor, centre: Tensor, weight: Tensor, percentile: Percentile) -> None:
        super().__init__()
        self.register_buffer("stored", stored)
        self.register_buffer("centre", centre)
        self.register_buffer("weight", weight)
        self.percentile = percentile

    @classmethod
    def fit(cls, train: Outputs, val: Outputs, seed: int) -> tuple[Self, Tensor, Tensor]:
        """The fitted score, and the validation images' cross-fitted percentiles and raw scores."""
        stored = normalize(train.features[some_rows(len(train), STORED_IMAGES, seed)])
        parts = in_chunks(lambda outputs: _parts(outputs, stored), val)
        scores, percentiles = torch.empty(len(val)), torch.empty(len(val))
        folds = fold_masks(len(val), seed)
        for held_out in folds:
            centre, weight = _standardisation(parts[~held_out])
            scores[held_out] = (parts[held_out] - centre) @ weight
        for held_out in folds:
            percentiles[held_out] = Percentile.fit(scores[~held_out])(scores[held_out])
        return cls(stored, *_standardisation(parts), Percentile.fit(scores)), percentiles, scores

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        percentile = Percentile(*(state[f"percentile.{name}"] for name in ("scores", "levels", "tail")))
        return cls(state["stored"], state["centre"], state["weight"], percentile)

    def forward(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        """The percentile, as a fraction, and the raw score."""
        score = ((_parts(outputs, self.stored) - self.centre) * self.weight).sum(1)
        return self.percentile(score), score


def _parts(outputs: Outputs, stored: Tensor) -> Tensor:
    similarity = normalize(outputs.features) @ stored.T
    nearness = similarity.topk(min(NEIGHBOURS, len(stored))).values.mean(1)
    return torch.stack([log_softplus(outputs.logits).logsumexp(1), nearness], 1)


def _standardisation(parts: Tensor) -> tuple[Tensor, Tensor]:
    if len(parts) < 2:
        return torch.zeros(parts.shape[1]), torch.ones(parts.shape[1])
    deviation = parts.std(0)
    return parts.mean(0), torch.where(deviation > 1e-6, 1 / deviation, 1.0)
