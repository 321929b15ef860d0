"""The keywords inside a picture: in XMP, in IPTC's records, and in the Exif tag that Windows writes."""

import codecs
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import ExifTags, Image, UnidentifiedImageError

from labelwise.data.images.formats import is_tiff
from labelwise.data.images.pillow import opened
from labelwise.data.sidecars.xmp import DamagedError, Keywords, Packet

_IPTC_RECORD = re.compile(rb"\x1c([\x01-\x09].)(..)", re.DOTALL)  # Its number and its length
_IPTC_KEYWORD, _IPTC_LONGEST, _IPTC_IN_PHOTOSHOP = b"\x02\x19", 64, 0x0404
_CODE_PAGES = (
    "utf-8",
    "mac-roman",
    "big5",
    "gbk",
    "cp874",
    "cp932",
    "cp949",
    *(f"cp125{k}" for k in range(8)),
)
# Western words have a few accents among plain letters. Other scripts in that code page give runs, or signs.
_NOT_WESTERN = re.compile(r"[^\0-\x7f]{3}|^[^\0-\x7f]{2}$|[^\0-\x7fÀ-ÖØ-öø-ÿŒœŠšŽž’–—©®°€]")
_TIFF_TAGS = ExifTags.Base.XMLPacket, ExifTags.Base.IPTCNAA, ExifTags.Base.XPKeywords


def embedded_keywords(picture: str, encoding: str | None = None, beside: tuple[str, ...] = ()) -> Keywords:
    """A format that has no place for them, such as DICOM, has none. `beside` are its sidecars' keywords."""
    try:
        with open(picture, "rb") as file, warnings.catch_warnings(action="ignore"):  # noqa: PTH123
            xmp, iptc, windows = _in_tiff(file) if is_tiff(file.peek(4)) else _in_other(file)
    except UnidentifiedImageError:
        return Keywords()
    except Exception as error:  # A decoder raises whatever a damaged file leads it to.
        raise DamagedError(getattr(error, "strerror", None) or str(error)) from error
    found = Packet.of(xmp.rstrip(b"\0 ")).keywords() if xmp.strip(b"\0 \n") else Keywords()
    # IPTC's copy of a keyword may be cut short, or have ? for the letters that its code page lacks.
    names = set(records := list(_iptc_keywords(iptc)))
    for code in _CODE_PAGES if names else ():
        names -= {name.encode(code, "replace")[:_IPTC_LONGEST] for name in found.names + beside}
    others = [_decoded(name, encoding) for name in records if name in names]
    others += windows.decode("utf-16-le", "replace").split(";")
    return found | Keywords(tuple(filter(None, (name.replace("\0", "").strip() for name in others))))


def _in_tiff(file: BinaryIO) -> list[bytes]:
    """Not by Pillow, which opens few scientific TIFFs and camera raw files."""
    from tifffile import TiffFile

    with TiffFile(file) as tiff:
        blocks = []
        for tag in map(tiff.pages.first.tags.get, _TIFF_TAGS):
            file.seek(tag.valueoffset if tag else 0)
            blocks.append(file.read(tag.valuebytecount if tag else 0))
        return blocks


def _in_other(file: BinaryIO) -> list[bytes]:
    image, exif = opened(file), Image.Exif()
    if image.format == "PNG" and "xmp" not in image.info:
        image.load()  # Its text may follow its pixels.
    info = image.info
    exif.load(info.get("exif") or b"")
    return [
        info.get("xmp") or _png_profile(info, "xmp"),
        info.get("photoshop", {}).get(_IPTC_IN_PHOTOSHOP) or _png_profile(info, "iptc"),
        bytes(exif.get(ExifTags.Base.XPKeywords, b"")),
    ]


def _png_profile(info: dict[Any, Any], kind: str) -> bytes:
    """ImageMagick's form: an empty line, a name, a length, and hexadecimal."""
    return bytes.fromhex(info.get(f"Raw profile type {kind}", "").split("\n", 3)[-1])


def _iptc_keywords(records: bytes) -> Iterator[bytes]:
    end = 0
    while record := _IPTC_RECORD.search(records, end):
        end = record.end() + int.from_bytes(record[2])
        if record[1] == _IPTC_KEYWORD:
            yield records[record.end() : end]


def _decoded(name: bytes, encoding: str | None) -> str:
    """IPTC seldom names its code page, and a keyword is too short to tell it by."""
    with suppress(UnicodeDecodeError):
        return codecs.utf_8_decode(name, "strict", len(name) != _IPTC_LONGEST)[0]
    if encoding and not encoding.lower().startswith("utf"):
        try:
            return name.decode(encoding)
        except (LookupError, ValueError) as error:
            raise DamagedError(f"its IPTC keywords are not in data.encoding={encoding}") from error
    if _NOT_WESTERN.search(western := name.decode("cp1252", "replace")):
        raise DamagedError(
            f"an IPTC keyword is {western!r} in cp1252 and {name.decode('cp1251', 'replace')!r} in cp1251; "
            "name its code page with data.encoding"
        )
    return western
