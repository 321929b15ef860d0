"""Cells that list names: `cat dog`, `cat|hot dog`, `['cat', 'hot dog']`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from json import loads

from labelwise.data.table import headings
from labelwise.data.table.layout import NameLists
from labelwise.data.table.options import SEPARATORS, Options
from labelwise.data.table.remarks import Remarks
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import clean, label_name, number

_BRACKETED = re.compile(r"\[.*\]|\{.*\}|\(\s*(['\"\d].*)?\)|set\(\)", re.DOTALL)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_JOINING_WORDS = frozenset(
    {"no", "not", "non", "of", "and", "or", "with", "without", "the", "in", "on", "&", "-"}
)


def split_names(cell: str, layout: NameLists) -> list[str]:
    text = clean(cell)
    if layout.brackets and _BRACKETED.fullmatch(text):
        parts = bracketed_names(text)
    elif layout.separator == " ":
        parts = text.split()
    elif layout.separator:
        parts = re.split(rf"[{re.escape(layout.separator)}\n]", text)
    else:
        parts = [text]
    return [name for name in map(label_name, parts) if name]


def bracketed_names(text: str) -> list[str]:
    """Not `ast.literal_eval`, which joins NumPy's `['cat' 'dog']` into one name."""
    inner = "" if text == "set()" else text[1:-1].strip()
    if re.match(r"""(u|np\.str_\()?['"]""", inner):
        return [_unescaped(single or double) for single, double in _QUOTED.findall(inner)]
    if all(number(part) is not None for part in inner.split()):
        return inner.replace(",", " ").split()
    return inner.split(",")


def _unescaped(text: str) -> str:
    with suppress(ValueError):
        if "\\" in text:
            return str(loads('"' + re.sub(r'(?<!\\)"', r"\"", text.replace("\\'", "'")) + '"'))
    return text


def has_lists(column: Column) -> bool:
    """Whether cells hold several names beyond doubt."""
    return column.share(_BRACKETED.fullmatch) > 0.5 or column.share(lambda cell: "|" in cell) > 0.05


def settle_lists(
    columns: Sequence[Column],
    options: Options,
    remarks: Remarks,
    *,
    images_repeat: bool,
    known: Collection[str] = (),
) -> NameLists:
    """One way to split all the cells. `known` holds the training table's labels, for a table read like it."""
    indices = tuple(column.index for column in columns)
    cells: Counter[str] = Counter()
    for column in columns:
        for cell, count in Counter(column.cells).items():
            cells[clean(cell)] += count
    del cells[""]
    if sum(count for cell, count in cells.items() if _BRACKETED.fullmatch(cell)) > cells.total() / 2:
        return NameLists(indices, ",", brackets=True)
    if options.separator:
        return NameLists(indices, SEPARATORS[options.separator])
    marks = [mark for mark in "|;,\n" if any(mark in cell for cell in cells)]
    if known:
        folded = {name.casefold() for name in known}

        def recognised(layout: NameLists) -> int:
            return sum(name.casefold() in folded for cell in cells for name in split_names(cell, layout))

        return max((NameLists(indices, mark) for mark in (*marks, None, " ")), key=recognised)
    if marks:
        return NameLists(indices, marks[0])
    on_spaces = len(columns) == 1 and not images_repeat and _splits_on_spaces(columns[0], cells, remarks)
    return NameLists(indices, " " if on_spaces else None)


def _splits_on_spaces(column: Column, cells: Counter[str], remarks: Remarks) -> bool:
    """Is `haze primary` two names, and `golden retriever` one? Names in lists turn up in other company."""
    parts = {cell: cell.casefold().split() for cell in cells}
    phrases = {cell: words for cell, words in parts.items() if len(words) > 1}
    if not phrases:
        return False
    company = Counter(word for words in {tuple(words) for words in parts.values()} for word in set(words))
    if all(number(word) is not None for word in company):
        return True
    recombined = sum(all(company[word] > 1 for word in words) for words in phrases.values()) / len(phrases)
    joined = sum(not _JOINING_WORDS.isdisjoint(words) for words in phrases.values()) / len(phrases)
    plural = headings.names_many(column.heading)
    repeated = cells.total() >= 3 * len(cells)
    if joined >= 0.5:
        split = False
    elif recombined >= 0.5 or any("_" in word for words in phrases.values() for word in words):
        split = True
    else:
        split = plural and not repeated
    if not (len(phrases) >= 10 and recombined >= 0.8 if split else repeated and recombined < 0.2):
        example = next(iter(phrases))
        reading, other = (f"{len(phrases[example])} labels", "none") if split else ("one label", "space")
        remarks.warnings.append(
            f"{example!r} in {column.name} is read as {reading}. If that is wrong, pass data.separator={other}."
        )
    return split
