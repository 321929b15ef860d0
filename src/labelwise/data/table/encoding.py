"""A file's bytes as text, in the encoding that `data.encoding` names or else in the likeliest."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from pathlib import Path

from labelwise.data.table.messages import SAVE_AS, Remarks
from labelwise.errors import LabelwiseError

_SAMPLE_BYTES = 2_000_000
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_WINDOWS_ENCODINGS = [
    "cp1251",
    "cp1252",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp874",
    "cp932",
    "gb18030",
    "cp949",
    "cp950",
]
_CONTROL = re.compile(r"[\0-\x08]")
_CURE = "name its encoding, as with data.encoding=cp1250, or save it as UTF-8."


def decode(path: Path, content: bytes, encoding: str | None, remarks: Remarks) -> str:
    # A stray NUL is padding; many are UTF-16, or not text.
    is_narrow = content.count(b"\0") <= len(content) / 10
    as_utf8 = None
    with suppress(UnicodeDecodeError):
        as_utf8 = content.decode("utf-8-sig").replace("\0", "") if is_narrow else None
    # The mark outranks the option, since `review` saves a corrected table with one, whatever the original.
    if as_utf8 is not None and (not encoding or content.startswith(BOM_UTF8)):
        return as_utf8
    if encoding:
        text = _as_named(path, content, encoding, is_narrow)
        if as_utf8 not in (None, text):
            remarks.warn(f"{path.name} looks like UTF-8, and is read as data.encoding={encoding} says.")
        return text
    guess = _likeliest(content, is_narrow)
    text = content.decode(guess or "ascii", errors="replace").removeprefix("\ufeff")
    if not guess or _CONTROL.search(text):
        raise LabelwiseError(f"{path} is not text. {SAVE_AS}")
    is_marked = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    if not is_marked and (example := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        remarks.warn(
            f"{path.name} is not UTF-8, and is read as {guess}. If {example[0]!r} is misspelt, {_CURE}"
        )
    return text


def _as_named(path: Path, content: bytes, encoding: str, is_narrow: bool) -> str:
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise LabelwiseError(f"data.encoding={encoding} is not known. For {path}, {_CURE}") from None
    except ValueError as error:
        raise LabelwiseError(
            f"{path} is not in data.encoding={encoding} ({error}). To read it, {_CURE}"
        ) from None
    # UTF-16 and a code page decode each other's bytes without an error: to NULs, or to one endless line.
    if (_CONTROL.search(text) and not is_narrow) or (b"\n" in content and "\n" not in text and is_narrow):
        raise LabelwiseError(f"{path} is not in data.encoding={encoding}. To read it, {_CURE}")
    return text.replace("\0", "")


def _likeliest(content: bytes, is_narrow: bool) -> str | None:
    """Given the whole file, charset-normalizer and chardet both misread a table that has a few accents."""
    from charset_normalizer import from_bytes

    if not is_narrow:
        match = from_bytes(content, cp_isolation=_WIDE_ENCODINGS).best()
        return match.encoding if match else None
    # Detection needs words to go by. A few accents give it too little, and are Windows' usual encoding.
    words = b" ".join(dict.fromkeys(re.findall(rb"[\x80-\xff][\x40-\xff]*", content[:_SAMPLE_BYTES])))
    has_words = re.search(rb"[\x80-\xff]{3}", words)
    match = from_bytes(words, cp_isolation=_WINDOWS_ENCODINGS).best() if has_words else None
    return match.encoding if match else "cp1252"
