"""How likely an annotation is to be wrong, given a probability from a model that never saw it.

Suppose that annotators miss a share ρ of the labels that are present, and add as many false ones,
spread evenly over the absent cells: a share ρ·m of those, where m is the ratio of present cells to
absent ones. By Bayes' rule, the odds that a cell is wrong are

    p / (1 − p) · ρ / (1 − ρm)      where it is marked absent,
    (1 − p) / p · ρm / (1 − ρ)      where it is marked present.

Ranking by the probability of the given label alone leaves out m. Most labels are absent from most
images, so that floods the list with true labels that the model merely failed to see.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

# The order of the cells hardly depends on ρ.
MISSED_SHARE = 0.05

_LARGEST_LOGIT = 80.0


def error_log_odds(probability: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.float32]:
    """For each cell, the log odds that its annotation is wrong; −∞ where there is none."""
    present, absent = targets == 1, targets == 0
    added_share = min(0.5, MISSED_SHARE * (present.sum() + 1) / (absent.sum() + 1))
    logits = logit(probability.astype(np.float32)).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    odds = np.full(targets.shape, -np.inf, np.float32)
    odds[absent] = logits[absent] + math.log(MISSED_SHARE / (1 - added_share))
    odds[present] = math.log(added_share / (1 - MISSED_SHARE)) - logits[present]
    return odds
