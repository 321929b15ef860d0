"""Whether a band that is marked as alpha can be transparency. Writers mark any fourth band so."""

import numpy as np
from numpy.typing import NDArray

_OPAQUE = 255
_BACKGROUND = 0.1  # The least share of clear pixels that is a background
_PLATEAU = 0.25  # The least share of the visible pixels at one level that no sensor would give


def can_be_transparency(
    alpha: NDArray[np.uint8], colours: NDArray[np.uint8], *, measured: bool, version: int
) -> bool:
    """A `measured` file is of a kind that sensors write, whose bands may saturate or have empty margins."""
    low, high = alpha.min(), alpha.max()
    if low == high > 0:  # A uniform veil
        return True
    has_background = np.mean(alpha == 0) >= _BACKGROUND
    has_plateau = np.count_nonzero(alpha == high) >= _PLATEAU * np.count_nonzero(alpha)
    if measured:
        is_cut_out = has_plateau and (high == _OPAQUE or has_background)
    else:
        is_cut_out = (high == _OPAQUE and (has_plateau or version < 3)) or has_background
    # With a single colour, all the drawing is in the band.
    return bool((high > 0 and is_cut_out) or (colours == colours[0, 0]).all())
