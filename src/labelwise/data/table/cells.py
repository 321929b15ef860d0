"""From the label columns to the matrix of targets, for each of the three layouts."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, MAX_LABELS, PRESENT, UNKNOWN
from labelwise.data.matrix import all_absent
from labelwise.data.table.answer_maps import holds_maps, key_columns
from labelwise.data.table.blanks import BlankImages, Mask
from labelwise.data.table.files import WHITESPACE
from labelwise.data.table.label_columns import LabelColumns
from labelwise.data.table.layout import (
    AnswerMap,
    ColumnPerLabel,
    Layout,
    NameLists,
    RowPerLabel,
    Vector,
)
from labelwise.data.table.lists import gap_marks, is_put_off, separator_name, settle_lists, split_names
from labelwise.data.table.masks import Masks
from labelwise.data.table.meanings import meanings_of, spellings_of
from labelwise.data.table.messages import counted, override
from labelwise.data.table.options import Options
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, clean, code_of, folded, label_name, natural_order
from labelwise.data.table.vectors import entry_columns, holds_vectors, warn_of_counts
from labelwise.data.table.votes import vote
from labelwise.errors import LabelwiseError, listed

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
    opinion_of: Positions  # And its image as one rater saw it. With no raters, the same
    options: Options
    splits: Sequence[str] | None  # For each row of the body
    rater: Column | None
    known: Collection[str] = ()  # The training table's labels, for a table read like it

    @property
    def images(self) -> int:
        return int(self.image_of.max()) + 1

    @property
    def opinions(self) -> int:
        return int(self.opinion_of.max()) + 1

    def read(self, columns: LabelColumns) -> Labelled:
        if len(columns.names) == 1 and holds_vectors(columns.names[0]):
            read = self._vectors(columns.names[0])
        elif len(columns.names) == 1 and holds_maps(columns.names[0]):
            read = self._maps(columns.names[0])
        elif columns.value:
            read = self._pairs(columns.names[0], columns.value, columns.key)
        else:
            read = self._lists(columns.names) if columns.names else self._flags(columns.flags)
        if self.opinions == self.images:
            return read
        first = np.unique(self.opinion_of, return_index=True)[1]
        yes, no = np.zeros((2, self.images, len(read.labels)), np.int32)
        np.add.at(yes, self.image_of[first], read.targets == PRESENT)
        np.add.at(no, self.image_of[first], read.targets == ABSENT)
        if (disputed := (yes > 0) & (no > 0)).any():
            self._remark_on_dispute(disputed.sum(), disputed[self.image_of].any(axis=1).argmax())
        return replace(read, targets=vote(yes, no, self.options.disagree))

    def _remark_on_dispute(self, cells: int, position: np.intp) -> None:
        remarks, row = self.sheet.remarks, self.sheet.body[position] + 1
        where = f"The rows of an image disagree in {counted(cells, 'cell')}, first at row {row}."
        if self.options.disagree == "unknown":
            remarks.warn(f"{where} Those are unknown. For a vote, pass data.disagree=majority or any.")
        else:
            remarks.note(f"{where} Settled by data.disagree={self.options.disagree}.")

    def _vectors(self, column: Column) -> Labelled:
        self.sheet.remarks.note(f"A vector in each cell of {column}, with its places as columns.")
        places = entry_columns(self.sheet, column)
        read, length = self._flags(places, column), len(places)
        layout = Vector(tuple(range(length)), spellings_of(places, read.settled), column.index, length)
        return replace(read, layout=layout)

    def _maps(self, column: Column) -> Labelled:
        self.sheet.remarks.note(f"A map in each cell of {column}, with its keys as columns.")
        keys = key_columns(self.sheet, column)
        read = self._flags(keys, column)
        return replace(read, layout=AnswerMap((column.index,) * len(keys), spellings_of(keys, read.settled)))

    def _flags(self, columns: Columns, within: Column | None = None) -> Labelled:
        """The columns may have been spread out from the cells `within` one."""
        self._require_size(len(columns))
        labels = self.sheet.distinct_names(columns)
        codes = np.empty((len(self.image_of), len(columns)), np.int8)
        for label, column in enumerate(columns):
            codes[:, label] = self._codes(column)
        if columns:
            _require_whole_rows(self.sheet, columns, codes)
            self.sheet.remarks.note(f"One column a label: {listed(labels, 8)}.")
        if self.opinions < len(codes):
            rows, places = np.nonzero(codes != Code.BLANK)
            cells, merged = self._merged(rows, places, codes[rows, places], len(labels))
            codes = np.full((self.opinions, len(labels)), Code.BLANK, np.int8)
            codes.flat[cells] = merged
        blank = (codes == Code.BLANK).all(axis=1) & _are_marks(columns)
        if blank.any():  # A tick in a column that is left out still shows that someone saw the image
            others = set(self.sheet.columns).difference(columns)
            blank &= self._blank_in([within] if within else list(filter(_holds_ticks, others)))
        counts = {code: int(np.count_nonzero(codes == code.value)) for code in Code}
        meanings, settled = meanings_of(
            counts, self.options, self.sheet.remarks, "blank cell", bool(blank.any())
        )
        targets = meanings[codes]
        if settled.blank == "absent":
            targets[self._unlabelled(blank, settled, "no label marked", len(labels) == 1)] = UNKNOWN
        layout = ColumnPerLabel(tuple(column.index for column in columns), spellings_of(columns, settled))
        return Labelled(labels, targets, layout, settled)

    def _codes(self, column: Column) -> Codes:
        codes = {cell: code_of(cell) for cell in column.distinct}
        if None in codes.values():
            position = next(position for position, cell in enumerate(column.cells) if codes[cell] is None)
            raise LabelwiseError(
                f"{self.sheet.at(position)}: {column} is {clean(column.cells[position])!r}, where 1 or 0 is "
                f"expected. Correct it, or to leave the column out, pass {override('ignore', column.name)}."
            )
        return np.frombuffer(bytes(map(codes.__getitem__, column.cells)), np.int8)  # type: ignore[arg-type]

    def _blank_in(self, columns: Sequence[Column]) -> Mask:
        """The opinions that have nothing in any of these columns."""
        blank = np.ones(self.opinions, bool)
        for column in columns:
            filled = {cell for cell in column.distinct if code_of(cell) is not Code.BLANK}
            blank[self.opinion_of[[cell in filled for cell in column.cells]]] = False
        return blank

    def _unlabelled(self, blank: Mask, options: Options, lack: str, is_one_column: bool = False) -> Mask:
        first = np.unique(self.opinion_of, return_index=True)[1]
        splits = self.splits and [self.splits[position] for position in first.tolist()]
        raters = [clean(self.rater.cells[position]) for position in first.tolist()] if self.rater else []
        images = BlankImages(
            blank, splits, lambda row: self.sheet.at(first[row]), lack, is_one_column, raters=raters
        )
        return images.unlabelled(options, self.sheet.remarks)

    def _lists(self, columns: Columns) -> Labelled:
        first, remarks = columns[0], self.sheet.remarks
        repeat = self.images < 0.9 * len(set(zip(self.image_of.tolist(), first.cells, strict=True)))
        lists = settle_lists(columns, self.options, remarks, repeat, self.known)
        names = {cell: split_names(cell, lists) for column in columns for cell in column.distinct}
        gaps: set[str] = set()
        if not self.options.literal_lists:
            gaps = gap_marks(columns, names, self.opinion_of.tolist(), {*self.known, *self.options.labels})
            names |= {cell: [] for cell in gaps}
        by_cell = [names[cell] for column in columns for cell in column.cells]
        labels, places = self._vocabulary(list(chain.from_iterable(by_cell)))
        rows = np.repeat(np.tile(self.opinion_of, len(columns)), list(map(len, by_cell)))
        targets = all_absent(self.opinions, len(labels))
        targets[rows, places] = PRESENT

        layout: Layout = lists
        if repeat and lists == NameLists((first.index,), None):
            layout = RowPerLabel(first.index, None)
            remarks.note(f"One row for each image and label, with the names in {first}.")
        else:
            how = f"split by {separator_name(lists.separator)}s" if lists.separator else "one a cell"
            how = "as lists in brackets" if lists.brackets else f"{how} (data.separator)"
            remarks.note(f"Label names in {listed(columns)}, {how}.")
        warn_of_counts(first.name, by_cell, remarks)
        once = np.unique(rows * len(labels) + places, return_index=True)[1]
        self._warn_of_strays(first, labels, np.bincount(places[once]))
        blank = np.bincount(rows, minlength=self.opinions) == 0
        if later := set(filter(is_put_off, gaps)):
            marked = self.opinion_of[np.isin([column.cells for column in columns], [*later]).any(0)]
            marked = np.unique(marked[blank[marked]])
            targets[marked] = UNKNOWN
            remarks.note(f"{counted(len(marked), 'image')} marked {listed(sorted(later))}: all unknown.")
        if not self.options.literal_lists:  # `[]` says that there is none
            blank &= self._blank_in(columns)
        options = self.options
        if options.blank == "unknown":  # As the training table may have settled it
            options = replace(options, blank_images="unknown")
        targets[self._unlabelled(blank, options, "no label named")] = UNKNOWN
        return Labelled(labels, targets, layout, self.options)

    def _warn_of_strays(self, column: Column, labels: tuple[str, ...], counts: NDArray[np.int_]) -> None:
        """A remark in every row, or an id or a date in each, looks like one more name in the list."""
        remarks = self.sheet.remarks
        usual = list(compress(labels, counts > max(5, 0.9 * self.opinions)))
        for name in [] if column.heading or self.options.ignore else usual[:1]:
            remarks.warn(f"Most rows name {name!r}. If it is no label, pass {override('ignore', name)}.")
        if len(lone := list(compress(labels, counts == 1))) > max(5, 0.8 * self.opinions):
            remarks.warn(
                f"{len(lone):,} labels are in one row each: {listed(lone, 3)}. If they are ids, dates or "
                "notes, give them a column of their own with a heading, or remove them."
            )

    def _pairs(self, label: Column, value: Column, key: re.Pattern[str] | None) -> Labelled:
        names = {cell: label_name(cell) for cell in label.distinct}
        rows = np.flatnonzero([bool(names[cell]) for cell in label.cells])
        labels, places = self._vocabulary([name for cell in label.cells if (name := names[cell])])
        self.sheet.remarks.note(
            f"One row for each image and label, with names in {label} and answers in {value}."
        )
        cells, codes = self._merged(rows, places, self._codes(value)[rows], len(labels))
        blank = np.full(self.opinions, _are_marks([value]))
        blank[cells // len(labels)] = False
        counts = {code: int(np.count_nonzero(codes == code.value)) for code in Code}
        counts[Code.BLANK] = self.opinions * len(labels) - len(cells)
        meanings, settled = meanings_of(
            counts, self.options, self.sheet.remarks, "unanswered pair", bool(blank.any())
        )
        targets = all_absent(self.opinions, len(labels))
        if meanings[Code.BLANK] == ABSENT:
            targets[self._unlabelled(blank, settled, "no label marked", len(labels) == 1)] = UNKNOWN
        else:
            targets.fill(meanings[Code.BLANK])
        targets.flat[cells] = meanings[codes]
        spelling = spellings_of([value], settled)[0]
        return Labelled(labels, targets, RowPerLabel(label.index, value.index, spelling, key), settled)

    def _merged(
        self, rows: Positions, places: Positions, codes: Codes, labels: int
    ) -> tuple[Positions, Codes]:
        """The cells of opinions × labels that are not blank, and their codes.

        Where an opinion's rows say both yes and no, each row has a vote.
        """
        cells, cell_of = np.unique(self.opinion_of[rows] * labels + places, return_inverse=True)
        merged = np.full(len(cells), Code.BLANK, np.int8)
        for code in (Code.UNSURE, Code.MINUS_ONE, Code.NO, Code.YES):
            merged[cell_of[codes == code]] = code
        no = Code.NO if (codes == Code.NO).any() else Code.MINUS_ONE
        if (clashes := (codes == no) & (merged[cell_of] == Code.YES)).any():
            disputed, against = np.unique(cell_of[clashes], return_counts=True)
            in_favour = np.bincount(cell_of[codes == Code.YES])[disputed]
            voted = vote(in_favour, against, self.options.disagree)
            merged[disputed] = np.select([voted == PRESENT, voted == ABSENT], [Code.YES, no], Code.DISPUTED)
            self._remark_on_dispute(len(disputed), rows[clashes][0])
        return cells[merged != Code.BLANK], merged[merged != Code.BLANK]

    def _vocabulary(self, mentions: list[str]) -> tuple[tuple[str, ...], Positions]:
        """The labels in order, and each mention's label. The commonest spelling stands for the others."""
        keys = {name: folded(name) for name, _ in Counter(mentions).most_common()}
        usual = {key: name for name, key in reversed(keys.items())}
        self._require_size(len(usual))
        if merged := [f"{name} as {usual[key]}" for name, key in keys.items() if usual[key] != name]:
            self.sheet.remarks.warn(f"Nearly identical names are read as one label: {listed(merged)}.")
        labels = tuple(sorted(usual.values(), key=natural_order))
        place = {keys[name]: index for index, name in enumerate(labels)}
        return labels, np.array([place[keys[name]] for name in mentions], np.intp)

    def _require_size(self, labels: int) -> None:
        if labels > MAX_LABELS or labels * self.opinions > MAX_TARGETS:
            raise LabelwiseError(
                f"{self.sheet.path} has {labels:,} labels for {self.images:,} images. The limits are "
                f"{MAX_LABELS:,} labels, and {MAX_TARGETS:,} for labels × images. If the wrong column "
                "was read, name the right one with data.labels=COLUMN."
            )


