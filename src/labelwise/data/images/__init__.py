"""Finding image files, decoding them to the picture that a viewer shows, and naming those that fail.

    pillow, tiff, dicom → Raster → depth, transparency → 8-bit RGB

`opening` chooses the reader. An ordinary picture needs no `Raster`, and never leaves Pillow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from labelwise.data.images.checking import image_problems, image_sketches, learnt_from
from labelwise.data.images.decoding import DEFAULT_DECODING, FIRST_DECODING, Decoding
from labelwise.data.images.formats import IMAGE_SUFFIXES, OFTEN_CONVERTED, UNREAD_FORMATS, is_image_name
from labelwise.data.images.listing import image_names, is_hidden, list_images, visible_entries
from labelwise.data.images.refusals import MAX_PIXELS, MISSING, BrokenImageError

if TYPE_CHECKING:
    from labelwise.data.images.opening import array_as_rgb, as_rgb, bytes_as_rgb, open_image

__all__ = [
    "DEFAULT_DECODING",
    "FIRST_DECODING",
    "IMAGE_SUFFIXES",
    "MAX_PIXELS",
    "MISSING",
    "OFTEN_CONVERTED",
    "UNREAD_FORMATS",
    "BrokenImageError",
    "Decoding",
    "array_as_rgb",
    "as_rgb",
    "bytes_as_rgb",
    "image_names",
    "image_problems",
    "image_sketches",
    "is_hidden",
    "is_image_name",
    "learnt_from",
    "list_images",
    "open_image",
    "visible_entries",
]


def __getattr__(name: str) -> Any:
    """The decoders are imported on first use, since reading a table needs none."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.opening"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
