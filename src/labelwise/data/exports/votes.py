"""One answer from several raters."""

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN


def vote(yes: NDArray[np.int32], no: NDArray[np.int32], disagree: str) -> NDArray[np.int8]:
    """Targets from how many raters said present and absent. A tie, or no answer at all, is unknown."""
    present, absent = {
        "unknown": ((yes > 0) & (no == 0), (no > 0) & (yes == 0)),
        "majority": (yes > no, no > yes),
        "any": (yes > 0, no > 0),
    }[disagree]
    return np.select([present, absent], [np.int8(PRESENT), np.int8(ABSENT)], np.int8(UNKNOWN))
