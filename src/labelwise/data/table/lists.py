"""Cells that list names: `cat dog`, `cat|hot dog`, `['cat', 'hot dog']`."""

import json
import re
from contextlib import suppress
from functools import lru_cache

from labelwise.data.table.schema import NameLists
from labelwise.data.table.text import clean, folded, is_blank, label_name, number

BRACKETED = re.compile(r"\[.*\]|\{.*\}|\(\s*(['\"\d].*)?\)|set\(\)", re.DOTALL)
_ITEM = re.compile(r"""(?:u|np\.str_\()?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")\)?|([^,\s][^,]*)""")
_NAMED_ITEM = re.compile(rf"""['"](?:name|label)['"]\s*:\s*(?:{_ITEM.pattern})""")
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
