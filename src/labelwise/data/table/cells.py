"""From the label columns to the matrix of targets, for each of the three layouts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, MAX_LABELS, PRESENT, UNKNOWN
from labelwise.data.table.codes import Code, read_codes, settle, spellings
from labelwise.data.table.files import WHITESPACE
from labelwise.data.table.label_columns import LabelColumns
from labelwise.data.table.layout import ColumnPerLabel, Layout, NameLists, RowPerLabel
from labelwise.data.table.lists import odd_names, separator_name, settle_lists, split_names
from labelwise.data.table.options import Options
from labelwise.data.table.remarks import Remarks, counted
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import clean, folded, label_name, natural_order
from labelwise.errors import LabelwiseError, did_you_mean, listed

MAX_TARGETS = 2_000_000_000

Key = TypeVar("Key")
Codes = NDArray[np.int8]
Positions = NDArray[np.intp]


def numbered(keys: Sequence[Key]) -> tuple[list[Key], Positions]:
    """The distinct keys in order of appearance, and each key's place among them."""
    places: dict[Key, int] = {}
    place_of = np.array([places.setdefault(key, len(places)) for key in keys], np.intp)
    return list(places), place_of


@dataclass(frozen=True, eq=False)
class Labelled:
    labels: tuple[str, ...]
    targets: NDArray[np.int8]
    layout: Layout
    settled: Options


