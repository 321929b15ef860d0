"""A table of any model's scores: one column a label, or one row for each image and label."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise.data.table import headings
from labelwise.data.table.cells import numbered
from labelwise.data.table.image_column import find_image_column, image_names
from labelwise.data.table.options import Options
from labelwise.data.table.remarks import Remarks
from labelwise.data.table.sheet import Column, Sheet, read_sheet
from labelwise.data.table.text import clean, label_name, number
from labelwise.errors import LabelwiseError, listed


@dataclass(frozen=True, eq=False)
class ScoreTable:
    images: list[str]
    labels: list[str]
    scores: NDArray[np.float64]
    remarks: Remarks


def read_scores(path: Path, labels: tuple[str, ...]) -> ScoreTable:
    """`labels` are those expected. A column of that name is read as scores, whatever it looks like."""
    remarks = Remarks()
    sheet = read_sheet(path, remarks)
    named = filter(None, map(sheet.find, labels))
    expected = [column for column in named if column.share(_is_number) > 0.5 or not column.sample]
    image = find_image_column(sheet, Options(), besides=expected if sheet.header_row is not None else ())
    names = image_names(sheet, image)
    others = [column for column in sheet.columns if column is not image]
    label = next((column for column in others if _names_labels(column) and column not in expected), None)
    values = [column for column in others if headings.names_score(column.heading)]
    if label and values and len(expected) < 2:
        value = sheet.find("probability") or values[0]
        remarks.notes.append(f"Scores in {value.name}, with one row for each image and label.")
        return _by_rows(sheet, names, label, value, remarks)
    columns = [column for column in others if column in expected or _holds_scores(column)]
    return _by_columns(sheet, names, columns, remarks)


def _names_labels(column: Column) -> bool:
    tests = (headings.names_one, headings.names_many, headings.names_one_loosely)
    return any(test(column.heading) for test in tests)


def _is_number(cell: str) -> bool:
    return _score(cell) is not None


def _holds_scores(column: Column) -> bool:
    """Whole numbers under a heading that is no label's are an id or a count."""
    is_numeric = column.share(_is_number) > 0.5 and column.share(str.isdigit) < 1
    return is_numeric and not headings.names_record(column.heading)


def _by_columns(sheet: Sheet, names: list[str], columns: list[Column], remarks: Remarks) -> ScoreTable:
    if not columns:
        raise LabelwiseError(
            f"{sheet.path} has no scores among {listed(column.name for column in sheet.columns)}. "
            "It needs a column of numbers for each label, or the columns image, label and probability."
        )
    labels = [column.name for column in columns]
    if twice := sorted({name for name in labels if labels.count(name) > 1}):
        raise LabelwiseError(f"{sheet.path} has two columns named {listed(twice)}. Rename or remove one.")
    scores = np.stack([_numbers(sheet, column) for column in columns], axis=1)
    images, image_of = numbered(names)
    return ScoreTable(images, labels, _placed(sheet, names, image_of, scores, len(images)), remarks)


def _by_rows(sheet: Sheet, names: list[str], label: Column, value: Column, remarks: Remarks) -> ScoreTable:
    images, image_of = numbered(names)
    spelt = {cell: label_name(cell) for cell in label.distinct}
    labels, label_of = numbered([spelt[cell] for cell in label.cells])
    cells = image_of * len(labels) + label_of
    if len(given := np.unique(cells)) < len(images) * len(labels):
        gap = int(np.searchsorted(given - np.arange(len(given)), 1))
        raise LabelwiseError(
            f"{sheet.path} has no score for {labels[gap % len(labels)]} in {images[gap // len(labels)]}. "
            "Average precision needs a score for every image and label, not only the highest."
        )
    scores = _placed(sheet, names, cells, _numbers(sheet, value)[:, None], len(given))
    return ScoreTable(images, labels, scores.reshape(len(images), len(labels)), remarks)


def _placed(
    sheet: Sheet, names: list[str], places: NDArray[np.intp], scores: NDArray[np.float64], count: int
) -> NDArray[np.float64]:
    """Each row of scores in its place. Rows may repeat, as a distributed sampler's do, if they agree."""
    placed = np.empty((count, scores.shape[1]))
    placed[places] = scores
    for position in np.flatnonzero((placed[places] != scores).any(axis=1))[:1]:
        raise LabelwiseError(
            f"{sheet.at(position)}: {names[position]} has other scores in a later row. Keep one of the two."
        )
    return placed


def _score(cell: str) -> float | None:
    text = clean(cell)
    value = number(text.removesuffix("%"))
    return value / 100 if value is not None and text.endswith("%") else value


def _numbers(sheet: Sheet, column: Column) -> NDArray[np.float64]:
    try:
        values = np.array(column.cells, np.float64)
    except ValueError:
        values = np.array([_score(cell) for cell in column.cells], np.float64)
    for position in np.flatnonzero(np.isnan(values))[:1]:
        raise LabelwiseError(
            f"{sheet.at(position)}: {column.name} is {clean(column.cells[position])!r}, not a score. "
            "Fill it in, or remove the row."
        )
    return values
