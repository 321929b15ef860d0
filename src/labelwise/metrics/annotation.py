"""How likely an annotation is to be wrong, given a probability from a model that never saw it.

Suppose that annotators miss a share ρ of the labels that are present, and add as many false ones,
spread evenly over the absent cells: a share ρ·m of those, where m is the ratio of present cells to
absent ones. By Bayes' rule, the odds that a cell is wrong are

    p / (1 − p) · ρ / (1 − ρm)      where it is marked absent,
    (1 − p) / p · ρm / (1 − ρ)      where it is marked present.

Ranking by the probability of the given label alone leaves out m. Most labels are absent from most
images, so that floods the list with true labels that the model merely failed to see.

A low p also says little about a label that the model seldom finds where it is. So the odds against a
present label are weighed by how well its other positives are found, down to nothing.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import rankdata

# The order of the cells hardly depends on ρ.
MISSED_SHARE = 0.05

# Values of `_found_elsewhere`: the weight is 0 up to the first, and 1 from the second.
HARDLY_SEEN, WELL_SEEN = 0.2, 0.5

_LARGEST_LOGIT = 80.0


def error_log_odds(probability: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.float32]:
    """For each cell, the log odds that its annotation is wrong; −∞ where nothing can be said."""
    present, absent = targets == 1, targets == 0
    added_share = min(0.5, MISSED_SHARE * (present.sum() + 1) / (absent.sum() + 1))
    logits = logit(probability.astype(np.float32)).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    odds = np.full(targets.shape, -np.inf, np.float32)
    odds[absent] = logits[absent] + math.log(MISSED_SHARE / (1 - added_share))
    odds[present] = math.log(added_share / (1 - MISSED_SHARE)) - logits[present]
    weight = np.interp(_found_elsewhere(logits, targets), (HARDLY_SEEN, WELL_SEEN), (0, 1))
    with np.errstate(divide="ignore"):
        odds[present] += np.log(weight)
    return odds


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
