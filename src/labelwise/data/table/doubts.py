"""Warnings for labels that are more likely a slip in the table, or in its reading."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress

from labelwise.data.table.messages import override
from labelwise.data.table.text import Code, code_of, is_picture, number
from labelwise.data.ties import Numbers
from labelwise.errors import listed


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


def strays(labels: Sequence[str], counts: Numbers, rows: int, may_be_remarks: bool) -> Iterator[str]:
    """A remark in every row, or an id or a date in each, looks like one more name in the list."""
    if may_be_remarks and (name := next(compress(labels, counts > max(5, 0.9 * rows)), None)):
        yield f"Most rows name {name!r}. If it is no label, pass {override('ignore', name)}."
    if len(lone := list(compress(labels, counts == 1))) > max(5, 0.8 * rows):
        yield (
            f"{len(lone):,} labels are in one row each: {listed(lone, 3)}. If they are ids, dates or "
            "notes, give them a column of their own with a heading, or remove them."
        )


def may_be_counts(name: str, lists: Iterable[Sequence[str] | None]) -> Iterator[str]:
    """`[0, 2, 0]` in every row may list labels by number, or count each label's objects."""
    rows = list(filter(None, lists))
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return
    repeating = next((row for row in rows if len(set(row)) < len(row)), None)
    if repeating and None not in map(number, set(chain.from_iterable(rows))):
        yield (
            f"{name} has {len(repeating):,} numbers in every row, as in {listed(repeating, 8)}, and each "
            "number is read as a label. If each place counts or grades a label, write it as 1 or 0."
        )
