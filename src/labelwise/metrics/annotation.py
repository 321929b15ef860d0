"""How likely an annotation is to be wrong, given a probability from a model that never saw it.

Suppose that annotators miss a share ρ of the labels that are present, and add a label to a share φ of the
images that lack it. By Bayes' rule, the odds that a cell is wrong are

    p / (1 − p) · ρ / (1 − φ)      where it is marked absent,
    (1 − p) / p · φ / (1 − ρ)      where it is marked present.

Ranking by the probability of the given label alone takes φ for ρ. It is far smaller, so that floods the
list with true labels that the model merely failed to see.

p is the chance that the label is truly there. A model learns the chance that it is annotated, which is
φ + (1 − ρ − φ)·p, and so is never sure enough to call an annotation wrong. So its logits are first
multiplied by the one factor under which the annotations are likeliest.

A low p also says little about a label that the model seldom finds where it is. So the odds against a
present label are weighed by how well its other positives are found, down to nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from scipy.stats import rankdata

Mask = NDArray[np.bool_]

MISSED_SHARE = 0.05

# Values of `_found_elsewhere`: the weight is 0 up to the first, and 1 from the second.
HARDLY_SEEN, WELL_SEEN = 0.2, 0.5

_SUREST_SHARE = 0.25
_SUPPOSED_SLIPS = 5  # What a supposed share counts for, beside the slips that are seen
_LARGEST_LOGIT = 80.0
_FACTOR_PRIOR, _FACTORS = 0.25, (0.1, 20.0)  # The precision of a Gaussian around 1, and the range
_CELLS_FOR_THE_FACTOR = 2**20


def error_log_odds(probability: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.float32]:
    """For each cell, the log odds that its annotation is wrong; −∞ where nothing can be said."""
    present, absent = targets == 1, targets == 0
    logits = logit(probability.astype(np.float32)).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    missed, added = _noise_shares(logits, present, absent)
    logits *= _likeliest_factor(logits, targets, missed, added)
    odds = np.full(targets.shape, -np.inf, np.float32)
    np.add(logits, np.log(missed / (1 - added)), out=odds, where=absent)
    np.subtract(np.log(added / (1 - missed)), logits, out=odds, where=present)
    weight = np.interp(_found_elsewhere(logits, targets), (HARDLY_SEEN, WELL_SEEN), (0, 1))
    with np.errstate(divide="ignore"):
        odds[present] += np.log(weight)
    return odds


def _noise_shares(logits: NDArray[Any], present: Mask, absent: Mask) -> tuple[NDArray[Any], float]:
    """Each label's ρ, and φ: what is supposed, unless the annotations show that it is less.

    False labels are too few to tell the labels apart by, and are supposed to be as many as the missed ones.
    """
    missed = _at_most(MISSED_SHARE, *_against_the_surest(logits, present, absent))
    supposed = min(0.5, MISSED_SHARE * (present.sum() + 1) / (absent.sum() + 1))
    return missed, float(_at_most(supposed, *_against_the_surest(-logits, absent, present).sum(1)))


def _likeliest_factor(
    logits: NDArray[Any], targets: NDArray[Any], missed: NDArray[Any], added: float
) -> float:
    """What turns the model's logits into those of the true labels."""
    step = max(1, targets.size // _CELLS_FOR_THE_FACTOR)
    rows, labels = np.nonzero(targets[::step] >= 0)
    z, is_present = logits[::step][rows, labels].astype(float), targets[::step][rows, labels] == 1
    span = 1 - missed[labels] - added

    def loss(factor: float) -> float:
        annotated = added + span * expit(factor * z)
        likelihoods = np.where(is_present, annotated, 1 - annotated)
        return float(_FACTOR_PRIOR * (factor - 1) ** 2 / 2 - np.log(likelihoods).sum())

    return float(minimize_scalar(loss, bounds=_FACTORS, options={"xatol": 0.01}).x)


def _against_the_surest(scores: NDArray[Any], marked: Mask, opposite: Mask) -> NDArray[np.int64]:
    """Of each label's cells that score as the top `marked` ones do: how many are `opposite`, and of how many.

    A slip is as likely there as anywhere, and the model's own mistakes are rare, so this bounds the noise.
    """
    counts = np.zeros((2, scores.shape[1]), np.int64)
    for label in np.flatnonzero(marked.any(0)):
        is_sure = scores[:, label] >= np.quantile(scores[marked[:, label], label], 1 - _SUREST_SHARE)
        slips = opposite[is_sure, label].sum()
        counts[:, label] = slips, slips + marked[is_sure, label].sum()
    return counts


def _at_most(supposed: float, slips: NDArray[Any], cells: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.minimum(supposed, (slips + _SUPPOSED_SLIPS) / (cells + _SUPPOSED_SLIPS / supposed)))


def _found_elsewhere(logits: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
    """For each present cell, the share of its label's other positives that are found: 0 by chance, 1 at best.

    Of a label with n positives, those among its n likeliest images are found. One more is counted that is
    found by chance alone.
    """
    present, known = targets == 1, targets >= 0
    positives, labels = present.sum(0), present.nonzero()[1]
    is_found = present.copy()
    for label, count in enumerate(positives):  # One at a time, to spare memory
        is_found[:, label] &= rankdata(np.where(known[:, label], -logits[:, label], np.inf)) <= count
    chance = (positives / (known.sum(0) + 1))[labels]
    share = (is_found.sum(0)[labels] - is_found[present] + chance) / positives[labels]
    return np.asarray((share - chance) / (1 - chance))
