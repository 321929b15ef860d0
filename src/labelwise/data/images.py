"""Finding image files, decoding them to the picture that a viewer shows, and naming those that fail."""

import functools
import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from labelwise import console
from labelwise.data import cache
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.runtime.host import RaisedLimit, usable_cores

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo"}
    | {".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)

# Pictures that are not read. They are listed and then refused by name, so that none is dropped in silence.
UNREAD_FORMATS = {
    **dict.fromkeys((".dcm", ".dicom"), "DICOM"),
    **dict.fromkeys((".nii", ".nii.gz"), "NIfTI"),
    **dict.fromkeys((".heic", ".heif"), "HEIF"),
    **dict.fromkeys((".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"), "camera raw"),
    **dict.fromkeys((".mrxs", ".ndpi", ".svs"), "whole-slide"),
    ".exr": "OpenEXR",
    ".fits": "FITS",
    ".jxl": "JPEG XL",
}

_PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, *UNREAD_FORMATS)

MAX_PIXELS = 300_000_000
MISSING = "no such file"

# Pillow's own limit refuses a phone's 200-megapixel photo; `open_image` applies MAX_PIXELS in its place.
_LARGE_IMAGES = RaisedLimit(
    lambda: Image.MAX_IMAGE_PIXELS, functools.partial(setattr, Image, "MAX_IMAGE_PIXELS"), MAX_PIXELS
)

# Pillow goes by content, not by suffix, and left to itself would hand a disguised EPS file to Ghostscript.
_DECODERS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")

# Offset and bytes that give away a file whose suffix does not.
_SIGNATURES = {
    (128, b"DICM"): "DICOM",
    (344, b"n+1\0"): "NIfTI",
    (4, b"ftyphei"): "HEIF",
    (0, b"%PDF"): "PDF",
    (0, b"%!PS"): "PostScript",
    (0, b"<svg"): "SVG",
    (0, b"\x93NUMPY"): "NumPy",
}


class BrokenImageError(LabelwiseError):
    """An image that is missing, damaged, too large, or in a format that is not read."""

    def __init__(self, path: Path | str, reason: str = "") -> None:
        # A DataLoader rebuilds its worker's error from the message alone.
        super().__init__(f"Cannot read the image {path}: {reason}." if reason else path)
        self.reason = reason


def open_image(path: Path | str, at_least: int | None = None) -> Image.Image:
    """The whole picture in RGB. With `at_least`, a JPEG may come smaller, with both sides still that long."""
    try:
        with _LARGE_IMAGES, Image.open(path, formats=_installed_decoders()) as image:
            # Camera raw and whole-slide files pass for TIFF, and Pillow would return only their thumbnail.
            if image.format == "TIFF" and _unread_format(Path(path)):
                raise UnidentifiedImageError
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if at_least:
                image.draft(None, (at_least, at_least))
            return as_rgb(image)
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise a dozen types on damaged files
        raise BrokenImageError(path, _reason(Path(path), error)) from error


@functools.cache
def _installed_decoders() -> list[str]:
    Image.init()
    return [name for name in _DECODERS if name in Image.OPEN]


def as_rgb(image: Image.Image) -> Image.Image:
    """A new image: upright, 8 bits a channel, with any transparency laid over white."""
    image.load()  # First, since loading a TIFF already turns it upright
    orientation = 1
    with suppress(Exception):  # A viewer shows the picture though its EXIF block is garbled
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.mode == "F" or image.mode.startswith("I"):
        image = _eight_bit(image)
    elif image.mode == "CMYK":
        image = _printed_colours(image)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    # Pillow gets this one tag alone: it writes the others out again, and fails on those that are malformed.
    image.info = {}
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey to 0–255, where Pillow's own conversion would clip it to white."""
    values = np.asarray(image, np.float32)
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    # Only 16-bit files state their range. Others get the least usual one that fits, or else their own.
    whites = {"F": (1, 255, 65535), "I": (255, 65535)}.get(image.mode, (65535,))
    if low >= 0 and high <= whites[-1]:
        low, high = 0, next(white for white in whites if high <= white)
    scaled = np.nan_to_num((values - low) * (255 / (high - low or 1)))
    return Image.fromarray(scaled.clip(0, 255).round().astype(np.uint8))


