"""The training images nearest to an image, with and without a label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.model.assessment import Floats
from labelwise.uncertainty.scaler import Scaled

VOTERS = 10

_SHOWN = 2  # With the label, and as many without
_SIMILARITIES_AT_ONCE = 2**25


@dataclass(frozen=True)
class Neighbours:
    """Images for which the label is not known count nowhere, and nor does the image itself."""

    having: list[int]  # Rows of the training images, nearest first
    lacking: list[int]
    votes: int  # How many of the nearest `voters` have the label
    voters: int
    examples: int  # How many of all the `known` have it
    known: int


def similarities(training: Floats, features: Floats) -> Iterator[Tensor]:
    """For each row of `features`, its cosine with every training image, in standardised features."""
    stored = Scaled(torch.from_numpy(training))
    queries = normalize(stored.scaler(torch.from_numpy(features)))
    for chunk in queries.split(max(1, _SIMILARITIES_AT_ONCE // len(stored))):
        yield from torch.cat([chunk @ normalize(block).T for _, block in stored.blocks()], 1)


def neighbours(similarity: Tensor, annotations: NDArray[np.int8], itself: Sequence[int]) -> Neighbours:
    """From one image's similarity to the training images, and what those say of one label."""
    annotations = annotations.copy()
    annotations[list(itself)] = UNKNOWN

    def nearest(among: NDArray[np.bool_], count: int) -> list[int]:
        rows = torch.from_numpy(np.flatnonzero(among))
        return rows[similarity[rows].topk(min(count, len(rows))).indices].tolist()

    has, is_known = annotations == PRESENT, annotations != UNKNOWN
    voters = nearest(is_known, VOTERS)
    return Neighbours(
        having=nearest(has, _SHOWN),
        lacking=nearest(annotations == ABSENT, _SHOWN),
        votes=int(has[voters].sum()),
        voters=len(voters),
        examples=int(has.sum()),
        known=int(is_known.sum()),
    )
