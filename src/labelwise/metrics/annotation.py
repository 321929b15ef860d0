"""How likely an annotation is to be wrong, given a probability from a model that never saw it.

Suppose that annotators miss a share ρ of the labels that are present, and add a label to a share φ of the
images that lack it. By Bayes' rule, the odds that a cell is wrong are

    p / (1 − p) · ρ / (1 − φ)      where it is marked absent,
    (1 − p) / p · φ / (1 − ρ)      where it is marked present.

Ranking by the probability of the given label alone takes φ for ρ. It is far smaller, so that floods the
list with true labels that the model merely failed to see.

A low p also says little about a label that the model seldom finds where it is. So the odds against a
present label are weighed by how well its other positives are found, down to nothing.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import rankdata

MISSED_SHARE = 0.05

# Values of `_found_elsewhere`: the weight is 0 up to the first, and 1 from the second.
HARDLY_SEEN, WELL_SEEN = 0.2, 0.5

_SUREST_ABSENT = 0.25  # The share of each label's absent cells that show φ
_SUPPOSED_FALSE_LABELS = 5  # What the supposition counts for, beside the false labels that are seen there
_LARGEST_LOGIT = 80.0


def error_log_odds(probability: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.float32]:
    """For each cell, the log odds that its annotation is wrong; −∞ where nothing can be said."""
    present, absent = targets == 1, targets == 0
    logits = logit(probability.astype(np.float32)).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    added_share = _added_share(logits, present, absent)
    odds = np.full(targets.shape, -np.inf, np.float32)
    odds[absent] = logits[absent] + math.log(MISSED_SHARE / (1 - added_share))
    odds[present] = math.log(added_share / (1 - MISSED_SHARE)) - logits[present]
    weight = np.interp(_found_elsewhere(logits, targets), (HARDLY_SEEN, WELL_SEEN), (0, 1))
    with np.errstate(divide="ignore"):
        odds[present] += np.log(weight)
    return odds


def _added_share(logits: NDArray[Any], present: NDArray[np.bool_], absent: NDArray[np.bool_]) -> float:
    """φ: as many false labels as missed ones, unless the annotations show that there are fewer.

    False labels also land on the images that look least like them, where a true one is rare.
    """
    supposed = min(0.5, MISSED_SHARE * (present.sum() + 1) / (absent.sum() + 1))
    labelled, cells = _SUPPOSED_FALSE_LABELS, _SUPPOSED_FALSE_LABELS / supposed
    for label in np.flatnonzero(absent.any(0)):
        is_sure = logits[:, label] <= np.quantile(logits[absent[:, label], label], _SUREST_ABSENT)
        labelled += (is_sure & present[:, label]).sum()
        cells += (is_sure & (present[:, label] | absent[:, label])).sum()
    return float(min(supposed, labelled / cells))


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
