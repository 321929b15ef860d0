"""Whether a batch is like the held-out images: in how familiar it is, and in each label's rate of answers."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise.model.assessment import Assessment
from labelwise.uncertainty.decisions import ANSWERS

# A batch can change without any image being far enough out for is_ood, so the check counts a wider tail.
UNUSUAL = 0.05

_FALSE_VERDICTS, _FALSE_DRIFTS = 1e-3, 1e-2  # Of ordinary batches
# The odds of an answer change by up to this between a fold's head and the final one.
_FAR = {"yes": 1.25, "ask": 3.0}

Counts = Counter[str]  # A shard's receipt stores them.


def counts_of(result: Assessment) -> Counts:
    """They add up over the parts of a batch."""
    counts = {
        "images": len(result),
        "unfamiliar": result.is_ood.sum(),
        "only unusual": ((result.familiarity < UNUSUAL) & ~result.is_ood).sum(),
        "tags": result.predicted.sum(),
        "without a Beta": len(result) * (result.a is None),
    }
    if result.decision is not None:
        counts["settled"] = (result.decision != "ask").all(1).sum()
        for answer in ANSWERS.values():
            by_label = (result.decision == answer).sum(0)
            counts[answer] = by_label.sum()
            counts |= {f"{answer} {column}": by_label[column] for column in np.flatnonzero(by_label)}
    return +Counter({name: int(count) for name, count in counts.items()})


@dataclass(frozen=True)
class Drift:
    """A label that gets an answer far more or less often than it did in the held-out images."""

    column: int
    answer: str
    rate: float
    usual: float


def drifts(counts: Counts, usual: dict[str, NDArray[np.int64]], group_size: float) -> Iterator[Drift]:
    """By Fisher's exact test, with the batch taken to come in groups as the held-out images did.

    `usual` counts each answer among those, (K,).
    """
    from scipy.stats import hypergeom  # It is slow to import, and only a promise needs it.

    before = np.sum([*usual.values()], 0)
    found = {answer: np.array([counts[f"{answer} {k}"] for k in range(len(before))]) for answer in usual}
    now, risk = np.sum([*found.values()], 0), _FALSE_DRIFTS / (2 * len(_FAR) * len(before))
    for answer, far in _FAR.items():
        cells = np.stack([found[answer], now - found[answer], usual[answer], before - usual[answer]])
        hits, misses, usual_hits, usual_misses = groups = np.rint(cells / group_size).astype(np.int64)
        law = groups.sum(0), hits + usual_hits, hits + misses
        is_more = (hits * usual_misses > far * usual_hits * misses) & (hypergeom.sf(hits - 1, *law) < risk)
        is_less = (far * hits * usual_misses < usual_hits * misses) & (hypergeom.cdf(hits, *law) < risk)
        for k in np.flatnonzero(is_more | is_less).tolist():
            yield Drift(k, answer, found[answer][k] / now[k], usual[answer][k] / before[k])


def most_by_chance(images: int, rate: float, held_out: int, group_size: float = 1.0) -> int:
    """The most ordinary images that a false-alarm rate flags, in all but one batch of a thousand.

    The count is beta-binomial, since the rate's threshold rests on `held_out` images and is itself unsure.
    Where those came in groups, the batch is taken to come in such groups too, which are flagged whole.
    """
    groups, fitted_on = math.ceil(images / group_size), held_out / group_size
    flagged = torch.arange(groups + 1, dtype=torch.float64)
    below, above = rate * (fitted_on + 1), (1 - rate) * (fitted_on + 1)
    ways = (flagged + below).lgamma() - (flagged + 1).lgamma()
    ways += (groups - flagged + above).lgamma() - (groups - flagged + 1).lgamma()
    return round(group_size * int((ways.softmax(0).cumsum(0) < 1 - _FALSE_VERDICTS).sum()))
