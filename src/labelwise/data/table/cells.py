"""From the label columns to the matrix of targets, for each of the three layouts."""

import mmap
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, MAX_LABELS, PRESENT, UNKNOWN
from labelwise.data.table.answer_maps import holds_maps, key_columns
from labelwise.data.table.blanks import BlankImages, Mask, blank_cell
from labelwise.data.table.files import WHITESPACE
from labelwise.data.table.label_columns import LabelColumns
from labelwise.data.table.layout import (
    AnswerMap,
    ColumnPerLabel,
    Layout,
    NameLists,
    RowPerLabel,
    Spelling,
    Vector,
)
from labelwise.data.table.lists import gap_marks, separator_name, settle_lists, split_names
from labelwise.data.table.masks import Masks
from labelwise.data.table.messages import counted, override
from labelwise.data.table.options import MEANINGS, Options
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import OPPOSITES, Code, clean, code_of, folded, label_name, natural_order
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
        layout = Vector(tuple(range(length)), _spellings(places, read.settled), column.index, length)
        return replace(read, layout=layout)

    def _maps(self, column: Column) -> Labelled:
        self.sheet.remarks.note(f"A map in each cell of {column}, with its keys as columns.")
        keys = key_columns(self.sheet, column)
        read = self._flags(keys, column)
        return replace(read, layout=AnswerMap((column.index,) * len(keys), _spellings(keys, read.settled)))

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
            codes = self._merged(rows, places, codes[rows, places], len(labels))
        blank = (codes == Code.BLANK).all(axis=1) & bool(columns)
        if blank.any():  # A tick in a column that is left out still shows that someone saw the image
            others = set(self.sheet.columns).difference(columns)
            blank &= self._blank_in([within] if within else list(filter(_holds_ticks, others)))
        targets, settled = self._settle(codes, "blank cell", blank, columns)
        layout = ColumnPerLabel(tuple(column.index for column in columns), _spellings(columns, settled))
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

    def _blank_images(self, blank: Mask, lack: str, is_one_column: bool = False) -> BlankImages:
        first = np.unique(self.opinion_of, return_index=True)[1]
        splits = self.splits and [self.splits[position] for position in first.tolist()]
        return BlankImages(blank, splits, lambda row: self.sheet.at(first[row]), lack, is_one_column)

    def _settle(
        self, codes: Codes, blank_noun: str, blank_images: Mask, columns: Columns
    ) -> tuple[NDArray[np.int8], Options]:
        """The targets that the codes stand for, and the options with what the table settled filled in."""
        options, remarks = self.options, self.sheet.remarks
        counts = {code: int(np.count_nonzero(codes == code.value)) for code in Code}
        unsure = options.uncertain or "unknown"
        minus_one = options.uncertain or ("unknown" if counts[Code.NO] else "absent")
        has_negatives = bool(counts[Code.NO] or counts[Code.MINUS_ONE])
        if any(isinstance(column, Masks) for column in columns):  # A blank is how masks say "absent"
            blank_images = np.zeros_like(blank_images)
        blank = blank_cell(options, has_negatives=has_negatives, has_blank_images=bool(blank_images.any()))
        if count := counts[Code.BLANK]:
            remarks.note(f"{counted(count, blank_noun)}: {blank} (data.blank).")
            options = replace(options, blank=blank)
        if count := counts[Code.UNSURE]:
            remarks.note(f"{counted(count, 'cell')} marked unsure: {unsure} (data.uncertain).")
        if count := counts[Code.MINUS_ONE]:
            remarks.note(f"{counted(count, 'cell')} of -1: {minus_one} (data.uncertain).")
            if not options.uncertain and counts[Code.NO] and count > 2 * (counts[Code.NO] + counts[Code.YES]):
                remarks.warn(
                    "Most cells are -1, which beside 0 and 1 is read as unknown. "
                    "If it means absent, pass data.uncertain=absent."
                )
            options = replace(options, uncertain=minus_one)
        by_code = ("absent", "present", blank, minus_one, unsure, "unknown")  # In the order of `Code`
        targets = np.array([MEANINGS[meaning] for meaning in by_code], np.int8)[codes]
        if blank == "absent":
            images = self._blank_images(blank_images, "no label marked", codes.shape[1] == 1)
            targets[images.unlabelled(options, remarks)] = UNKNOWN
        return targets, options

    def _lists(self, columns: Columns) -> Labelled:
        first, remarks = columns[0], self.sheet.remarks
        repeat = self.images < 0.9 * len(set(zip(self.image_of.tolist(), first.cells, strict=True)))
        lists = settle_lists(columns, self.options, remarks, repeat, self.known)
        names = {cell: split_names(cell, lists) for column in columns for cell in column.distinct}
        if not self.options.earlier_rules:
            gaps = gap_marks(columns, names, self.opinion_of.tolist(), {*self.known, *self.options.labels})
            names |= {cell: [] for cell in gaps}
        by_cell = [names[cell] for column in columns for cell in column.cells]
        labels, places = self._vocabulary(list(chain.from_iterable(by_cell)))
        rows = np.repeat(np.tile(self.opinion_of, len(columns)), list(map(len, by_cell)))
        targets = _all_absent(self.opinions, len(labels))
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
        if not self.options.earlier_rules:  # `[]` says that there is none
            blank &= self._blank_in(columns)
        # The training table may have settled that a blank is unknown.
        options = (
            replace(self.options, blank_images="unknown") if self.options.blank == "unknown" else self.options
        )
        targets[self._blank_images(blank, "no label named").unlabelled(options, remarks)] = UNKNOWN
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
        codes = self._merged(rows, places, self._codes(value)[rows], len(labels))
        blank = (codes == Code.BLANK).all(axis=1)
        targets, settled = self._settle(codes, "unanswered pair", blank, (value,))
        spelling = _spellings([value], settled)[0]
        return Labelled(labels, targets, RowPerLabel(label.index, value.index, spelling, key), settled)

    def _merged(self, rows: Positions, places: Positions, codes: Codes, labels: int) -> Codes:
        """Codes for each opinion and label. Where its rows say both yes and no, each row has a vote."""
        merged = np.full(self.opinions * labels, Code.BLANK, np.int8)
        cells = self.opinion_of[rows] * labels + places
        for code in (Code.UNSURE, Code.MINUS_ONE, Code.NO, Code.YES):
            merged[cells[codes == code]] = code
        no = Code.NO if (codes == Code.NO).any() else Code.MINUS_ONE
        if (clashes := (codes == no) & (merged[cells] == Code.YES)).any():
            disputed, against = np.unique(cells[clashes], return_counts=True)
            in_favour = cells[(codes == Code.YES) & np.isin(cells, disputed)]
            voted = vote(np.unique(in_favour, return_counts=True)[1], against, self.options.disagree)
            merged[disputed] = np.select([voted == PRESENT, voted == ABSENT], [Code.YES, no], Code.DISPUTED)
            self._remark_on_dispute(len(disputed), rows[clashes][0])
        return merged.reshape(self.opinions, labels)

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


