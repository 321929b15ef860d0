"""A picture in 1.5 kB: enough to know it again at another size, quality or brightness."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

SIDE, COLOUR_SIDE = 32, 16
SKETCH_BYTES = SIDE**2 + 2 * COLOUR_SIDE**2

Sketches = NDArray[np.uint8]  # N × SKETCH_BYTES. All zero for an image that cannot be read


def sketch_of(picture: "Image") -> NDArray[np.uint8]:
    """The brightness at 32 × 32, and then blueness and redness at 16 × 16."""
    from PIL.Image import Resampling

    small = picture.resize((SIDE, SIDE), Resampling.BILINEAR, reducing_gap=4).convert("YCbCr")
    grey, *colours = small.split()
    planes = [grey, *(colour.reduce(SIDE // COLOUR_SIDE) for colour in colours)]
    return np.concatenate([np.asarray(plane).ravel() for plane in planes])


def greys(sketches: Sketches) -> NDArray[np.float32]:
    """N × 32 × 32, from 0 to 255."""
    return sketches[:, : SIDE**2].reshape(-1, SIDE, SIDE).astype(np.float32)


def colours(sketches: Sketches) -> NDArray[np.float32]:
    """N × 2 × 16 × 16, with 0 for grey."""
    return sketches[:, SIDE**2 :].reshape(-1, 2, COLOUR_SIDE, COLOUR_SIDE).astype(np.float32) - 128
