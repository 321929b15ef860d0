"""A file's bytes as text, in the encoding that `data.encoding` names or else in the likeliest."""

import re
from codecs import BOM_UTF8
from io import BytesIO
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from labelwise.data.table.messages import SAVE_AS, Remarks
from labelwise.errors import LabelwiseError

# Not Central European, which on a table's few accents would displace cp1252.
_CODE_PAGES = ["cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5"]
_CANDIDATES = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", *_CODE_PAGES]
# A few accents fit no code page well, and then the commonest should win.
_PRIOR: dict[str | None, float] = {"Windows-1252": 10}
_CURE = "name its encoding, as with data.encoding=cp1250, or save it as UTF-8."


def decode(path: Path, content: bytes, encoding: str | None, remarks: Remarks) -> str:
    # Rows of digits would drown a header's few words. UTF-16, with its NULs, has no ASCII lines to drop.
    telling = islice(filterfalse(bytes.isascii, BytesIO(content)), 100_000)
    lines = content if b"\0" in content else b"".join(telling)
    guesses = chardet.detect_all(
        lines, ignore_threshold=True, max_bytes=len(lines) + 1, include_encodings=_CANDIDATES
    )
    found = max(guesses, key=lambda guess: guess["confidence"] * _PRIOR.get(guess["encoding"], 1))["encoding"]
    # The mark outranks the option, since `review` saves a corrected table with one, whatever the original.
    named = None if content.startswith(BOM_UTF8) else encoding
    if not (chosen := named or found):
        raise LabelwiseError(f"{path} is not text. {SAVE_AS}")
    wrong = f"{path} is not in {f'data.encoding={named}' if named else found}"
    try:
        text = content.decode(chosen).removeprefix("\ufeff")
    except LookupError:
        raise LabelwiseError(f"data.encoding={named} is not known. For {path}, {_CURE}") from None
    except ValueError as error:
        raise LabelwiseError(f"{wrong} ({error}). To read it, {_CURE}") from None
    # UTF-16 and a code page decode each other's bytes without an error: to NULs, or to one endless line.
    if text.count("\0") > len(text) / 10 or (b"\n" in content and "\n" not in text and not text.isascii()):
        raise LabelwiseError(f"{wrong}. To read it, {_CURE}")
    if named and found == "utf-8" and text != content.decode(errors="replace"):
        remarks.warn(f"{path.name} looks like UTF-8, and is read as data.encoding={named} says.")
    if not (named or chosen.lower().startswith("utf")) and (odd := re.search(r"[^\0-\x7f]", text)):
        word = re.findall(r"\w*[^\0-\x7f]\w*", text[max(odd.start() - 20, 0) : odd.end() + 20])
        remarks.warn(f"{path.name} is not UTF-8, and is read as {found}. If {word[0]!r} is misspelt, {_CURE}")
    return text.replace("\0", "")
