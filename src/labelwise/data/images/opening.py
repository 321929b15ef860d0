"""From a file, its bytes, a PIL image or an array to upright 8-bit RGB."""

import functools
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from labelwise.data.images import pillow_alone
from labelwise.data.images.decoding import DEFAULT_DECODING, Decoding
from labelwise.data.images.formats import HEAD_BYTES, is_dicom, is_tiff, unread_format
from labelwise.data.images.pillow import from_pillow, read_with_pillow, upright_rgb
from labelwise.data.images.raster import Raster
from labelwise.data.images.refusals import MAX_PIXELS, MISSING, TOO_LARGE, BrokenImageError, RefusedError
from labelwise.runtime.host import RaisedLimit

# Pillow's own limit refuses a phone's 200-megapixel photo; the readers apply MAX_PIXELS in its place.
_LARGE_IMAGES = RaisedLimit(
    lambda: Image.MAX_IMAGE_PIXELS, functools.partial(setattr, Image, "MAX_IMAGE_PIXELS"), MAX_PIXELS
)


def open_image(
    path: Path | str, at_least: int | None = None, decoding: Decoding = DEFAULT_DECODING
) -> Image.Image:
    """The whole picture, upright and in 8-bit RGB.

    Args:
        path: Its file.
        at_least: A large JPEG may come smaller, with both sides still this long.
        decoding: A model's own, from its metadata.

    Examples:
        >>> Image.new("L", (40, 30)).save("grey.png")
        >>> image = open_image("grey.png")
        >>> image.mode, image.size
        ('RGB', (40, 30))
    """
    with _naming_failure(path):
        return _finished(_read(path, at_least, decoding), decoding)


def bytes_as_rgb(content: bytes, at_least: int | None, decoding: Decoding, name: str) -> Image.Image:
    """As `open_image` gives the file that holds them."""
    with _naming_failure(content, name):
        return _finished(_read(content, at_least, decoding), decoding)


def as_rgb(image: Image.Image, decoding: Decoding = DEFAULT_DECODING, name: str = "in memory") -> Image.Image:
    """A new image: upright, 8 bits a channel, with any transparency laid over white."""
    if decoding.is_pillow_alone:
        return pillow_alone.from_pillow(image)
    if path := _unloaded_file(image):
        return open_image(path, decoding=decoding)
    with _naming_refusal(name):
        return _finished(from_pillow(image, decoding), decoding)


def array_as_rgb(values: NDArray[Any], decoding: Decoding, name: str) -> Image.Image:
    """H × W × bands, as a file that holds them would be decoded."""
    with _naming_refusal(name):
        if decoding.is_pillow_alone:
            return pillow_alone.from_array(values)
        return _finished(Raster(values, alpha="straight", measured=values.dtype != np.uint8), decoding)


def bits_of(path: str, decoding: Decoding) -> int | None:
    """The depth that a deep file's values use, if the file does not state it."""
    with _naming_failure(path):
        read = _read(path, 1, decoding)
        return read.bits(decoding.bands) if isinstance(read, Raster) else None


def _read(source: Path | str | bytes, at_least: int | None, decoding: Decoding) -> Image.Image | Raster:
    with _LARGE_IMAGES, _opened(source) as file:
        head = file.read(HEAD_BYTES)
        file.seek(0)
        # Camera raw and whole-slide files pass for TIFF, and would give only their thumbnail.
        if is_tiff(head) and unread_format(_file_name(source), head):
            raise UnidentifiedImageError
        if decoding.is_pillow_alone:
            return pillow_alone.from_file(file, head, at_least)
        if is_dicom(head):
            from labelwise.data.images.dicom import read_dicom

            return read_dicom(file)
        if is_tiff(head):
            from labelwise.data.images.tiff import read_tiff

            if raster := read_tiff(file, decoding.bands):
                return raster
        return read_with_pillow(file, at_least, decoding)


def _opened(source: Path | str | bytes) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")


def _file_name(source: Path | str | bytes) -> str:
    return "" if isinstance(source, bytes) else Path(source).name


def _finished(read: Image.Image | Raster, decoding: Decoding) -> Image.Image:
    return upright_rgb(read.picture(decoding), read.orientation) if isinstance(read, Raster) else read


def _unloaded_file(image: Any) -> Path | None:
    """The file behind an untouched `Image.open`, if it may hold bands or bits that Pillow would drop."""
    with suppress(AttributeError, OSError, TypeError):  # Opened from memory, or no longer there
        is_untouched = image.format in ("PNG", "PPM", "TIFF") and image.tile and not image.tell()
        if is_untouched and os.path.samestat(os.fstat(image.fp.fileno()), Path(image.filename).stat()):
            return Path(image.filename)
    return None


@contextmanager
def _naming_refusal(name: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise BrokenImageError(name, str(error)) from error


@contextmanager
def _naming_failure(source: Path | str | bytes, name: str = "") -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # The decoders raise a dozen types on damaged files
        raise BrokenImageError(
            name if isinstance(source, bytes) else source, _reason(source, error)
        ) from error


def _reason(source: Path | str | bytes, error: Exception) -> str:
    if isinstance(error, RefusedError):
        return str(error)
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return MISSING
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return TOO_LARGE
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    head = b""
    with suppress(OSError, ValueError), _opened(source) as file:
        head = file.read(HEAD_BYTES)
    if name := unread_format(_file_name(source), head):
        return f"{name} files are not read; convert it to PNG or JPEG"
    if not isinstance(error, UnidentifiedImageError):
        return f"it is damaged ({' '.join(str(error).split())})"
    return "it is not an image, or not in a format that is read" if head else "it is empty"
