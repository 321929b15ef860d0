"""One answer from several raters."""

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN


def vote(yes: NDArray[np.integer], no: NDArray[np.integer], disagree: str) -> NDArray[np.int8]:
    """Targets from the counts of votes for and against. A tie under `majority` is unknown, as is no vote.

    >>> vote(np.array([2, 1, 1, 0]), np.array([1, 1, 2, 0]), "majority").tolist()
    [1, -1, 0, -1]
    """
    present = {"unknown": (yes > 0) & (no == 0), "majority": yes > no, "any": yes > 0}[disagree]
    absent = no > yes if disagree == "majority" else (no > 0) & (yes == 0)
    return np.select([present, absent], [np.int8(PRESENT), np.int8(ABSENT)], np.int8(UNKNOWN))
