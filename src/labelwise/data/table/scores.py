"""A table of any model's scores: one column a label, or one row for each image and label."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.manifest import PRESENT, Manifest
from labelwise.data.table import headings
from labelwise.data.table.body import read_sheet
from labelwise.data.table.infer.images import find_image_columns, has_queries
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import Matches, match_labels, match_names, unmatched
from labelwise.data.table.messages import counted
from labelwise.data.table.namesakes import could_be_one
from labelwise.data.table.options import Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import Schema
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import clean, label_name, score
from labelwise.data.ties import numbered
from labelwise.errors import LabelwiseError, listed


@dataclass(frozen=True, eq=False)
class ScoreTable:
    sheet: Sheet
    images: list[str]
    labels: Sequence[str]
    scores: NDArray[np.float64]
    is_yes: NDArray[np.bool_] | None = None  # Where `predict` has decided under a promise

    def lined_up_with(
        self, table: LabelFile
    ) -> tuple[tuple[NDArray[np.intp], ...], Manifest, dict[str, list[str]]]:
        """The cells and the truth for what both tables have, and the names that only one has."""
        labels_path, scores_path = table.path, self.sheet.path
        images, labels = table.manifest.images.tolist(), list(table.manifest.labels)
        ending = f"in {scores_path}. Write enough of each path, in both tables, to tell the images apart."
        rows = match_names(images, self.images, table.at, ending)
        if not table.has_addresses:
            rows = self._in_the_same_folders(table, rows)
        columns = match_labels(labels, self.labels)
        if not (rows and columns):
            what, own, theirs = ("labels", labels, self.labels) if rows else ("images", images, self.images)
            raise LabelwiseError(
                f"The tables have no {what} in common: {labels_path} has {listed(own, 3)}, "
                f"and {scores_path} has {listed(theirs, 3)}. Name them the same way in both."
            )
        # A list of names that never mentions a label says that no image has it, which counts in per-image AP.
        unnamed = unmatched(self.labels, columns.values())
        if unnamed and table.lists_every_positive and not (table.settled.labels or table.settled.ignore):
            console.note(f"{labels_path} never names {listed(unnamed)}: absent from every image.")
            labels += unnamed
            columns = match_labels(labels, self.labels)

        left_out = {
            "images_without_scores": _lone("image", unmatched(images, rows), labels_path),
            "images_without_labels": _lone("image", unmatched(self.images, rows.values()), scores_path),
            "labels_without_scores": _lone("label", unmatched(labels, columns), labels_path),
            "scores_without_labels": _lone("label", unmatched(self.labels, columns.values()), scores_path),
        }
        kept = tuple(labels[label] for label in columns)
        truth = table.in_labels(kept).by_people().take(np.array([*rows]))
        if not (truth.targets == PRESENT).any():
            raise LabelwiseError(
                f"{labels_path} has no label present in the images that {scores_path} scores."
            )
        return np.ix_([*rows.values()], [*columns.values()]), truth, left_out

    def _in_the_same_folders(self, table: LabelFile, rows: Matches) -> Matches:
        pairs = {row: (str(table.manifest.images[row]), self.images[match]) for row, match in rows.items()}
        kept = {row: rows[row] for row, pair in pairs.items() if could_be_one(*pair)}
        if pairs and not kept:
            row, (own, theirs) = next(iter(pairs.items()))
            raise LabelwiseError(
                f"{table.at(row)}: {own} may be another picture than {theirs} in {self.sheet.path}, which is "
                "in another folder. If they are the same, name the folder the same way in both tables."
            )
        return kept


def _lone(noun: str, names: list[str], path: Path) -> list[str]:
    if names:
        console.warn(f"Left out {counted(len(names), noun)} that only {path} has: {listed(names)}.")
    return names


def read_scores(path: Path, labels: tuple[str, ...]) -> ScoreTable:
    """`labels` are those expected. A column of that name is read as scores, whatever it looks like."""
    sheet = read_sheet(path)
    named = filter(None, map(sheet.find, labels))
    expected = {column for column in named if column.share(_is_number) > 0.5 or not column.sample}
    (image,) = find_image_columns(sheet, Options(), besides=expected if sheet.header_row is not None else ())
    rows = Rows.of(sheet, Schema((image.name,), drops_query=has_queries((image,), Options())))
    rows.require_names()
    names = rows.names
    others = [column for column in sheet.columns if column is not image]
    label = next((c for c in others if headings.names_labels(c.heading) and c not in expected), None)
    values = [column for column in others if headings.names_score(column.heading)]
    if label and values and len(expected) < 2:
        value = sheet.find("probability") or values[0]
        sheet.remarks.note(f"Scores in {value}, with one row for each image and label.")
        return _by_rows(sheet, names, label, value)
    columns = [column for column in others if column in expected or _holds_scores(column)]
    return _by_columns(sheet, names, columns)


def _is_number(cell: str) -> bool:
    return score(cell) is not None


def _holds_scores(column: Column) -> bool:
    """Whole numbers under a heading that is no label's are an id or a count."""
    is_numeric = column.share(_is_number) > 0.5 and column.share(str.isdigit) < 1
    return is_numeric and not headings.names_record(column.heading)


def _by_columns(sheet: Sheet, names: list[str], columns: list[Column]) -> ScoreTable:
    if not columns:
        raise LabelwiseError(
            f"{sheet.path} has no scores among {listed(sheet.columns)}. "
            "It needs a column of numbers for each label, or the columns image, label and probability."
        )
    labels = sheet.distinct_names(columns)
    scores = np.stack([_numbers(sheet, column) for column in columns], axis=1)
    images, image_of = numbered(names)
    return ScoreTable(sheet, images, labels, _placed(sheet, names, image_of, scores, len(images)))


def _by_rows(sheet: Sheet, names: list[str], label: Column, value: Column) -> ScoreTable:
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
    shape, is_yes = (len(images), len(labels)), None
    if (decision := sheet.find("decision")) and set(decision.distinct) <= {"yes", "no", "ask"}:
        is_yes = np.zeros(shape, bool)
        is_yes.flat[cells] = np.array(decision.cells) == "yes"
    return ScoreTable(sheet, images, labels, scores.reshape(shape), is_yes)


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


def _numbers(sheet: Sheet, column: Column) -> NDArray[np.float64]:
    try:
        values = np.array(column.cells, np.float64)
    except ValueError:
        values = np.array(list(map(score, column.cells)), np.float64)
    for position in np.flatnonzero(np.isnan(values))[:1]:
        raise LabelwiseError(
            f"{sheet.at(position)}: {column} is {clean(column.cells[position])!r}, not a score. "
            "Fill it in, or remove the row."
        )
    return values
