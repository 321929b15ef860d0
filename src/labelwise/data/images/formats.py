"""Which files are pictures, by name and by their first bytes."""

DICOM_SUFFIXES = frozenset({".dcm", ".dicom"})
IMAGE_SUFFIXES = DICOM_SUFFIXES.union(
    {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo"},
    {".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"},
)

# Pictures that are not read. They are listed and then refused by name, so that none is dropped in silence.
UNREAD_FORMATS = {
    **dict.fromkeys((".nii", ".nii.gz"), "NIfTI"),
    **dict.fromkeys((".heic", ".heif"), "HEIF"),
    **dict.fromkeys((".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"), "camera raw"),
    **dict.fromkeys((".mrxs", ".ndpi", ".svs"), "whole-slide"),
    ".exr": "OpenEXR",
    ".fits": "FITS",
    ".jxl": "JPEG XL",
}

_PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, *UNREAD_FORMATS)

HEAD_BYTES = 512

# Offset and bytes that give away a file whose suffix does not.
_UNREAD_SIGNATURES = {
    (344, b"n+1\0"): "NIfTI",
    (4, b"ftyphei"): "HEIF",
    (0, b"%PDF"): "PDF",
    (0, b"%!PS"): "PostScript",
    (0, b"<svg"): "SVG",
    (0, b"\x93NUMPY"): "NumPy",
}


def is_image_name(name: str) -> bool:
    """Whether a file name is a picture's, in a format that is read or one that is refused by name."""
    return name.lower().endswith(_PICTURE_SUFFIXES)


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
