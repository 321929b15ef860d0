"""The matrix of targets, from the columns that a schema names."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from labelwise.data.keywords import LEVEL, labels_by_image
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.matrix import all_absent
from labelwise.data.table import doubts
from labelwise.data.table.blanks import BlankImages, Mask
from labelwise.data.table.files import WHITESPACE
from labelwise.data.table.lists import levels_in, split_names
from labelwise.data.table.messages import counted, override
from labelwise.data.table.options import MEANINGS, Options
from labelwise.data.table.own import label_under
from labelwise.data.table.rows import Rows, key_parts
from labelwise.data.table.schema import ColumnPerLabel, NameLists, Packed, RowPerLabel
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.spread import entry_columns, key_columns
from labelwise.data.table.text import Code, clean, code_of, is_soft, label_name
from labelwise.data.table.vocabulary import require_size, vocabulary
from labelwise.data.table.votes import agreed, remark_on_dispute, vote
from labelwise.data.ties import Numbers, firsts
from labelwise.errors import LabelwiseError

Codes = NDArray[np.int8]

_CODES = {"present": Code.YES, "absent": Code.NO, "unknown": Code.UNSURE, "blank": Code.BLANK}


@dataclass(frozen=True, eq=False)
class Labelled:
    labels: tuple[str, ...]
    targets: NDArray[np.int8]
    settled: Options  # With the meanings of the codes that the table uses
    keyword_paths: tuple[str, ...] = ()


def read_cells(rows: Rows, options: Options) -> Labelled:
    sheet, reader = rows.sheet, _Reader(rows, rows.sheet, options)
    match layout := rows.schema.layout:
        case ColumnPerLabel():
            read = reader.flags(sheet.named(layout.columns))
        case Packed():
            spread = entry_columns if layout.kind == "vector" else key_columns
            read = reader.flags(spread(sheet, sheet[layout.columns[0]]))
        case RowPerLabel(label, str(value), key):
            read = reader.pairs(key_parts(sheet[label], key)[1] if key else sheet[label], sheet[value])
        case RowPerLabel():
            read = reader.lists(NameLists(layout.columns, None))
        case NameLists():
            read = reader.lists(layout)
    image_of = rows.image_of[firsts(rows.opinion_of)]
    places = [sheet.place(row) for row in rows.first] if rows.opinions > len(rows.first) else []
    targets = agreed(read.targets, image_of, options.disagree, places, sheet.remarks)
    return replace(read, targets=targets)


def soft_label(sheet: Sheet, column: Column, position: int) -> LabelwiseError:
    return LabelwiseError(
        f"{sheet.at(position)}: {column} is {clean(column.cells[position])[:60]!r}, and soft labels are not "
        f"read. Round them to 1 or 0, or to leave the column out, pass {override('ignore', column.name)}."
    )


@dataclass(frozen=True, eq=False)
class _Reader:
    """Its targets have a row for each opinion."""

    rows: Rows
    sheet: Sheet
    options: Options

    def flags(self, columns: Columns) -> Labelled:
        require_size(self.sheet.path, len(columns), self.rows.opinions)
        labels = tuple(map(label_under if self.rows.schema.own else str, self.sheet.distinct_names(columns)))
        codes = np.empty((len(self.sheet.body), len(columns)), np.int8)
        for label, column in enumerate(columns):
            codes[:, label] = self._codes(column)
        if columns:
            _require_whole_rows(self.sheet, columns, codes)
        if self.rows.opinions < len(codes):
            rows, places = np.nonzero(codes != Code.BLANK)
            cells, merged = self._merged(rows, places, codes[rows, places], len(labels))
            codes = np.full((self.rows.opinions, len(labels)), Code.BLANK, np.int8)
            codes.flat[cells] = merged
        meanings, settled = self._meanings(_counts(codes), "blank cell")
        targets = meanings[codes]
        if settled.blank == "absent":
            targets[self._unlabelled(self.rows.unmarked(), settled, "marked", len(labels) == 1)] = UNKNOWN
        return Labelled(labels, targets, settled)

    def pairs(self, label: Column, value: Column) -> Labelled:
        names = {cell: label_name(cell) for cell in label.distinct}
        rows = np.flatnonzero([bool(names[cell]) for cell in label.cells])
        labels, places = self._places([name for cell in label.cells if (name := names[cell])])
        cells, codes = self._merged(rows, places, self._codes(value)[rows], len(labels))
        counts = _counts(codes) | {Code.BLANK: self.rows.opinions * len(labels) - len(cells)}
        meanings, settled = self._meanings(counts, "unanswered pair")
        targets = all_absent(self.rows.opinions, len(labels))
        if meanings[Code.BLANK] == ABSENT:
            targets[self._unlabelled(self.rows.unmarked(), settled, "marked", len(labels) == 1)] = UNKNOWN
        else:
            targets.fill(meanings[Code.BLANK])
        targets.flat[cells] = meanings[codes]
        return Labelled(labels, targets, settled)

    def lists(self, layout: NameLists) -> Labelled:
        columns, remarks, options = self.sheet.named(layout.columns), self.sheet.remarks, self.options
        by_column = [self._names(column, layout) for column in columns]
        named = [[*chain(*row)] for row in zip(*by_column, strict=True)] if by_column[1:] else by_column[0]
        named, paths = labels_by_image(named) if layout.levels else (named, ())
        labels, places = self._places(list(chain.from_iterable(named)))
        rows = np.repeat(self.rows.opinion_of, list(map(len, named)))
        targets = all_absent(self.rows.opinions, len(labels))
        targets[rows, places] = PRESENT

        counts = np.bincount(places[firsts(rows * len(labels) + places)])
        remarks.warnings += doubts.may_be_counts(columns[0].name, by_column[0])
        may_have_remarks = not (columns[0].heading or options.ignore)
        remarks.warnings += doubts.strays(labels, counts, len(targets), may_have_remarks)
        blank = np.bincount(rows, minlength=len(targets)) == 0
        if later := {word for word, meaning in self.rows.schema.words.items() if meaning == "unknown"}:
            marked = [row for each in columns for row, cell in enumerate(each.cells) if clean(cell) in later]
            is_later = blank & (np.bincount(self.rows.opinion_of[marked], minlength=len(blank)) > 0)
            targets[is_later], blank = UNKNOWN, blank & ~is_later
            remarks.note(f"{counted(int(is_later.sum()), 'image')} not labelled yet: all unknown.")
        if not options.earlier_rules:  # `[]` says that there is none
            blank &= self.rows.blank_in(columns)
        if options.blank == "unknown":  # As the training table may have settled it
            options = replace(options, blank_images="unknown")
        targets[self._unlabelled(blank, options, "named")] = UNKNOWN
        return Labelled(labels, targets, self.options, paths)

    def _names(self, column: Column, layout: NameLists) -> list[list[str]]:
        """Each row's. A keyword's path has the usual mark between its levels."""
        gaps = self.rows.schema.words
        names = {cell: [] if clean(cell) in gaps else split_names(cell, layout) for cell in column.distinct}
        if mark := layout.levels.get(column.name, LEVEL) if layout.levels else None:
            for cell, paths in names.items():
                names[cell] = [LEVEL.join(filter(None, levels_in(path, mark))) for path in paths]
        return [list(filter(None, names[cell])) if mark else names[cell] for cell in column.cells]

    def _codes(self, column: Column) -> Codes:
        words = self.rows.schema.words
        codes = {cell: _CODES.get(words.get(clean(cell), ""), code_of(cell)) for cell in column.distinct}
        if None in codes.values():
            position = column.first(lambda cell: codes[cell] is None)
            if is_soft(column.cells[position]):
                raise soft_label(self.sheet, column, position)
            cure = f"Correct it, or to leave the column out, pass {override('ignore', column.name)}."
            raise self.sheet.refusal(column, position, "1 or 0", cure)
        return np.frombuffer(bytes(map(codes.__getitem__, column.cells)), np.int8)  # type: ignore[arg-type]

    def _meanings(self, counts: Mapping[Code, int], blank_noun: str) -> tuple[NDArray[np.int8], Options]:
        """The target for each `Code`, and the options with the meanings of those that are used."""
        schema, remarks, options = self.rows.schema, self.sheet.remarks, self.options
        if count := counts[Code.BLANK]:
            remarks.note(f"{counted(count, blank_noun)}: {schema.blank} (data.blank).")
            options = replace(options, blank=schema.blank)
        if count := counts[Code.UNSURE]:
            remarks.note(f"{counted(count, 'cell')} marked unsure: {schema.unsure} (data.uncertain).")
        if count := counts[Code.MINUS_ONE]:
            remarks.note(f"{counted(count, 'cell')} of -1: {schema.minus_one} (data.uncertain).")
            if not options.uncertain and counts[Code.NO] and count > 2 * (counts[Code.NO] + counts[Code.YES]):
                remarks.warn(
                    "Most cells are -1, which beside 0 and 1 is read as unknown. "
                    "If it means absent, pass data.uncertain=absent."
                )
            options = replace(options, uncertain=schema.minus_one)
        # In the order of `Code`
        meanings = ("absent", "present", schema.blank, schema.minus_one, schema.unsure, "unknown")
        return np.array([MEANINGS[meaning] for meaning in meanings], np.int8), options

    def _unlabelled(self, blank: Mask, options: Options, how: str, is_one_column: bool = False) -> Mask:
        rows, first = self.rows, firsts(self.rows.opinion_of).tolist()
        splits = rows.splits and [rows.splits[position] for position in first]
        rater = rows.schema.rater
        raters = [clean(self.sheet[rater].cells[position]) for position in first] if rater else []
        at, lack = lambda row: self.sheet.at(first[row]), f"no label {how}"
        images = BlankImages(blank, splits, at, lack, is_one_column, raters=raters)
        return images.unlabelled(options, self.sheet.remarks)

    def _merged(self, rows: Numbers, places: Numbers, codes: Codes, labels: int) -> tuple[Numbers, Codes]:
        """The cells of opinions × labels that are not blank, and their codes.

        Where an opinion's rows say both yes and no, each row has a vote.
        """
        cells, cell_of = np.unique(self.rows.opinion_of[rows] * labels + places, return_inverse=True)
        merged, disagree = np.full(len(cells), Code.BLANK, np.int8), self.options.disagree
        for code in (Code.UNSURE, Code.MINUS_ONE, Code.NO, Code.YES):
            merged[cell_of[codes == code]] = code
        no = Code.NO if (codes == Code.NO).any() else Code.MINUS_ONE
        if (clashes := (codes == no) & (merged[cell_of] == Code.YES)).any():
            disputed, against = np.unique(cell_of[clashes], return_counts=True)
            voted = vote(np.bincount(cell_of[codes == Code.YES])[disputed], against, disagree)
            merged[disputed] = np.select([voted == PRESENT, voted == ABSENT], [Code.YES, no], Code.DISPUTED)
            remark_on_dispute(len(disputed), self.sheet.place(rows[clashes][0]), disagree, self.sheet.remarks)
        return cells[merged != Code.BLANK], merged[merged != Code.BLANK]

    def _places(self, mentions: list[str]) -> tuple[tuple[str, ...], Numbers]:
        """The labels, and each mention's place among them."""
        labels, place = vocabulary(Counter(mentions), self.sheet.remarks)
        require_size(self.sheet.path, len(labels), self.rows.opinions)
        return labels, np.array([place[name] for name in mentions], np.intp)


def _counts(codes: Codes) -> dict[Code, int]:
    return {code: int(np.count_nonzero(codes == code.value)) for code in Code}


def _require_whole_rows(sheet: Sheet, columns: Columns, codes: Codes) -> None:
    """A cell too many or too few shifts every label after it."""
    if columns[0].heading and (stray := [column for column in columns if not column.heading]):
        raise LabelwiseError(
            f"{sheet.at(stray[0].first(clean))} has a value in column {stray[0].index + 1}, which has no "
            f"heading. Correct the row or the header, or pass data.ignore={stray[0]}."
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
