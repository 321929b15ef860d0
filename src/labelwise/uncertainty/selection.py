"""Choosing images to label: the most uncertain first, but only one of any near-duplicates."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from labelwise.uncertainty.beta import Beta

# The cosine of centred features from which two images count as near-duplicates.
NEAR_DUPLICATE = 0.9

_SKETCH_WIDTH = 256


def priority(beta: Beta) -> Tensor:
    """Each image's epistemic shares, summed over its labels: about twice the nats that labelling it gains.

    The summed variances would favour common labels, which the model knows best.
    """
    return beta.epistemic_share.sum(-1)


class Sketch:
    """A fixed random projection, which keeps cosines near 0.9 to about 0.01 in a kilobyte an image."""

    def __init__(self, features: int) -> None:
        self.width = min(features, _SKETCH_WIDTH)
        self._matrix = torch.eye(self.width)
        if features > _SKETCH_WIDTH:
            random = torch.Generator().manual_seed(0)
            self._matrix = torch.linalg.qr(torch.randn(features, _SKETCH_WIDTH, generator=random)).Q

    def __call__(self, features: Tensor) -> Tensor:
        return features @ self._matrix


def distinct_first(ranking: Tensor, centred: Tensor, count: int) -> tuple[list[int], list[int]]:
    """Walk down `ranking`, which lists rows of `centred`, until `count` distinct images are found.

    Returns those, and the ones passed over because they are near-duplicates of one of them.
    """
    chosen: list[int] = []
    passed_over: list[int] = []
    directions = centred.new_empty(min(count, len(ranking)), centred.shape[1])
    for row in ranking.tolist():
        if len(chosen) == count:
            break
        direction = normalize(centred[row], dim=0)
        if (directions[: len(chosen)] @ direction >= NEAR_DUPLICATE).any():
            passed_over.append(row)
        else:
            directions[len(chosen)] = direction
            chosen.append(row)
    return chosen, passed_over