@dataclass(frozen=True, eq=False)
class CellReader:
    sheet: Sheet
    image_of: Positions  # For each row of the body, its image
    options: Options
    remarks: Remarks
    known: Collection[str] = ()  # The training table's labels, for a table read like it

    @property
    def images(self) -> int:
        return int(self.image_of.max()) + 1

    def read(self, columns: LabelColumns) -> Labelled:
        if columns.value:
            return self._chosen(self._pairs(columns.names[0], columns.value))
        return self._chosen(self._lists(columns.names)) if columns.names else self._flags(columns.flags)

    def _flags(self, columns: tuple[Column, ...]) -> Labelled:
        labels = tuple(column.name for column in columns)
        self._require_size(len(labels))
        if twice := [name for name, count in Counter(labels).items() if count > 1]:
            raise LabelwiseError(
                f"{self.sheet.path} has two columns named {listed(twice)}. Rename or remove one."
            )
        codes = np.empty((len(self.image_of), len(columns)), np.int8)
        for label, column in enumerate(columns):
            codes[:, label] = read_codes(self.sheet, column)
        if columns:
            self._require_whole_rows(columns, codes)
            self.remarks.notes.append(f"One column a label: {listed(labels, 8)}.")
        if self.images < len(codes):
            rows, places = np.nonzero(codes != Code.BLANK)
            codes = self._merged(rows, places, codes[rows, places], len(labels))
        targets, settled = settle(codes, self.options, self.remarks, "blank cell")
        layout = ColumnPerLabel(tuple(column.index for column in columns), spellings(columns, settled))
        return Labelled(labels, targets, layout, settled)

    def _require_whole_rows(self, columns: tuple[Column, ...], codes: Codes) -> None:
        """A cell too many or too few shifts every label after it."""
        sheet = self.sheet
        if columns[0].heading and (
            column := next((column for column in columns if not column.heading), None)
        ):
            position = next(position for position, cell in enumerate(column.cells) if clean(cell))
            raise LabelwiseError(
                f"{sheet.at(position)} has a value in column {column.index + 1}, which has no heading. "
                f"Correct the row or the header, or pass data.ignore={column.name}."
            )
        if sheet.delimiter is None:
            return
        lengths = np.array([len(sheet.rows[index]) for index in sheet.body])
        last = (
            sheet.columns[-1]
            if sheet.delimiter == WHITESPACE
            else max(columns, key=lambda column: column.index)
        )
        short = lengths <= last.index
        # Where blanks are in ordinary use, a row may end at its last value.
        uses_blanks = (codes[~short] == Code.BLANK).any() or (codes == Code.YES).sum() == (
            codes != Code.BLANK
        ).sum()
        if short.any() and (sheet.delimiter == WHITESPACE or not uses_blanks):
            position = int(
                short.argmax() if sheet.header_row is not None or short.mean() <= 0.5 else short.argmin()
            )
            expected = last.index + 1 if short[position] else np.bincount(lengths).argmax()
            raise LabelwiseError(
                f"{sheet.at(position)} has {counted(lengths[position], 'cell')}, not {expected}. "
                "Correct the row."
            )

    def _lists(self, columns: tuple[Column, ...]) -> Labelled:
        first = columns[0]
        repeat = self.images < 0.9 * len(set(zip(self.image_of.tolist(), first.cells, strict=True)))
        lists = settle_lists(columns, self.options, self.remarks, images_repeat=repeat, known=self.known)
        names = {cell: split_names(cell, lists) for column in columns for cell in column.distinct}
        self._refuse_vectors(first, [parts for parts in names.values() if parts])
        by_cell = [names[cell] for column in columns for cell in column.cells]
        labels, places = self._vocabulary(list(chain.from_iterable(by_cell)))
        targets = np.full((self.images, len(labels)), ABSENT, np.int8)
        targets[np.repeat(np.tile(self.image_of, len(columns)), list(map(len, by_cell))), places] = PRESENT

        layout: Layout = lists
        if repeat and lists == NameLists((first.index,), None):
            layout = RowPerLabel(first.index, None)
            self.remarks.notes.append(f"One row for each image and label, with the names in {first.name}.")
        else:
            self.remarks.notes.append(
                f"Label names in {listed(column.name for column in columns)}, {_described(lists)}."
            )
        if (empty := ~targets.any(axis=1)).any():
            meaning = "unknown" if self.options.blank == "unknown" else "absent"
            targets[empty] = UNKNOWN if meaning == "unknown" else ABSENT
            self.remarks.notes.append(
                f"{counted(int(empty.sum()), 'image')} with no label named: all {meaning} (data.blank)."
            )
        return Labelled(labels, targets, layout, self.options)

    def _refuse_vectors(self, column: Column, lists: list[list[str]]) -> None:
        only_codes = set(chain.from_iterable(lists)) <= {"0", "1", "-1"}
        if only_codes and any(len(set(names)) < len(names) for names in lists):
            raise LabelwiseError(
                f"{self.sheet.path}: {column.name} holds a row of 1s and 0s in each cell, with no names. "
                "Give each label a column of its own, or list the names of those present."
            )

    def _pairs(self, label: Column, value: Column) -> Labelled:
        names = {cell: label_name(cell) for cell in label.distinct}
        rows = np.flatnonzero([bool(names[cell]) for cell in label.cells])
        labels, places = self._vocabulary([name for cell in label.cells if (name := names[cell])])
        self.remarks.notes.append(
            f"One row for each image and label, with names in {label.name} and answers in {value.name}."
        )
        codes = self._merged(rows, places, read_codes(self.sheet, value)[rows], len(labels))
        targets, settled = settle(codes, self.options, self.remarks, "unanswered pair")
        spelling = spellings([value], settled)[0]
        return Labelled(labels, targets, RowPerLabel(label.index, value.index, spelling), settled)

    def _merged(self, rows: Positions, places: Positions, codes: Codes, labels: int) -> Codes:
        """Codes for each image and label. Where an image's rows say both yes and no, neither is believed."""
        merged = np.full(self.images * labels, Code.BLANK, np.int8)
        cells = self.image_of[rows] * labels + places
        for code in (Code.UNSURE, Code.MINUS_ONE, Code.NO, Code.YES):
            merged[cells[codes == code]] = code
        no = Code.NO if (codes == Code.NO).any() else Code.MINUS_ONE
        if (clashes := (codes == no) & (merged[cells] == Code.YES)).any():
            merged[cells[clashes]] = Code.DISPUTED
            self.remarks.warnings.append(
                f"Duplicate rows of an image disagree in {counted(len(np.unique(cells[clashes])), 'cell')}, "
                f"first at row {self.sheet.body[rows[clashes][0]] + 1}. Those cells are unknown."
            )
        return merged.reshape(self.images, labels)

    def _vocabulary(self, mentions: list[str]) -> tuple[tuple[str, ...], Positions]:
        """The labels in order, and each mention's label. The commonest spelling stands for the others."""
        keys = {name: folded(name) for name, _ in Counter(mentions).most_common()}
        usual = {key: name for name, key in reversed(keys.items())}
        self._require_size(len(usual))
        if merged := [f"{name} as {usual[key]}" for name, key in keys.items() if usual[key] != name]:
            self.remarks.warnings.append(f"Nearly identical names are read as one label: {listed(merged)}.")
        labels = tuple(sorted(usual.values(), key=natural_order))
        place = {keys[name]: index for index, name in enumerate(labels)}
        return labels, np.array([place[keys[name]] for name in mentions], np.intp)

    def _chosen(self, read: Labelled) -> Labelled:
        """`data.labels` and `data.ignore` may also name labels that are inside the cells."""
        wanted = self._places("data.labels", self.options.labels, read.labels) or range(len(read.labels))
        ignored = self._places("data.ignore", self.options.ignore, read.labels)
        kept = [place for place in dict.fromkeys(wanted) if place not in ignored]
        labels = tuple(read.labels[place] for place in kept)
        self.remarks.warnings.extend(odd_names(labels))
        return read if labels == read.labels else replace(read, labels=labels, targets=read.targets[:, kept])

    def _places(self, option: str, asked: tuple[str, ...], labels: tuple[str, ...]) -> list[int]:
        place = {folded(name): index for index, name in enumerate(labels)}
        for name in asked:
            if folded(name) not in place and not self.sheet.find(name) and not self.known:
                choices = [*labels, *(column.name for column in self.sheet.columns)]
                raise LabelwiseError(
                    f"{option} names {name}, and {self.sheet.path} has no such column or label."
                    f"{did_you_mean(name, choices)}"
                )
        return [place[folded(name)] for name in asked if folded(name) in place and not self.sheet.find(name)]

    def _require_size(self, labels: int) -> None:
        if labels > MAX_LABELS or labels * self.images > MAX_TARGETS:
            raise LabelwiseError(
                f"{self.sheet.path} has {labels:,} labels for {self.images:,} images. The limits are "
                f"{MAX_LABELS:,} labels, and {MAX_TARGETS:,} for labels × images. If the wrong column "
                "was read, name the right one with data.labels=COLUMN."
            )


def _described(lists: NameLists) -> str:
    if lists.brackets:
        return "as lists in brackets"
    how = f"split by {separator_name(lists.separator)}s" if lists.separator else "one a cell"
    return f"{how} (data.separator)"
