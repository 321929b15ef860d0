"""The table that a person fills in: `image,label,value`, and whatever a spreadsheet has made of it since."""

import csv
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.audit.sample import DEFAULT_COUNT, Batch, Sample
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table import headings
from labelwise.data.table.body import read_sheet
from labelwise.data.table.own_columns import DECIDED
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.spreadsheet import as_text, from_text
from labelwise.data.table.text import Code, clean, code_of, folded, label_name, number
from labelwise.errors import LabelwiseError, listed

HOW_TO_ANSWER = "1 if the image shows the label, 0 if it does not, or ? if you cannot tell"
BLANK, NO_ROW = -2, -3  # Beside present, absent, and unknown for a ?

_FILL_IN = "Fill in the table that `labelwise audit --out` wrote, and keep its headings."
_SPELT = {PRESENT: "1", ABSENT: "0", UNKNOWN: "?", BLANK: "", NO_ROW: ""}
_MEANT = {Code.YES: PRESENT, Code.NO: ABSENT, Code.BLANK: BLANK}
# Of a sample's rows, for its count to be told from them. With fewer, they may as well be another file's.
_LEAST_KEPT = 0.4

Values = NDArray[np.int8]


def write_questions(path: Path, sample: Sample, values: Values) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["image", "label", "value"])
        for (image, label), value in zip(sample.questions, values.tolist(), strict=True):
            table.writerow([as_text(image), as_text(label), _SPELT[value]])


def holds_answers(path: Path) -> bool:
    try:
        return bool(_columns(read_sheet(path))[-1].sample)
    except LabelwiseError:
        return False


@dataclass(frozen=True, eq=False)
class Answers:
    sheet: Sheet
    image: Column
    label: Column
    values: Values  # For each row

    @classmethod
    def read(cls, path: Path) -> Self:
        sheet = read_sheet(path)
        for warning in sheet.remarks.warnings:
            console.warn(f"{path}: {warning}")
        if (decided := sheet.find(DECIDED)) and decided.sample:
            raise LabelwiseError(f"{path} holds a model's tags, which cannot judge a model's. {_FILL_IN}")
        image, label, value = _columns(sheet)
        return cls(sheet, image, label, _values(sheet, value))

    def lined_up(self, batch: Batch, count: int | None, seed: int, source: Path) -> tuple[Sample, Values]:
        """The sample that these rows are of, and its answers. A deleted row is one that was not answered."""
        most = max(Counter(self.label.cells).values())
        reach = count or max(DEFAULT_COUNT, 10 * math.ceil(most / _LEAST_KEPT / 10))
        sample = batch.draw(reach, seed)
        places = self._places(sample)
        count = count or _count_of(sample, places)
        if (is_stray := (places < 0) | (sample.turn[places] > count)).any():
            raise self._strays(np.flatnonzero(is_stray), source)
        return sample.cut_to(count), self._merged(places, len(sample))[sample.turn <= count]

    def _merged(self, places: NDArray[np.intp], questions: int) -> Values:
        values = np.full(questions, NO_ROW, np.int8)
        for value in (BLANK, UNKNOWN, ABSENT, PRESENT):
            values[places[self.values == value]] = value
        if len(clashes := np.flatnonzero((self.values == ABSENT) & (values[places] == PRESENT))):
            values[places[clashes]] = UNKNOWN
            console.warn(f"{self.sheet.at(clashes[0])}: another row says the opposite, so it counts as ?.")
        return values

    def _places(self, sample: Sample) -> NDArray[np.intp]:
        """Each row's question, or −1."""
        image_named, label_named = _finder(sample.images), _finder(sample.labels)
        places = {question: place for place, question in enumerate(sample.questions)}
        rows = zip(map(image_named, self.image.cells), map(label_named, self.label.cells), strict=True)
        return np.array([places.get(row, -1) for row in rows], np.intp)

    def _strays(self, positions: NDArray[np.intp], source: Path) -> LabelwiseError:
        first, rows = positions[0], [self.sheet.body[position] + 1 for position in positions]
        question = f"{clean(self.label.cells[first])!r} in {clean(self.image.cells[first])!r}"
        if len(rows) <= max(1, len(self.values) / 10):
            cure = f"Only random rows count, so remove or restore what was changed: row {listed(rows)}."
        else:
            cure = (
                f"In all, {len(rows):,} rows are not. Name the tags that it was drawn from, as they were "
                "then, and give the same --count and --seed. Change nothing in it but the values."
            )
        return LabelwiseError(f"{self.sheet.at(first)}: {question} is not in the sample of {source}. {cure}")


def _columns(sheet: Sheet) -> list[Column]:
    tests = {"image": headings.names_image, "label": headings.names_one, "value": headings.names_value}
    columns = []
    for name, test in tests.items():
        if not (column := sheet.find(name) or next((c for c in sheet.columns if test(c.heading)), None)):
            raise LabelwiseError(f"{sheet.path} has no column headed {name}. {_FILL_IN}")
        columns.append(column)
    return columns


def _values(sheet: Sheet, column: Column) -> Values:
    codes = {cell: code_of(cell) for cell in column.distinct}
    marks = {clean(cell).casefold() for cell, code in codes.items() if code is Code.YES}
    # An x alone is a tick, but among other ticks it may well be a cross.
    odd = {
        cell for cell, code in codes.items() if code is None or (len(marks) > 1 and clean(cell) in ("x", "X"))
    }
    for position, cell in enumerate(column.cells):
        if cell in odd:
            raise LabelwiseError(f"{sheet.at(position)}: {column} is {clean(cell)!r}. Write {HOW_TO_ANSWER}.")
    meant = {cell: _MEANT.get(code, UNKNOWN) for cell, code in codes.items() if code is not None}
    return np.array([meant[cell] for cell in column.cells], np.int8)


def _finder(names: Iterable[str]) -> Callable[[str], str]:
    """From a cell to the name that it holds: as it was written, or else the only one that is like it."""
    exact = set(names)
    alike: dict[object, str] = {}
    for name in exact:
        # Excel takes UTF-8 for the Western code page.
        for key in {_likeness(name), _likeness(name.encode().decode("cp1252", "replace"))}:
            alike[key] = "" if key in alike else name
    return lambda cell: from_text(cell) if from_text(cell) in exact else alike.get(_likeness(cell), "")


def _likeness(name: str) -> object:
    """What a spreadsheet leaves of a name: `007` comes back as 7, and `true` as TRUE."""
    text = folded(label_name(name)).replace("\\", "/")
    return text if (value := number(text)) is None else str(value)


def _count_of(sample: Sample, places: NDArray[np.intp]) -> int:
    """The count that the rows at these places were drawn with. A label with no row at all has no say."""
    is_given = np.isin(np.arange(len(sample)), places)
    given = sample.turn[is_given]
    least = int(given.max(initial=0))
    is_expected = np.isin(sample.label_of, sample.label_of[is_given]) & (sample.turn <= least)
    if not len(gone := sample.turn[is_expected & ~is_given]):
        return least
    later = int((given >= gone.min()).sum())
    if least > DEFAULT_COUNT and later / (later + len(gone)) < _LEAST_KEPT:
        return max(int(gone.min()) - 1, DEFAULT_COUNT)  # The later ones are strays.
    return math.ceil(least / 10) * 10  # The last may be among the deleted, and people choose round counts.
