"""Cells that list names: `cat dog`, `cat|hot dog`, `['cat', 'hot dog']`."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from labelwise.data.table import headings
from labelwise.data.table.layout import NameLists
from labelwise.data.table.messages import Remarks, override
from labelwise.data.table.options import SEPARATORS, Options
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import Code, clean, code_of, folded, is_picture, label_name, number
from labelwise.errors import listed

_BRACKETED = re.compile(r"\[.*\]|\{.*\}|\(\s*(['\"\d].*)?\)|set\(\)", re.DOTALL)
_ITEM = re.compile(r"""(?:u|np\.str_\()?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")\)?|([^,\s][^,]*)""")
_NAMED_ITEM = re.compile(rf"""['"](?:name|label)['"]\s*:\s*(?:{_ITEM.pattern})""")
_QUOTED_LIST = re.compile(r"""[\[{]\s*['"{].*[\]}]""", re.DOTALL)
_WORDS_FOR_NONE = ("none", "n/a")  # A person's answer, and not a program's mark for a gap
_WORDS_FOR_LATER = ("?", "??", "???", "todo", "tbd", "unlabeled", "unlabelled")
_JOINING_WORDS = frozenset(
    {"no", "not", "non", "of", "and", "or", "with", "without", "the", "in", "on", "&", "-"}
)


def split_names(cell: str, layout: NameLists) -> list[str]:
    text = clean(cell)
    if layout.brackets and _BRACKETED.fullmatch(text):
        parts = bracketed_names(text)
    elif layout.brackets and code_of(text) is Code.BLANK:
        parts = []
    elif layout.separator == " ":
        parts = text.split()
    elif layout.separator:
        parts = re.split(rf"[{re.escape(layout.separator)}\n]", text)
    else:
        parts = [text]
    names = (label_name(re.sub(r"""^\s*(['"])(.+)\1\s*$""", r"\2", part)) for part in parts)
    return [name for name in names if name]


def is_put_off(cell: str) -> bool:
    return folded(clean(cell)) in _WORDS_FOR_LATER


def may_be_gap(name: str) -> bool:
    return code_of(name) is Code.BLANK or is_put_off(name)


def gap_marks(
    columns: Sequence[Column], names: dict[str, list[str]], image_of: list[int], labels: Collection[str]
) -> set[str]:
    """The cells, such as `NA` and `TODO`, that stand for a blank. None do where such words are names."""
    words = {name for found in names.values() for name in found if may_be_gap(name)}
    marks = {cell for cell, found in names.items() if len(found) == 1 and found[0] == clean(cell) in words}
    if not marks or any(words.intersection(names[cell]) for cell in names.keys() - marks):
        return set()
    if len(columns) == 1:  # R fills the unused ones of `tag1, tag2, tag3` with NA
        rows = list(zip(image_of, columns[0].cells, strict=True))
        named = {image for image, cell in rows if names[cell] and cell not in marks}
        if any(image in named for image, cell in rows if cell in marks):
            return set()
    return {
        cell for cell in marks if clean(cell) not in labels and folded(clean(cell)) not in _WORDS_FOR_NONE
    }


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
    with suppress(ValueError):
        if "\\" in text:
            return str(json.loads('"' + re.sub(r'(?<!\\)"', r"\"", text.replace("\\'", "'")) + '"'))
    return text


def has_lists(column: Column) -> bool:
    """Whether cells hold several names beyond doubt."""
    return column.share(_BRACKETED.fullmatch) > 0.5 or column.share(lambda cell: "|" in cell) > 0.05


