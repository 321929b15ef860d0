"""Familiarity, the default OOD score. Higher in distribution. Its basis is one of three:

    neighbours               the similarity to the nearest training images
    energy and neighbours    that plus log JointEnergy, which is low when the model sees none of its labels
    mahalanobis              minus the log of the distance to the nearest label's mean

Each part is standardised on held-out images, and no OOD image is ever used.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from labelwise.config import FamiliarityBasis
from labelwise.ood.detector import NotApplicableError, in_chunks
from labelwise.ood.gaussians import LabelGaussians
from labelwise.ood.percentile import Percentile
from labelwise.uncertainty.folds import cross_fitted, fold_numbers, shuffled_rows
from labelwise.uncertainty.heads import log_softplus
from labelwise.uncertainty.outputs import ROWS_AT_ONCE, Columns, Outputs
from labelwise.uncertainty.scaler import Scaler

STORED_IMAGES = 4096
NEIGHBOURS = 3

# At most this many training images are averaged into the stored ones.
_SUMMARISED_IMAGES = 8 * STORED_IMAGES
_LEAST_DEVIATION = 1e-6


class Familiarity(nn.Module):
    def __init__(
        self,
        scale: Tensor,
        stored: Tensor,
        centre: Tensor,
        deviation: Tensor,
        percentile: Percentile,
        gaussians: LabelGaussians | None = None,
    ) -> None:
        super().__init__()
        self.scale = nn.Buffer(scale)  # (D,), by which the features are divided
        self.stored = nn.Buffer(stored)  # (at most STORED_IMAGES, D), of unit length
        self.centre, self.deviation = nn.Buffer(centre), nn.Buffer(deviation)  # (2,), of the two parts
        self.percentile, self.gaussians = percentile, gaussians  # With those, no image is stored.

    @classmethod
    def fit(
        cls, train: Outputs, val: Outputs, seed: int, basis: FamiliarityBasis = "energy and neighbours"
    ) -> tuple[Self, Tensor, Tensor]:
        """The fitted score, and the validation images' cross-fitted percentiles and raw scores."""
        gaussians, by_logits = None, basis == "energy and neighbours"
        if basis == "mahalanobis":
            with suppress(NotApplicableError):  # Neighbours need no label, and no variance.
                gaussians = LabelGaussians.fit(train)
        scale, stored = (torch.empty(0), torch.empty(0)) if gaussians else _summarise(train.features, seed)
        parts = in_chunks(lambda outputs: _parts(outputs, scale, stored, gaussians), val)

        def judged(held_out: Tensor) -> Columns:
            summed = _sum(parts, *_moments(parts[~held_out], by_logits))
            score = summed[held_out]
            return {"percentile": Percentile.fit(summed[~held_out])(score), "score": score}

        percentiles, scores = cross_fitted(fold_numbers(val.units, seed), judged).values()
        centre, deviation = _moments(parts, by_logits)
        percentile = Percentile.fit(_sum(parts, centre, deviation))
        return cls(scale, stored, centre, deviation, percentile, gaussians), percentiles, scores

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        percentile = Percentile(*(state[f"percentile.{name}"] for name in ("scores", "levels", "tail")))
        gaussians = None
        if "gaussians.means" in state:
            gaussians = LabelGaussians(*(state[f"gaussians.{it}"] for it in ("centre", "whitening", "means")))
        return cls(
            state["scale"], state["stored"], state["centre"], state["deviation"], percentile, gaussians
        )

    def forward(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        """The percentile, as a fraction, and the raw score."""
        score = _sum(_parts(outputs, self.scale, self.stored, self.gaussians), self.centre, self.deviation)
        return self.percentile(score), score


def _summarise(features: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """The features' scale, and the directions to search: the images' own, or one step of k-means on them."""
    rows = shuffled_rows(len(features), seed)
    drawn = features[rows[:STORED_IMAGES].sort().values]
    scale = Scaler.fit(drawn).scale
    seeds = normalize(drawn / scale)
    sums = seeds.clone()
    for chunk in rows[STORED_IMAGES:_SUMMARISED_IMAGES].split(ROWS_AT_ONCE):
        directions = normalize(features[chunk] / scale)
        sums.index_add_(0, (directions @ seeds.T).argmax(1), directions)
    return scale, normalize(sums)


def _parts(outputs: Outputs, scale: Tensor, stored: Tensor, gaussians: LabelGaussians | None) -> Tensor:
    if gaussians:
        nearness = -gaussians(outputs.features).log1p()
    else:
        similarity = normalize(outputs.features / scale) @ stored.T
        nearness = similarity.topk(min(NEIGHBOURS, len(stored))).values.mean(1)
    return torch.stack([log_softplus(outputs.logits).logsumexp(1), nearness], 1)


def _moments(parts: Tensor, by_logits: bool) -> tuple[Tensor, Tensor]:
    widening = torch.tensor([1.0 if by_logits else math.inf, 1.0])
    if len(parts) < 2:
        return torch.zeros(parts.shape[1]), widening
    deviation = parts.std(0)
    return parts.mean(0), torch.where(deviation > _LEAST_DEVIATION, deviation, 1.0) * widening


def _sum(parts: Tensor, centre: Tensor, deviation: Tensor) -> Tensor:
    return ((parts - centre) / deviation).sum(1)
