"""DICOM, by pydicom: the first frame through the greyscale pipeline of PS3.3 C.11."""

from typing import Any, BinaryIO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi, apply_windowing
from pydicom.pixels.utils import as_pixel_options

from labelwise.data.images.depth import Span
from labelwise.data.images.dicom_codecs import decoder_for
from labelwise.data.images.raster import Raster
from labelwise.data.images.refusals import RefusedError, require_within_limit

_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# By whether the value representations are implicit, and the bytes little-endian.
_PLAIN_SYNTAXES: dict[Any, uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read_dicom(file: BinaryIO) -> Raster:
    scan = pydicom.dcmread(file, force=True)
    if not any(keyword in scan for keyword in _PIXEL_DATA):
        raise RefusedError("it is a DICOM file with no picture, such as a report, or it is cut short")
    require_within_limit(scan.Rows, scan.Columns)
    values = _first_frame(scan)
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(values, scan)[..., :3]
        return Raster(colours, is_rgb=True)
    if values.ndim == 3:  # pydicom has turned YBR into RGB
        return Raster(
            values, is_rgb=True, span=(0, 2**scan.BitsStored - 1) if scan.BitsStored != 16 else None
        )
    _adopt_first_frames_settings(scan)
    values, span = _windowed(values, scan)
    inverted = (
        scan.PhotometricInterpretation == "MONOCHROME1" or scan.get("PresentationLUTShape") == "INVERSE"
    )
    return Raster(values[..., None], span=span, inverted=inverted)


def _first_frame(scan: pydicom.Dataset) -> NDArray[Any]:
    if not scan.file_meta.get("TransferSyntaxUID"):
        scan.file_meta.TransferSyntaxUID = _PLAIN_SYNTAXES[scan.original_encoding]
    syntax = scan.file_meta.TransferSyntaxUID
    try:
        decoder = decoder_for(syntax, scan.get("BitsStored", 8))
    except NotImplementedError as error:
        raise RefusedError(f"DICOM in {syntax.name} is not read; convert it to PNG or JPEG") from error
    return decoder.as_array(scan, index=0, **as_pixel_options(scan))[0]


def _adopt_first_frames_settings(scan: pydicom.Dataset) -> None:
    """Enhanced files keep the rescale and the window in functional groups, where pydicom does not look."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
            if scan.get(groups) and (items := scan.get(groups)[0].get(name)):
                scan.update(items[0])
    for keyword in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction"):
        if keyword in scan and scan[keyword].is_empty:
            del scan[keyword]


def _windowed(stored: NDArray[Any], scan: pydicom.Dataset) -> tuple[NDArray[Any], Span | None]:
    """The values after the rescale and the first window, and black and white if the file gives them."""
    values = apply_modality_lut(stored, scan)
    if scan.get("VOILUTSequence"):
        entries, first, bits = scan.VOILUTSequence[0].LUTDescriptor
        # pydicom counts a table's places in the type of its entries, which eight bits would overflow.
        scan.VOILUTSequence[0].LUTDescriptor = [entries, first, 16]
        places = np.rint(values.astype(np.float64)).clip(first, first + (entries or 2**16) - 1)
        return apply_voi(places.astype(np.int64), scan), (0, 2**bits - 1)
    if scan.get("WindowCenter") is not None and np.ravel(scan.get("WindowWidth") or 0)[0] > 0:
        return _through_window(values, scan), (0, 255)
    if (padding := scan.get("PixelPaddingValue")) is not None and (stored != padding).any():
        values = np.where(stored == padding, values[stored != padding].min(), values)
    return values, (0, 1) if scan.BitsAllocated == 1 else None


def _through_window(values: NDArray[Any], scan: pydicom.Dataset) -> NDArray[Any]:
    """To 0–255. pydicom takes the output range from the data set, so it gets one that describes a screen."""
    screen = pydicom.Dataset()
    screen.PhotometricInterpretation, screen.BitsStored, screen.PixelRepresentation = "MONOCHROME2", 8, 0
    screen.WindowCenter, screen.WindowWidth = scan.WindowCenter, scan.WindowWidth
    is_fractional = np.ravel(scan.WindowWidth)[0] <= 1  # The default function is for whole numbers
    screen.VOILUTFunction = scan.get("VOILUTFunction", "LINEAR_EXACT" if is_fractional else "LINEAR")
    with np.errstate(over="ignore"):
        return apply_windowing(values, screen)
