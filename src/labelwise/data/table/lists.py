"""Cells that list names: `cat dog`, `cat|hot dog`, `['cat', 'hot dog']`."""

import json
import re
from contextlib import suppress
from functools import lru_cache

from labelwise.data.table.schema import NameLists
from labelwise.data.table.text import PICTURE_SUFFIX, clean, folded, is_blank, is_picture, label_name, number

BRACKETED = re.compile(r"\[.*\]|\{.*\}|\(\s*(['\"\d].*)?\)|set\(\)", re.DOTALL)
_ITEM = re.compile(r"""(?:u|np\.str_\()?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")\)?|([^,\s][^,]*)""")
_NAMED_ITEM = re.compile(rf"""['"](?:name|label)['"]\s*:\s*(?:{_ITEM.pattern})""")
_AFTER_IMAGE = re.compile(rf"({PICTURE_SUFFIX}(?:\?[^\s,;|]*)?) *[,;|\n]\s*|[\s,;|]+(?=https?://)")
_WORDS_FOR_LATER = ("?", "??", "???", "todo", "tbd", "unlabeled", "unlabelled")


def split_names(cell: str, layout: NameLists) -> list[str]:
    text = clean(cell)
    if layout.brackets and BRACKETED.fullmatch(text):
        parts = bracketed_names(text)
    elif layout.brackets and is_blank(text):
        parts = []
    elif layout.separator == " ":
        parts = text.split()
    elif layout.separator:
        parts = re.split(rf"[{re.escape(layout.separator)}\n]", text)
    else:
        parts = [text]
    return list(filter(None, map(_unquoted, parts)))


def split_images(cell: str) -> list[str]:
    """`Rome, May.jpg` is one.

    Examples:
        >>> split_images("Rome, May.jpg; b.png?v=2")
        ['Rome, May.jpg', 'b.png?v=2']
    """
    text = clean(cell)
    parts = (
        bracketed_names(text) if BRACKETED.fullmatch(text) else _AFTER_IMAGE.sub("\\1\0", text).split("\0")
    )
    names = list(filter(None, parts))
    return names if all(is_picture(name) or "://" in name for name in names) else [cell]


def levels_in(path: str, mark: str) -> tuple[str, ...]:
    """From the root to the leaf. Lightroom writes them the other way round, as `cat < Pets`."""
    return tuple(map(label_name, path.split(mark)))[:: -1 if mark == "<" else 1]


@lru_cache(maxsize=2**16)
def _unquoted(name: str) -> str:
    return label_name(re.sub(r"""^\s*(['"])(.+)\1\s*$""", r"\2", name))


def is_put_off(cell: str) -> bool:
    return folded(clean(cell)) in _WORDS_FOR_LATER


def may_be_gap(name: str) -> bool:
    return is_blank(name) or is_put_off(name)


def bracketed_names(text: str) -> list[str]:
    """Not `ast.literal_eval`, which joins NumPy's `['cat' 'dog']` into one name."""
    if re.match(r"""\[?\s*\{\s*(['"])\w+\1\s*:""", text):
        # Objects: Label Studio's `{"choices": […]}`, or TMDB's `[{'id': 16, 'name': 'Animation'}]`.
        if text[0] == "{" and (inside := re.search(r"\[.*\]", text)):
            return bracketed_names(inside[0])
        return [unescaped(single or double or bare) for single, double, bare in _NAMED_ITEM.findall(text)]
    inner = "" if text == "set()" else text[1:-1].strip()
    if all(number(part) is not None for part in inner.split()):
        return inner.replace(",", " ").split()
    return [bare.strip() or unescaped(single or double) for single, double, bare in _ITEM.findall(inner)]


def unescaped(text: str) -> str:
    if "\\" in text:
        with suppress(ValueError):
            return str(json.loads('"' + re.sub(r'(?<!\\)"', r"\"", text.replace("\\'", "'")) + '"'))
    return text
