"""The predictions most in doubt, and what the training images say of each doubt.

The Beta's width is no such reason: near a probability of one half it is wide for almost every image.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from labelwise.review.evidence import Evidence
from labelwise.review.neighbours import Neighbours

# A label is in doubt when its probability lies between 0.1 and 0.9.
_LEAST_DOUBT = 0.1 * 0.9
_DOUBTS_AN_IMAGE = 3
_FEW_EXAMPLES = 20
_LEAST_MINORITY = 0.3  # Of the voters

Reason = Literal["ood", "rare", "mixed", "usual", "unusual"]


@dataclass(frozen=True)
class Doubt:
    row: int
    columns: tuple[int, ...]  # The most doubtful label first


def doubtful(evidence: Evidence, top: int, untaught: Collection[int] = ()) -> tuple[list[Doubt], int]:
    """The `top` images by their total uncertainty, summed over the labels, and how many have a doubt at all.

    An `untaught` label is alike on them all, and does not count.
    """
    total = evidence.probability * (1 - evidence.probability)
    total[:, list(untaught)] = 0
    if not evidence.by_stand_in.all():
        total[evidence.by_stand_in] = 0
    rows = np.flatnonzero(total.max(1) >= _LEAST_DOUBT)
    doubts = []
    for row in rows[np.argsort(-total.sum(1)[rows], kind="stable")[:top]].tolist():
        columns = np.argsort(-total[row], kind="stable")[:_DOUBTS_AN_IMAGE]
        doubts.append(Doubt(row, tuple(columns[total[row, columns] >= _LEAST_DOUBT].tolist())))
    return doubts, len(rows)


def reason_for_doubt(is_ood: bool, neighbours: Neighbours | None) -> Reason | None:
    """None only for an image that could not be read, and so has no neighbours."""
    if is_ood:
        return "ood"
    if neighbours is None:
        return None
    # In a small training set every label is rare, and that says nothing of this one.
    if not neighbours.voters or neighbours.examples < min(_FEW_EXAMPLES, neighbours.known / 4):
        return "rare"
    having, lacking = neighbours.votes, neighbours.voters - neighbours.votes
    if min(having, lacking) / neighbours.voters >= _LEAST_MINORITY:
        return "mixed"
    return "usual" if having > lacking else "unusual"
