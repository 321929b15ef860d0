"""Decoding for a model that was trained with Pillow alone.

There are no bands and no DICOM, every alpha band is transparency, and 16 bits are shown at their full range.
"""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from labelwise.data.images.depth import eight_bit, own_span
from labelwise.data.images.formats import is_dicom, is_tiff
from labelwise.data.images.pillow import is_deep, opened, orientation_of, plain_picture, upright_rgb
from labelwise.data.images.refusals import RefusedError

# Pillow swaps these types' bytes twice if they are big-endian and compressed.
_SWAPPED_BY_PILLOW = ("int16", "int32", "float32")


def from_file(file: BinaryIO, head: bytes, at_least: int | None) -> Image.Image:
    if is_dicom(head):
        raise RefusedError("this model is from a release that read no DICOM; train it again")
    if is_tiff(head) and head.startswith(b"MM"):
        from labelwise.data.images.tiff import read_tiff

        raster = read_tiff(file, None)
        if raster and raster.values.dtype.name in _SWAPPED_BY_PILLOW and raster.values.shape[2] == 1:
            values = raster.values[..., 0].astype(np.float32 if raster.values.dtype.kind == "f" else np.int32)
            return upright_rgb(_scaled(Image.fromarray(values)), raster.orientation)
    return from_pillow(opened(file, at_least))


def from_array(values: NDArray[Any]) -> Image.Image:
    if values.dtype != np.uint8:
        raise RefusedError(f"this model takes no arrays of {values.dtype}; give uint8, or floats in [0, 1]")
    return from_pillow(Image.fromarray(values[..., 0] if values.shape[2] == 1 else values))


def from_pillow(image: Image.Image) -> Image.Image:
    image.load()
    return upright_rgb(_scaled(image), orientation_of(image)) if is_deep(image) else plain_picture(image)


def _scaled(image: Image.Image) -> Image.Image:
    """16-bit grey at its full range; other deep grey at the least usual one that fits, or else its own."""
    values = np.asarray(image, np.float32)
    low, high = own_span(values)
    whites = {"F": (1, 255, 65535), "I": (255, 65535)}.get(image.mode, (65535,))
    if low >= 0 and high <= whites[-1]:
        low, high = 0, next(white for white in whites if high <= white)
    return Image.fromarray(eight_bit(values, (low, high)))
