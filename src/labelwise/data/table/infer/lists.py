"""How a column lists its names, and which of its cells stand for a blank."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import chain

from labelwise.data.table import headings
from labelwise.data.table.cells import soft_label
from labelwise.data.table.lists import BRACKETED, is_put_off, may_be_gap, split_names
from labelwise.data.table.messages import Remarks, override
from labelwise.data.table.options import SEPARATORS, Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import NameLists, separator_name
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import clean, code_of, folded, number
from labelwise.errors import LabelwiseError

_QUOTED_LIST = re.compile(r"""[\[{]\s*['"{].*[\]}]""", re.DOTALL)
_WORD = re.compile(r"[^\d\W]")
_SOFT_NAME = re.compile(r"(.*[:=(] ?0|0?)\.\d*[1-9]\d*\)?")
_WORDS_FOR_NONE = ("none", "n/a")  # A person's answer, and not a program's mark for a gap
_JOINING_WORDS = frozenset(
    {"no", "not", "non", "of", "and", "or", "with", "without", "the", "in", "on", "&", "-"}
)


def has_lists(column: Column) -> bool:
    """Whether cells hold several names beyond doubt."""
    return column.share(BRACKETED.fullmatch) > 0.5 or column.share(lambda cell: "|" in cell) > 0.05


def settle_lists(
    columns: Sequence[Column], options: Options, remarks: Remarks, images_repeat: bool, known: Collection[str]
) -> NameLists:
    """One way to split all the cells. `known` holds the training table's labels, for a table read like it."""
    names = tuple(column.name for column in columns)
    cells = Counter(filter(None, map(clean, chain.from_iterable(column.cells for column in columns))))
    bracketed = sum(count for cell, count in cells.items() if BRACKETED.fullmatch(cell))
    if bracketed > cells.total() / 2 or any(map(_QUOTED_LIST.fullmatch, cells)):
        return NameLists(names, ",", brackets=True)
    if options.separator:
        return NameLists(names, SEPARATORS[options.separator])
    marks = [mark for mark in "|;,\n" if any(mark in cell for cell in cells)]
    if marks[:2] == [";", ","] and not columns[0].heading:  # As in AutoML's list, where a name may hold a `;`
        marks.sort(key=lambda mark: -sum(mark in cell for cell in cells))
    if known:
        spellings = set(map(folded, known))

        def fit(layout: NameLists) -> tuple[int, int]:
            found = [folded(name) in spellings for cell in cells for name in split_names(cell, layout)]
            return sum(found), len(found) if layout.separator != " " else 0

        return max((NameLists(names, mark) for mark in (*marks, None, " ")), key=fit)
    # With a column for each name, or a row for each, a space is part of the name, and a comma may be.
    one_a_cell = len(columns) > 1 or (images_repeat and not headings.names_many(columns[0].heading))
    mark = next(iter(marks), None if one_a_cell else " ")
    splits = mark and (mark in "|\n" or _separates(mark, columns[0], cells, remarks, one_a_cell))
    return NameLists(names, mark if splits else None)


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


def refuse_false_names(sheet: Sheet, lists: NameLists) -> None:
    """0.7 and `cat:0.7` are no names, though 0.5 is one beside 2. Nor is a lone word among 1s and 0s."""
    for column in sheet.named(lists.columns):
        slips = (row for row, cell in enumerate(column.cells) if code_of(cell) is None and _WORD.search(cell))
        if column.nearly_codes and column.share(str.isdigit) > 0.9 and (row := next(slips, None)) is not None:
            raise sheet.refusal(column, row, "1 or 0", "Correct it.")
        names = {cell: split_names(cell, lists) for cell in column.distinct if "." in cell}
        soft = {cell for cell in names if any(map(_SOFT_NAME.fullmatch, names[cell]))}
        if soft and not column.share(lambda cell: (number(cell) or 0) > 1):
            refusal = soft_label(sheet, column, column.first(soft.__contains__))
            raise LabelwiseError(f"{refusal} If they are names, pass {override('labels', column.name)}.")


def gap_words(rows: Rows, lists: NameLists, labels: Collection[str]) -> dict[str, str]:
    """What cells such as `NA` and `TODO` stand for. Nothing, where such words are names."""
    columns = rows.sheet.named(lists.columns)
    cells = {cell for column in columns for cell in column.distinct}
    marks = {cell for cell in cells if may_be_gap(cell) and split_names(cell, lists) == [clean(cell)]}
    if not marks:
        return {}
    names = {cell: split_names(cell, lists) for cell in cells - marks}
    if any(map(may_be_gap, chain.from_iterable(names.values()))):
        return {}
    if len(columns) == 1:  # R fills the unused ones of `tag1, tag2, tag3` with NA
        said = list(zip(rows.opinion_of.tolist(), columns[0].cells, strict=True))
        named = {opinion for opinion, cell in said if names.get(cell)}
        if any(opinion in named for opinion, cell in said if cell in marks):
            return {}
    gaps = [word for word in sorted({*map(clean, marks)} - {*labels}) if folded(word) not in _WORDS_FOR_NONE]
    return {word: "unknown" if is_put_off(word) else "blank" for word in gaps}