def _printed_colours(image: Image.Image) -> Image.Image:
    """CMYK through its embedded profile, if it has one that works."""
    if profile := image.info.get("icc_profile"):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    return image


def _reason(path: Path, error: Exception) -> str:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return MISSING
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return f"it is over the limit of {MAX_PIXELS:,} pixels; shrink it or cut it into tiles"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if name := _unread_format(path):
        return f"{name} files are not read; convert it to PNG or JPEG"
    if not isinstance(error, UnidentifiedImageError):
        return f"it is damaged ({error})"
    return "it is not an image, or not in a format that is read" if path.stat().st_size else "it is empty"


def _unread_format(path: Path) -> str | None:
    with suppress(OSError, ValueError), path.open("rb") as file:
        head = file.read(512)
        for (offset, signature), name in _SIGNATURES.items():
            if head.startswith(signature, offset):
                return name
    return next((name for end, name in UNREAD_FORMATS.items() if path.name.lower().endswith(end)), None)


def is_image_name(name: str) -> bool:
    """Whether a file name is a picture's, in a format that is read or one that is refused by name."""
    return name.lower().endswith(_PICTURE_SUFFIXES)


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a tool's litter, such as `.ipynb_checkpoints` or macOS's `._cat.jpg`."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def visible_entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """A folder's files and subfolders that are not hidden, by name."""
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not is_hidden(entry.name)), key=attrgetter("name"))
    except OSError as error:
        raise LabelwiseError(f"Cannot list the folder {folder}: {error.strerror}.") from error


def list_images(folder: Path | str) -> Iterator[Path]:
    """The pictures in a folder and below it, by name, one folder at a time."""
    return (Path(folder, name) for name in image_names(folder))


def image_names(folder: Path | str, _above: frozenset[str] = frozenset()) -> Iterator[str]:
    """As `list_images`, but as text relative to the folder, with forward slashes."""
    real = os.path.realpath(folder)
    if real in _above:  # A link back to a folder above
        return
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from (f"{entry.name}/{name}" for name in image_names(entry.path, _above | {real}))
        elif is_image_name(entry.name):
            yield entry.name


def image_problems(manifest: Manifest) -> dict[int, str]:
    """Row → why its image cannot be read, in row order.

    Every file is really decoded, since a truncated JPEG passes `Image.verify`. Files that decoded are
    remembered by identity and only looked up the next time; the others are tried again.
    """
    paths = manifest.paths()
    identities = cache.file_identities(paths)
    key = cache.key_of("decoded", str(manifest.root), MAX_PIXELS)
    known = (cache.read("checked", key) or {}).get("identities", np.empty(0, np.uint64))

    problems = dict.fromkeys(np.flatnonzero(identities == 0).tolist(), MISSING)
    rows = np.flatnonzero((identities != 0) & ~np.isin(identities, known)).tolist()
    decoded: list[int] = []
    try:
        verdicts = console.progress(_decode_all([paths[row] for row in rows]), "Checking images", len(rows))
        for row, reason in zip(rows, verdicts, strict=True):
            if reason:
                problems[row] = reason
            else:
                decoded.append(row)
    finally:  # After Ctrl-C too, so that the next run goes on from here
        if decoded:
            cache.write("checked", key, {"identities": np.union1d(known, identities[decoded])})
    return dict(sorted(problems.items()))


def _decode_all(paths: list[str], chunk: int = 512) -> Iterator[str]:
    """Each file's problem, or an empty string. Threads suffice: Pillow decodes outside the GIL."""
    # A few files are decoded in less time than it takes to import joblib, which counts the cores.
    with ThreadPoolExecutor(min(usable_cores(), 16) if len(paths) > 64 else 4) as pool:
        for start in range(0, len(paths), chunk):
            yield from pool.map(_decoding_problem, paths[start : start + chunk])


def _decoding_problem(path: str) -> str:
    try:
        open_image(path, at_least=1)
    except BrokenImageError as error:
        return error.reason
    return ""
