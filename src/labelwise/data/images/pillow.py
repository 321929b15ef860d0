"""The formats that Pillow reads."""

import functools
import io
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps

from labelwise.data.images.decoding import Decoding
from labelwise.data.images.formats import HEAD_BYTES, is_heif
from labelwise.data.images.raster import Raster
from labelwise.data.images.refusals import require_within_limit

# Pillow goes by content, not by suffix, and left to itself would hand a disguised EPS file to Ghostscript.
_DECODERS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")

_GDAL_NO_DATA = 42113


def read_with_pillow(file: BinaryIO, at_least: int | None, decoding: Decoding) -> Image.Image | Raster:
    image = opened(file, at_least)
    if image.format == "PPM" and (deep := _deep_pnm(image, file)):
        return deep
    if (low := _low_bytes(image, file)) is not None:
        raster = _raster(image)
        return replace(raster, values=raster.values.astype(np.uint16) << 8 | low)
    return from_pillow(image, decoding)


def from_pillow(image: Image.Image, decoding: Decoding) -> Image.Image | Raster:
    """The finished picture, or a raster if its depth, bands or transparency are still to be settled."""
    image.load()  # First, since loading a TIFF already turns it upright
    is_unsettled = decoding.bands or is_deep(image) or image.mode in ("LA", "RGBA")
    return _raster(image) if is_unsettled else plain_picture(image)


def plain_picture(image: Image.Image) -> Image.Image:
    """Of a loaded image of at most eight bits."""
    orientation = orientation_of(image)
    if image.mode == "CMYK":
        image = _printed_colours(image)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return upright_rgb(image, orientation)


def upright_rgb(image: Image.Image, orientation: int) -> Image.Image:
    image = image.convert("RGB")
    # Pillow gets this one tag alone: it writes the others out again, and fails on those that are malformed.
    image.info = {}
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return image


def opened(file: BinaryIO, at_least: int | None = None) -> ImageFile.ImageFile:
    file.seek(0)
    if is_heif(file.read(HEAD_BYTES)):
        from pi_heif import HeifImageFile  # Not registered, which would change Pillow for the whole program

        file.seek(0)
        image: ImageFile.ImageFile = HeifImageFile(file)
    else:
        image = Image.open(file, formats=_installed_decoders())
    require_within_limit(image.height, image.width)
    if at_least:
        image.draft(None, (at_least, at_least))
    return image


@functools.cache
def _installed_decoders() -> list[str]:
    Image.init()
    return [name for name in _DECODERS if name in Image.OPEN]


def is_deep(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def orientation_of(image: Image.Image) -> int:
    with suppress(Exception):  # A viewer shows the picture though its EXIF block is garbled
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _raster(image: Image.Image) -> Raster:
    image.load()
    tags, orientation, is_tiff = getattr(image, "tag_v2", {}), orientation_of(image), image.format == "TIFF"
    if not is_deep(image) and image.mode not in ("L", "LA", "RGB", "RGBA", "RGBX"):
        image = (_printed_colours(image) if image.mode == "CMYK" else image).convert("RGB")
    return Raster(
        np.atleast_3d(np.asarray(image)),
        alpha="straight" if image.mode.endswith("A") else None,
        measured=is_tiff,
        span=(0, 4095) if tags.get(ExifTags.Base.BitsPerSample) == (12,) else None,
        inverted=is_deep(image) and tags.get(ExifTags.Base.PhotometricInterpretation) == 0,
        no_data=float(tags[_GDAL_NO_DATA]) if _GDAL_NO_DATA in tags else None,
        orientation=orientation,
    )


def _low_bytes(image: ImageFile.ImageFile, file: BinaryIO) -> NDArray[np.uint8] | None:
    """Of a 16-bit colour PNG. Without them, twelve bits would leave sixteen levels."""
    if image.format != "PNG" or len(image.tile) != 1 or "transparency" in image.info:
        return None
    layout, _, order = str(image.tile[0].args).partition(";")
    if layout not in ("RGB", "RGBA", "LA") or order != "16B":
        return None
    # Pillow keeps the high byte. Told the other byte order, it keeps the low one. Grey with alpha has no
    # other order, but its four bytes pass for RGBA.
    again = opened(file)
    again.tile = [again.tile[0]._replace(args="RGBA" if layout == "LA" else f"{layout};16L")]
    return np.asarray(again)[..., [1, 1, 1, 3] if layout == "LA" else slice(None)]


def _deep_pnm(image: ImageFile.ImageFile, file: BinaryIO) -> Raster | None:
    """A header's maximum is white, unless it is only the most that two bytes hold."""
    codec, _, offset, arguments = image.tile[0]
    if codec == "raw" or not isinstance(arguments, tuple) or (white := arguments[-1]) < 256:
        return None
    if codec == "ppm_plain":  # Pillow has stretched it to sixteen bits
        return replace(_raster(image), span=(0, 65535)) if image.mode == "I" and white < 65535 else None
    shape = (image.height, image.width, len(image.getbands()))
    file.seek(offset)
    values = np.frombuffer(file.read(2 * shape[0] * shape[1] * shape[2]), ">u2").reshape(shape)
    return Raster(values, span=(0, white) if white < 65535 else None)


def _printed_colours(image: Image.Image) -> Image.Image:
    """CMYK through its embedded profile, if it has one that works."""
    if profile := image.info.get("icc_profile"):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    return image