def _are_marks(columns: Sequence[Column]) -> bool:
    """Whether a person fills them in. Among masks, a blank is how a program says that there is none."""
    return bool(columns) and not any(isinstance(column, Masks) for column in columns)


def _holds_ticks(column: Column) -> bool:
    return column.holds_codes and column.has(Code.BLANK) and not column.has(Code.NO)


def _require_whole_rows(sheet: Sheet, columns: Columns, codes: Codes) -> None:
    """A cell too many or too few shifts every label after it."""
    if columns[0].heading and (stray := [column for column in columns if not column.heading]):
        position = next(position for position, cell in enumerate(stray[0].cells) if clean(cell))
        raise LabelwiseError(
            f"{sheet.at(position)} has a value in column {stray[0].index + 1}, which has no heading. "
            f"Correct the row or the header, or pass data.ignore={stray[0]}."
        )
    if sheet.delimiter is None:
        return
    spaced = sheet.delimiter == WHITESPACE
    needed = 1 + max(column.index for column in (sheet.columns if spaced else columns))
    lengths = np.array([len(sheet.rows[index]) for index in sheet.body])
    if not (short := lengths < needed).any():
        return
    # Where blanks are in ordinary use, a row may end at its last value.
    uses_blanks = (codes[~short] == Code.BLANK).any() or (codes[codes != Code.BLANK] == Code.YES).all()
    if spaced or not uses_blanks:
        position = int(short.argmin() if sheet.header_row is None and short.mean() > 0.5 else short.argmax())
        expected = needed if short[position] else np.bincount(lengths).argmax()
        raise LabelwiseError(
            f"{sheet.at(position)} has {counted(lengths[position], 'cell')}, not {expected}. Correct the row."
        )