def _holds_ticks(column: Column) -> bool:
    return column.holds_codes and column.has(Code.BLANK) and not column.has(Code.NO)


def _all_absent(images: int, labels: int) -> NDArray[np.int8]:
    """Zeros that take memory only where they are written to. NumPy's own come in pages of 2 MB."""
    memory = mmap.mmap(-1, images * labels + 1, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, np.int8, images * labels).reshape(images, labels)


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


def _spellings(columns: Sequence[Column], settled: Options) -> tuple[Spelling, ...]:
    """How to write present and absent in each column, so that the table's other cells keep their meaning."""
    own = [{code_of(cell): cell for cell in sorted(column.distinct)} for column in columns]
    commonest = Counter(pair for cells in own for pair in cells.items()).most_common()
    usual = {code: cell for (code, cell), _ in reversed(commonest)}
    # A first 0 in a table of ±1, or of ticks and blanks, would turn all its other negatives unknown.
    meanings = {Code.NO: "absent", Code.MINUS_ONE: settled.uncertain, Code.BLANK: settled.blank}
    negative = next((code for code in meanings if code in usual and meanings[code] == "absent"), Code.NO)
    found = []
    for cells in (usual | cells for cells in own):
        present = cells.get(Code.YES, "1")
        absent = cells.get(negative, OPPOSITES.get(present.casefold(), "0"))
        found.append(Spelling(present, absent))
    return tuple(found)