def settle_lists(
    columns: Sequence[Column], options: Options, remarks: Remarks, images_repeat: bool, known: Collection[str]
) -> NameLists:
    """One way to split all the cells. `known` holds the training table's labels, for a table read like it."""
    indices = tuple(column.index for column in columns)
    cells = Counter(filter(None, map(clean, chain.from_iterable(column.cells for column in columns))))
    bracketed = sum(count for cell, count in cells.items() if _BRACKETED.fullmatch(cell))
    if bracketed > cells.total() / 2 or any(map(_QUOTED_LIST.fullmatch, cells)):
        return NameLists(indices, ",", brackets=True)
    if options.separator:
        return NameLists(indices, SEPARATORS[options.separator])
    marks = [mark for mark in "|;,\n" if any(mark in cell for cell in cells)]
    if marks[:2] == [";", ","] and not columns[0].heading:  # As in AutoML's list, where a name may hold a `;`
        marks.sort(key=lambda mark: -sum(mark in cell for cell in cells))
    if known:
        spellings = set(map(folded, known))

        def fit(layout: NameLists) -> tuple[int, int]:
            found = [folded(name) in spellings for cell in cells for name in split_names(cell, layout)]
            return sum(found), len(found) if layout.separator != " " else 0

        return max((NameLists(indices, mark) for mark in (*marks, None, " ")), key=fit)
    # With a column for each name, or a row for each, a space is part of the name, and a comma may be.
    one_a_cell = len(columns) > 1 or (images_repeat and not headings.names_many(columns[0].heading))
    mark = next(iter(marks), None if one_a_cell else " ")
    splits = mark and (mark in "|\n" or _separates(mark, columns[0], cells, remarks, one_a_cell))
    return NameLists(indices, mark if splits else None)


def _separates(mark: str, column: Column, cells: Counter[str], remarks: Remarks, one_a_cell: bool) -> bool:
    """Is `haze primary` two names, and `golden retriever` one? Names in lists turn up in other company."""
    parts = {cell: tuple(filter(None, map(str.strip, cell.casefold().split(mark)))) for cell in cells}
    phrases = {cell: names for cell, names in parts.items() if len(names) > 1}
    if not phrases:
        return mark != " "
    company = Counter(name for names in set(parts.values()) for name in set(names))
    if all(number(name) is not None for name in company):
        return True

    def share(test: Callable[[tuple[str, ...]], bool]) -> float:
        return sum(map(test, phrases.values())) / len(phrases)

    recombined = share(lambda names: all(company[name] > 1 for name in names))
    plural = headings.names_many(column.heading)
    # In a table of a few rows, nothing has had the chance to recombine.
    large = cells.total() >= 3 * len(cells) or (len(cells) >= 8 and len(phrases) < len(cells) / 2)
    if mark != " ":
        if plural or recombined >= 0.2 or not (cells.total() >= 3 * len(cells) or one_a_cell):
            return True
        split, sure = False, False
    elif share(lambda names: not _JOINING_WORDS.isdisjoint(names)) >= 0.5:
        split, sure = False, recombined < 0.2
    elif recombined >= 0.5 or share(lambda names: any("_" in name for name in names)) >= 0.5:
        split, sure = True, recombined >= 0.8 and len(phrases) >= 10
    else:
        always_together = not recombined and any(cells[cell] > 1 for cell in phrases)
        split = (plural or not column.heading) and not (large or always_together)
        sure = large and recombined < 0.2
    if not sure:
        example = next(iter(phrases))
        reading = f"{len(phrases[example])} labels" if split else "one label"
        other = "none" if split else separator_name(mark)
        remarks.warn(f"{example!r} in {column} is read as {reading}. If not, pass data.separator={other}.")
    return split


def separator_name(mark: str) -> str:
    return next((name for name, known in SEPARATORS.items() if known == mark), "line")


def odd_names(labels: Sequence[str]) -> Iterator[str]:
    """A warning for names that are more likely a slip in the table than a label."""
    names = set(labels)
    parts = {name: re.split(r"\s*[|;,/+]\s*", name) for name in labels}
    if joined := [name for name in labels if len(parts[name]) > 1 and names.issuperset(parts[name])]:
        yield f"Read as one label each: {listed(map(repr, joined))}. data.separator says what splits them."
    if files := [name for name in labels if is_picture(name)]:
        yield f"Some labels are file names: {listed(files)}. Put quotes around a name that has a comma."
    if blanks := [name for name in labels if code_of(name) is Code.BLANK]:
        yield f"{blanks[0]!r} is read as a label. If it means no label, pass {override('ignore', blanks[0])}."
