"""Choosing images to label: the most uncertain first, but only one of any near-duplicates."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from labelwise.uncertainty.beta import Beta

# The cosine of centred features from which two images teach much the same, copies or not.
NEAR_DUPLICATE = 0.9

_SKETCH_WIDTH = 256
_ROWS_AT_ONCE = 256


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


def _are_near(first: Tensor, second: Tensor) -> Tensor:
    """Which pairs of centred features, (N, D) and (M, D), are near-duplicates: (N, M)."""
    return normalize(first) @ normalize(second).T >= NEAR_DUPLICATE


def distinct_first(ranking: Tensor, centred: Tensor, count: int) -> tuple[list[int], list[int]]:
    """Walk down `ranking`, which lists rows of `centred`, until `count` distinct images are found.

    Returns those, and the ones passed over because they are near-duplicates of one of them.
    """
    chosen, walked = ranking[:0], 0
    while len(chosen) < count and walked < len(ranking):
        block = ranking[walked : walked + _ROWS_AT_ONCE]
        kept = ~_are_near(centred[block], centred[chosen]).any(1)
        places = kept.nonzero()[:, 0]
        later = _are_near(centred[block[places]], centred[block[places]]).triu(1)
        for earlier in later.any(1).nonzero()[:, 0].tolist():
            if kept[places[earlier]]:
                kept[places[later[earlier]]] = False
        places = kept.nonzero()[: count - len(chosen), 0]
        chosen = torch.cat([chosen, block[places]])
        walked += int(places[-1]) + 1 if len(chosen) == count else len(block)
    return chosen.tolist(), ranking[:walked][~torch.isin(ranking[:walked], chosen)].tolist()
