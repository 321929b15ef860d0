"""Which image, split and rater each row is of, as a schema says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, filterfalse
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.table.lists import split_images
from labelwise.data.table.messages import override
from labelwise.data.table.schema import ColumnPerLabel, RowPerLabel, Schema
from labelwise.data.table.sheet import Column, Columns, Sheet, blank_rows
from labelwise.data.table.spread import mask_marks
from labelwise.data.table.text import LONGEST_PATH, Code, as_id, clean, folded, is_blank, without_query
from labelwise.data.ties import Numbers, firsts, joined, numbered
from labelwise.errors import LabelwiseError


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows for one image and split are one image. Those that one rater wrote on it are one opinion."""

    sheet: Sheet  # With one image a row, and its masks as marks
    schema: Schema
    image: Column
    names: list[str]
    splits: list[str] | None  # Blank for a cell that names none
    image_of: Numbers
    first: Numbers  # Each image's first row

    @classmethod
    def of(cls, sheet: Sheet, schema: Schema) -> Self:
        sheet = sheet.recoded({column: mask_marks(column) for column in sheet.named(schema.masks)})
        sheet, image = _one_image_a_row(with_blanks_filled(sheet, schema), schema)
        key = schema.layout.key if isinstance(schema.layout, RowPerLabel) else None
        names = (key_parts(image, key)[0] if key else image).paths
        if schema.drops_query:
            names = list(map(without_query, names))
        for folder in reversed(sheet.named(schema.folders)):
            names = list(map(_beneath, folder.paths, names))
        splits = None
        if schema.split:
            split_of = {cell: schema.splits.get(clean(cell), "") for cell in sheet[schema.split].distinct}
            splits = [split_of[cell] for cell in sheet[schema.split].cells]
        image_of = numbered(list(zip(names, splits, strict=True)) if splits else names)[1]
        return cls(sheet, schema, image, names, splits, image_of, firsts(image_of))

    @cached_property
    def opinion_of(self) -> Numbers:
        if self.schema.rater:
            return self.parted_by(self.sheet[self.schema.rater])
        return np.arange(len(self.names)) if self.schema.rows_vote else self.image_of

    @cached_property
    def opinions(self) -> int:
        return int(self.opinion_of.max()) + 1

    @property
    def together(self) -> Numbers | None:
        """For each image, a number that it shares with the others of its row or subject."""
        if not (self.schema.images[1:] or self.schema.lists_images or self.schema.subject):
            return None
        subjects = subject_ids(self.sheet[self.schema.subject]) if self.schema.subject else []
        return joined(self.image_of.tolist(), self.sheet.body, subjects)[self.first]

    @property
    def images_repeat(self) -> bool:
        return len(self.first) < 0.9 * len(self.names)

    def at(self, image: int) -> str:
        """The file and an image's first row."""
        return self.sheet.at(self.first[image])

    def count_by(self, column: Column) -> int:
        """How many rows are left if those of one image with the same cell count once."""
        return len(set(zip(self.image_of.tolist(), column.cells, strict=True)))

    def differ_in(self, column: Column) -> bool:
        return self.count_by(column) > len(self.first)

    def parted_by(self, column: Column) -> Numbers:
        """A number that the rows of an image share if they have the same cell."""
        cells = map(folded, map(clean, column.cells))
        return numbered(list(zip(self.image_of.tolist(), cells, strict=True)))[1]

    def blank_in(self, columns: Sequence[Column]) -> NDArray[np.bool_]:
        """The opinions that have nothing in any of these columns."""
        blanks = np.bincount(self.opinion_of[blank_rows(columns)], minlength=self.opinions)
        return np.asarray(blanks == np.bincount(self.opinion_of))

    def unmarked(self) -> NDArray[np.bool_]:
        """The opinions with no answer at all. Among masks, a blank is how a program says no."""
        schema = self.schema
        if not schema.answer_columns or set(schema.masks).intersection(schema.answer_columns):
            return np.zeros(self.opinions, bool)
        # A tick in a column that is left out still shows that someone saw the image.
        others = self.sheet.columns if isinstance(schema.layout, ColumnPerLabel) else []
        return self.blank_in([*self.sheet.named(schema.answer_columns), *filter(_holds_ticks, others)])

    def require_names(self) -> None:
        sheet, names = self.sheet, self.names
        if "" in names:
            row = sheet.at(names.index(""))
            raise LabelwiseError(f"{row} has no image name in {self.image}. Fill it in, or remove the row.")
        if len(longest := max(names, key=len)) > LONGEST_PATH:
            cure = "Name the right column with data.image=COLUMN."
            raise sheet.refusal(self.image, names.index(longest), "a path, which is shorter", cure)
        if self.schema.split and self.splits and "" in self.splits:
            cure = f"Correct it, or pass {override('ignore', self.schema.split)}."
            raise sheet.refusal(sheet[self.schema.split], self.splits.index(""), "train, val or test", cure)


def key_parts(column: Column, key: str) -> tuple[Column, Column]:
    """The images and the labels in cells such as `a.jpg_3`."""
    found = map(re.compile(key).fullmatch, map(clean, column.cells))
    images, labels = zip(*(each.group(1, 3) if each else ("", "") for each in found), strict=True)
    return replace(column, cells=images), replace(column, cells=labels)


def subject_ids(column: Column) -> list[str]:
    """A blank continues the row above, as merged cells do."""
    above = ""
    return [above := as_id(cell) or above for cell in column.cells]


def with_blanks_filled(sheet: Sheet, schema: Schema) -> Sheet:
    """With what the rows of one subject or image say only once."""
    images = sheet.named(schema.images)
    if schema.subject:
        return _with_subjects_filled(sheet, sheet[schema.subject], images)
    if not schema.continued:
        return sheet
    named = [row * (cell in images[0].filled) for row, cell in enumerate(images[0].cells)]
    above = sheet.take(np.maximum.accumulate(named).tolist())
    pairs = zip(sheet.columns, above.columns, strict=True)
    return replace(sheet, columns=[new if old.name in schema.continued else old for old, new in pairs])


def _with_subjects_filled(sheet: Sheet, subject: Column, images: Columns) -> Sheet:
    """Each blank takes the first value that its subject has in that column. Rows with no image then go."""
    ids = subject_ids(subject)

    def filled(column: Column) -> Column:
        cells = list(zip(ids, column.cells, strict=True))
        first = {name: cell for name, cell in reversed(cells) if name and cell in column.filled}
        return replace(column, cells=tuple(c if c in column.filled else first.get(n, c) for n, c in cells))

    sheet = replace(sheet, columns=[each if each in images else filled(each) for each in sheet.columns])
    kept = sorted(set(range(len(ids))).difference(blank_rows(images)))
    return sheet.take(kept) if kept else sheet


def _one_image_a_row(sheet: Sheet, schema: Schema) -> tuple[Sheet, Column]:
    """A row that names several images is there once for each."""
    first, *others = columns = sheet.named(schema.images)
    if not (others or schema.lists_images):
        return sheet, first
    positions, names = [], []
    for position, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        filled = list(filterfalse(is_blank, cells))
        filled = [*chain(*map(split_images, filled))] if schema.lists_images else filled or [""]
        positions += [position] * len(filled)
        names += filled
    return sheet.take(positions), Column(first.index, ", ".join(schema.images), tuple(names))


def _beneath(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if name and folder not in ("", ".") else name


def _holds_ticks(column: Column) -> bool:
    return column.holds_codes and column.has(Code.BLANK) and not column.has(Code.NO)
