"""TIFF, by tifffile and imagecodecs: any number of bands, in any layout, type and compression."""

import math
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL.TiffImagePlugin import COMPRESSION_INFO
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from labelwise.data.images.raster import Raster
from labelwise.data.images.refusals import RefusedError, require_within_limit

_GREY_OR_RGB = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
_MOST_TRAILING_BANDS = 16


def read_tiff(file: BinaryIO, bands: tuple[int, ...] | None) -> Raster | None:
    """The first picture with all its bands, or None for a TIFF that is Pillow's to read."""
    with TiffFile(file) as tiff:
        page = tiff.pages.first
        require_within_limit(page.imagelength * page.imagedepth, page.imagewidth, page.samplesperpixel)
        is_plain = page.photometric in _GREY_OR_RGB and page.bitspersample in (8, 16, 32, 64)
        if page.compression not in (TIFF.DECOMPRESSORS if is_plain else COMPRESSION_INFO):
            name = getattr(page.compression, "name", page.compression)
            raise RefusedError(f"TIFF of its kind is not read in the compression {name}; save it with LZW")
        if not is_plain or page.compression == COMPRESSION.OJPEG:
            return None  # Palettes, inks, YCbCr, packed bits, and the JPEG of 1992
        if _has_trailing_bands(tiff):
            require_within_limit(*tiff.series[0].shape)
            return Raster(tiff.asarray(), measured=True)
        pages = _pages_of_bands(tiff, chosen=bool(bands))
        require_within_limit(page.imagelength, page.imagewidth, len(pages) * page.samplesperpixel)
        return _described(np.dstack([_bands_of(each) for each in pages]), page)


def _pages_of_bands(tiff: TiffFile, *, chosen: bool) -> list[Any]:
    """Channels at the first time and depth. Pages that are not described are bands if bands are `chosen`."""
    first = tiff.pages.first
    if first.samplesperpixel > 1 or not (chosen or tiff.is_imagej or tiff.is_ome or tiff.is_shaped):
        return [first]
    series = tiff.series[0]
    sizes = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"}
    axis = next((axis for axis in ("CQI" if chosen else "C") if axis in sizes), None)
    if axis is None or math.prod(sizes.values()) != len(series):
        return [first]
    step = math.prod(list(sizes.values())[list(sizes).index(axis) + 1 :])
    return [series[band * step] for band in range(sizes[axis])]


def _has_trailing_bands(tiff: TiffFile) -> bool:
    """Left to itself, tifffile writes an array of H × W × 13 as H pages of W × 13."""
    shape = tiff.series[0].shape if tiff.is_shaped and tiff.series[0].axes == "QYX" else ()
    return bool(shape) and shape[2] <= _MOST_TRAILING_BANDS and shape[2] < min(shape[:2])


def _bands_of(page: Any) -> NDArray[Any]:
    _, _, height, width, _ = shape = page.keyframe.shaped  # Planes, depth, height, width, interleaved bands
    planes: NDArray[Any] = page.asarray(maxworkers=1).reshape(shape)[:, 0]
    return np.moveaxis(planes, 0, -1).reshape(height, width, -1)


def _described(values: NDArray[Any], page: TiffPage) -> Raster:
    is_rgb = page.photometric == PHOTOMETRIC.RGB
    # The mark of the band after those that are shown. Three grey bands are shown as colours.
    place = 0 if is_rgb or page.samplesperpixel < 3 else 2
    mark = page.extrasamples[place] if place < len(page.extrasamples) else None
    is_straight = mark == EXTRASAMPLE.UNASSALPHA or (is_rgb and mark is None)
    return Raster(
        values,
        is_rgb=is_rgb,
        alpha="premultiplied" if mark == EXTRASAMPLE.ASSOCALPHA else "straight" if is_straight else None,
        measured=True,
        inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
        no_data=page.nodata if "GDAL_NODATA" in page.tags else None,
        orientation=int(page.tags.valueof("Orientation", 1)),
    )
