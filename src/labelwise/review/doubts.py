"""The predictions most in doubt, and the reason for a doubt where the training images show one.

The Beta's width is no such reason: near a probability of one half it is wide for almost every image.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from labelwise.review.evidence import Evidence
from labelwise.review.neighbours import VOTERS, Neighbours

# A label is in doubt when its probability lies between 0.1 and 0.9.
_LEAST_DOUBT = 0.1 * 0.9
_DOUBTS_AN_IMAGE = 3
_FEW_EXAMPLES = 20
_LEAST_MINORITY = 3  # Of the voters

Reason = Literal["ood", "rare", "mixed"]


@dataclass(frozen=True)
class Doubt:
    row: int
    columns: tuple[int, ...]  # The most doubtful label first


def doubtful(evidence: Evidence, top: int, untaught: Collection[int] = ()) -> list[Doubt]:
    """Images by their total uncertainty, summed over the labels. An `untaught` one is alike on them all."""
    total = evidence.probability * (1 - evidence.probability)
    total[:, list(untaught)] = 0
    if not evidence.by_stand_in.all():
        total[evidence.by_stand_in] = 0
    rows = np.flatnonzero(total.max(1) >= _LEAST_DOUBT)
    doubts = []
    for row in rows[np.argsort(-total.sum(1)[rows], kind="stable")[:top]].tolist():
        columns = np.argsort(-total[row], kind="stable")[:_DOUBTS_AN_IMAGE]
        doubts.append(Doubt(row, tuple(columns[total[row, columns] >= _LEAST_DOUBT].tolist())))
    return doubts


def reason_for_doubt(is_ood: bool, neighbours: Neighbours | None) -> Reason | None:
    if is_ood:
        return "ood"
    if neighbours is None:
        return None
    # In a small training set every label is rare, and that says nothing of this one.
    if neighbours.examples < min(_FEW_EXAMPLES, neighbours.known / 4):
        return "rare"
    minority = min(neighbours.votes, neighbours.voters - neighbours.votes)
    return "mixed" if neighbours.voters == VOTERS and minority >= _LEAST_MINORITY else None
