"""From the label columns to the matrix of targets, for each of the three layouts."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.codes import Code, read_codes, settle, spellings
from labelwise.data.table.label_columns import LabelColumns
from labelwise.data.table.layout import ColumnPerLabel, Layout, NameLists, RowPerLabel
from labelwise.data.table.lists import settle_lists, split_names
from labelwise.data.table.options import SEPARATORS, Options
from labelwise.data.table.remarks import Remarks, counted
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import clean, label_name, natural_order
from labelwise.errors import LabelwiseError, did_you_mean, listed

MAX_LABELS = 30_000
MAX_TARGETS = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Cells:
    labels: tuple[str, ...]
    targets: NDArray[np.int8]
    layout: Layout
    settled: Options


@dataclass(frozen=True, eq=False)
class CellReader:
    sheet: Sheet
    image_of: NDArray[np.intp]  # For each row of the body, its image
    options: Options
    remarks: Remarks
    known: Collection[str] = ()  # The training table's labels, for a table read like it

    @property
    def images(self) -> int:
        return int(self.image_of.max()) + 1

    def read(self, columns: LabelColumns) -> Cells:
        if columns.value:
            return self._pairs(columns.names[0], columns.value)
        return self._lists(columns.names) if columns.names else self._flags(columns.flags)

    def _flags(self, columns: tuple[Column, ...]) -> Cells:
        labels = tuple(column.name for column in columns)
        self._require_size(len(labels))
        if twice := [name for name, count in Counter(labels).items() if count > 1]:
            raise LabelwiseError(
                f"{self.sheet.path} has two columns named {listed(twice)}. Rename or remove one."
            )
        self._require_whole_rows(columns)
        codes = np.empty((len(columns), len(self.image_of)), np.int8)
        for row, column in zip(codes, columns, strict=True):
            row[:] = read_codes(self.sheet, column)
        if columns:
            self.remarks.notes.append(f"One column a label: {listed(labels, 8)}.")
        targets, settled = settle(np.ascontiguousarray(codes.T), self.options, self.remarks, "blank cell")
        if self.images < len(targets):
            rows, labels_at = np.nonzero(targets != UNKNOWN)
            targets = self._merged(
                rows,
                labels_at,
                targets[rows, labels_at],
                np.full((self.images, len(labels)), UNKNOWN, np.int8),
            )
        layout = ColumnPerLabel(tuple(column.index for column in columns), spellings(columns, settled))
        return Cells(labels, targets, layout, settled)

    def _require_whole_rows(self, columns: tuple[Column, ...]) -> None:
        """A cell too many or too few would shift every label after it."""
        sheet = self.sheet
        if not columns or sheet.delimiter is None:
            return
        lengths = np.array([len(sheet.rows[index]) for index in sheet.body])
        for column in columns:
            if not column.heading and columns[0].heading:
                position = next(position for position, cell in enumerate(column.cells) if clean(cell))
                raise LabelwiseError(
                    f"{sheet.at(position)} has a value in column {column.index + 1}, which has no heading. "
                    f"Correct the row or the header, or pass data.ignore={column.name}."
                )
        short = np.flatnonzero(lengths <= max(column.index for column in columns))
        if len(short) and sheet.delimiter == " ":
            position = short[0] if len(short) <= len(lengths) / 2 else lengths.argmax()
            raise LabelwiseError(
                f"{sheet.at(position)} has {counted(lengths[position], 'cell')}, and most rows have "
                f"{np.bincount(lengths).argmax()}. Correct the row."
            )
        if len(short):
            self.remarks.warnings.append(
                f"{counted(len(short), 'row')} end early, first row {sheet.body[short[0]] + 1}. The rest is read as blank."
            )

    def _lists(self, columns: tuple[Column, ...]) -> Cells:
        repeat = self.images < 0.9 * len(self.image_of)
        layout = settle_lists(columns, self.options, self.remarks, images_repeat=repeat, known=self.known)
        names = {cell: split_names(cell, layout) for column in columns for cell in column.distinct}
        self._refuse_vectors(columns[0], names)
        by_row = [
            list(chain.from_iterable(map(names.__getitem__, cells)))
            for cells in zip(*(column.cells for column in columns), strict=True)
        ]
        mentions = list(chain.from_iterable(by_row))
        labels, label_of = self._vocabulary(mentions)
        targets = np.full((self.images, len(labels)), ABSENT, np.int8)
        targets[np.repeat(self.image_of, list(map(len, by_row))), [label_of[name] for name in mentions]] = (
            PRESENT
        )
        by_rows = repeat and layout.separator is None and len(columns) == 1
        where = listed(column.name for column in columns)
        if by_rows:
            self.remarks.notes.append(f"One row for each image and label, with the names in {where}.")
        else:
            self.remarks.notes.append(f"Label names in {where}, {_described(layout)}.")
        if (empty := ~targets.any(axis=1)).any():
            meaning = "unknown" if self.options.blank == "unknown" else "absent"
            targets[empty] = UNKNOWN if meaning == "unknown" else ABSENT
            self.remarks.notes.append(
                f"{counted(int(empty.sum()), 'image')} with no label named: all {meaning} (data.blank)."
            )
        found = RowPerLabel(columns[0].index, None) if by_rows else layout
        return self._chosen(Cells(labels, targets, found, self.options))

    def _refuse_vectors(self, column: Column, names: dict[str, list[str]]) -> None:
        lists = [parts for parts in names.values() if parts]
        if (
            len(set(map(len, lists))) == 1
            and len(lists[0]) > 2
            and set(chain.from_iterable(lists)) <= {"0", "1", "-1"}
        ):
            raise LabelwiseError(
                f"{self.sheet.path}: {column.name} holds a row of 1s and 0s in each cell, with no names. "
                "Give each label a column of its own, or list the names of those present."
            )

    def _pairs(self, label: Column, value: Column) -> Cells:
        names = {cell: label_name(cell) for cell in label.distinct}
        rows = np.flatnonzero([bool(names[cell]) for cell in label.cells])
        mentions = [name for cell in label.cells if (name := names[cell])]
        labels, label_of = self._vocabulary(mentions)
        self.remarks.notes.append(
            f"One row for each image and label, with the names in {label.name} and the answers in {value.name}."
        )
        codes = np.full((self.images, len(labels)), Code.BLANK, np.int8)
        labels_at = np.array([label_of[name] for name in mentions], np.intp)
        codes = self._merged(
            rows,
            labels_at,
            read_codes(self.sheet, value)[rows],
            codes,
            yes=Code.YES,
            no=Code.NO,
            clash=Code.UNSURE,
        )
        targets, settled = settle(codes, self.options, self.remarks, "unanswered pair")
        spelling = spellings([value], Options(uncertain=settled.uncertain))[0]
        return self._chosen(Cells(labels, targets, RowPerLabel(label.index, value.index, spelling), settled))

    def _merged(
        self,
        rows: NDArray[np.intp],
        labels: NDArray[np.intp],
        values: NDArray[np.int8],
        out: NDArray[np.int8],
        yes: int = PRESENT,
        no: int = ABSENT,
        clash: int = UNKNOWN,
    ) -> NDArray[np.int8]:
        """Write the values into `out`. Where an image's rows say both yes and no, neither is believed."""
        cells = self.image_of[rows] * out.shape[1] + labels
        out.flat[cells] = values
        out.flat[cells[values == no]] = no
        out.flat[cells[values == yes]] = yes
        clashes = (values == no) & (out.flat[cells] == yes)
        if clashes.any():
            out.flat[cells[clashes]] = clash
            self.remarks.warnings.append(
                f"Rows for the same image disagree on {counted(len(np.unique(cells[clashes])), 'label')}, "
                f"first at row {self.sheet.body[rows[clashes][0]] + 1}. Those cells are unknown."
            )
        return out

    def _vocabulary(self, mentions: list[str]) -> tuple[tuple[str, ...], dict[str, int]]:
        """The labels in order, and each spelling's label. The commonest letter case stands for the others."""
        counts = Counter(mentions)
        usual: dict[str, str] = {}
        for name, _ in counts.most_common():
            usual.setdefault(name.casefold(), name)
        self._require_size(len(usual))
        if merged := [
            f"{name} as {usual[name.casefold()]}" for name in counts if usual[name.casefold()] != name
        ]:
            self.remarks.warnings.append(
                f"Names that differ only in letter case are one label: {listed(merged)}."
            )
        labels = tuple(sorted(usual.values(), key=natural_order))
        position = {name.casefold(): index for index, name in enumerate(labels)}
        return labels, {name: position[name.casefold()] for name in counts}

    def _chosen(self, cells: Cells) -> Cells:
        """`data.labels` and `data.ignore` may also name labels that are inside the cells."""
        position = {name.casefold(): index for index, name in enumerate(cells.labels)}
        picked = {}
        for option, names in (("data.labels", self.options.labels), ("data.ignore", self.options.ignore)):
            names = tuple(name for name in names if not self.sheet.find(name))
            for name in names:
                if name.casefold() not in position and not self.known:
                    choices = [*cells.labels, *(column.name for column in self.sheet.columns)]
                    raise LabelwiseError(
                        f"{option} names {name}, and {self.sheet.path} has no such column or label.{did_you_mean(name, choices)}"
                    )
            picked[option] = [position[name.casefold()] for name in names if name.casefold() in position]
        kept = [
            index
            for index in dict.fromkeys(picked["data.labels"] or range(len(position)))
            if index not in picked["data.ignore"]
        ]
        if kept == list(range(len(position))):
            return cells
        return Cells(
            tuple(cells.labels[index] for index in kept), cells.targets[:, kept], cells.layout, cells.settled
        )

    def _require_size(self, labels: int) -> None:
        if labels > MAX_LABELS or labels * self.images > MAX_TARGETS:
            raise LabelwiseError(
                f"{self.sheet.path} has {labels:,} labels for {self.images:,} images. The limits are {MAX_LABELS:,} labels, "
                f"and {MAX_TARGETS:,} for labels × images. If the wrong column was read, name the right one with data.labels=COLUMN."
            )


def _described(layout: NameLists) -> str:
    if layout.brackets:
        return "as lists in brackets"
    if layout.separator is None:
        return "one a cell (data.separator)"
    name = next((name for name, mark in SEPARATORS.items() if mark == layout.separator), "line")
    return f"split by {name}s (data.separator)"
