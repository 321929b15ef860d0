"""Which files are pictures, by name and by their first bytes."""

import os
import re
from contextlib import suppress

OFTEN_CONVERTED = frozenset({".dcm", ".dicom", ".heic", ".heif", ".hif"})  # Few programs open them
IMAGE_SUFFIXES = OFTEN_CONVERTED.union(
    {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo"},
    {".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"},
)

# Pictures that are not read. They are listed and then refused by name, so that none is dropped in silence.
UNREAD_FORMATS = {
    **dict.fromkeys((".nii", ".nii.gz"), "NIfTI"),
    **dict.fromkeys((".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"), "camera raw"),
    **dict.fromkeys((".mrxs", ".ndpi", ".svs"), "whole-slide"),
    ".exr": "OpenEXR",
    ".fits": "FITS",
    ".jxl": "JPEG XL",
}

_PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, *UNREAD_FORMATS)

HEAD_BYTES = 512

_SUFFIX = re.compile(r"\.[a-zA-Z]\w*~?$")
_SIGNATURE = re.compile(
    rb"(?s)\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|BM....\0{4}|P[1-6]\s+[\d#]"
    rb"|....(ftypavi[fs]|jP  )|.{128}DICM"
)

# Offset and bytes that give away a file whose suffix does not.
_UNREAD_SIGNATURES = {
    (344, b"n+1\0"): "NIfTI",
    (0, b"%PDF"): "PDF",
    (0, b"%!PS"): "PostScript",
    (0, b"<svg"): "SVG",
    (0, b"\x93NUMPY"): "NumPy",
}


def is_image_name(name: str) -> bool:
    """Whether a file name is a picture's, in a format that is read or one that is refused by name."""
    return name.lower().endswith(_PICTURE_SUFFIXES)


def is_unnamed_image(name: str, path: str) -> bool:
    """Whether a file with no suffix is a picture. A DICOM UID has none, and nor has `a.jpg?v=2`."""
    if _SUFFIX.search(name) or name == "DICOMDIR" or not os.path.isfile(path):  # noqa: PTH113
        return False
    with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123 - pathlib is slow over a large folder
        head = file.read(HEAD_BYTES)
        return bool(_SIGNATURE.match(head)) or is_tiff(head) or is_heif(head)
    return False


def is_heif(head: bytes) -> bool:
    return (
        re.match(rb"(?s)....ftyp(hei[cxms]|hev[cxms]|m[is]f1)", head) is not None and b"avif" not in head[:40]
    )


def may_have_alpha(path: str) -> bool:
    """By its first bytes. A TIFF does not count."""
    with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123
        head = file.read(HEAD_BYTES)
        is_plain_png = head.startswith(b"\x89PNG") and head[25:26] not in b"\4\6"
        return not (head.startswith(b"\xff\xd8") or is_plain_png or is_tiff(head) or is_dicom(head))
    return False


def is_dicom(head: bytes) -> bool:
    """Older files have no preamble, and begin with an element of group 2 or 8."""
    return head.startswith(b"DICM", 128) or head.startswith((b"\2\0", b"\x08\0"))


def is_tiff(head: bytes) -> bool:
    return head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def unread_format(name: str, head: bytes) -> str | None:
    for (offset, signature), kind in _UNREAD_SIGNATURES.items():
        if head.startswith(signature, offset):
            return kind
    return next((kind for end, kind in UNREAD_FORMATS.items() if name.lower().endswith(end)), None)
