"""Changing single labels in the rows of a user's table, in that table's own layout and spelling."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.lists import may_be_gap, split_names
from labelwise.data.table.schema import NameLists, RowPerLabel
from labelwise.data.table.spread import entries, entry_columns
from labelwise.data.table.text import Code, clean, code_of, label_name
from labelwise.review.spellings import spellings_of

Cells = list[str]
Changes = Mapping[str, bool]  # Whether each label is present afterwards


class TableEditor:
    def __init__(self, table: LabelTable) -> None:
        self.table, labels = table, table.manifest.labels
        self._columns = {label.casefold(): position for position, label in enumerate(labels)}
        # The table's text for each label. Where `data.labels` is a file of names, that is a code.
        written = table.codes or {label: label for label in labels}
        self._spellings = {name.casefold(): code for name, code in written.items()}
        self._indices = [column.index for column in table.sheet.named(table.schema.layout.columns)]

    @classmethod
    def of(cls, table: LabelFile) -> Self | None:
        """None where a fix has no place: in an export, a map, a mask, a path or a shared row."""
        if not isinstance(table, LabelTable) or table.sheet.places:
            return None
        schema, body = table.schema, table.sheet.body
        has_paths = isinstance(schema.layout, NameLists) and schema.layout.levels
        shares_rows = schema.subject or schema.continued or schema.lists_images or len(set(body)) < len(body)
        return None if shares_rows or has_paths or schema.masks or schema.layout.kind == "map" else cls(table)

    def can_write(self, label: str) -> bool:
        """A label needs a column, a code, or a name that the table's separator would not split."""
        layout = self.table.schema.layout
        if self.table.codes and label.casefold() not in self._spellings:
            return False
        if isinstance(layout, NameLists):
            name = self._written(label)
            return split_names(_joined(layout, [name]), layout) == [name]
        return isinstance(layout, RowPerLabel) or label.casefold() in self._columns

    def corrected(self, image: int, changes: Changes) -> dict[int, list[Cells]]:
        """For each row of the sheet that changes, the rows that take its place: none, one or several."""
        rows = self.table.rows
        corrected: dict[int, list[Cells]] = {}
        # Every rater's answer changes, so that the correction holds however the votes are counted.
        for opinion in np.unique(rows.opinion_of[rows.image_of == image]):
            indices = [rows.sheet.body[position] for position in np.flatnonzero(rows.opinion_of == opinion)]
            corrected |= self._corrected_rows(indices, changes)
        return corrected

    def _corrected_rows(self, indices: list[int], changes: Changes) -> dict[int, list[Cells]]:
        sheet, layout = self.table.sheet, self.table.schema.layout
        before = {index: self._padded(sheet.rows[index]) for index in indices}
        rows = [list(cells) for cells in before.values()]
        # Adding first keeps an image's last row from being emptied and then filled again.
        for label, present in sorted(changes.items(), key=lambda change: not change[1]):
            if not self.can_write(label):
                continue
            if isinstance(layout, NameLists):
                self._set_in_lists(rows, layout, self._written(label), present)
            elif isinstance(layout, RowPerLabel):
                self._set_row(rows, layout, self._written(label), present)
            else:
                self._set_column(rows, label, present)
        after = {index: [cells] if cells else [] for index, cells in zip(before, rows, strict=False)}
        after[max(before)] += rows[len(before) :]
        return {index: cells for index, cells in after.items() if cells != [before[index]]}

    def _set_column(self, rows: list[Cells], label: str, present: bool) -> None:
        labels = self.table.manifest.labels
        place = self.table.places[labels.index(label) if label in labels else self._columns[label.casefold()]]
        text, index = self._answers[place][present], self._indices
        for cells in rows:
            if self.table.schema.layout.kind == "vector":
                cells[index[0]] = _with_entry(cells[index[0]], len(self._answers), place, text)
            else:
                cells[index[place]] = text

    def _set_in_lists(self, rows: list[Cells], layout: NameLists, name: str, present: bool) -> None:
        def names_in(cell: str) -> list[str]:
            is_gap = may_be_gap(cell) and clean(cell) not in self.table.manifest.labels
            return [] if is_gap else split_names(cell, layout)

        places = [(cells, column, names_in(cells[column])) for cells in rows for column in self._indices]
        holders = [place for place in places if any(_same(name, other) for other in place[2])]
        if not present:
            for cells, column, names in holders:
                cells[column] = self._list_cell(layout, [other for other in names if not _same(name, other)])
            return
        if holders:
            return
        room = [place for place in places if layout.separator or not place[2]]
        if not room:
            rows.append(_another_row(rows, without=self._indices))
            room = [(rows[-1], self._indices[0], [])]
        cells, column, names = room[0]
        cells[column] = self._list_cell(layout, [*names, name])

    def _set_row(self, rows: list[Cells], layout: RowPerLabel, name: str, present: bool) -> None:
        label, value = self._indices[0], self._indices[1] if layout.value_column else None
        kept = [cells for cells in rows if cells]
        if layout.key and (key := re.fullmatch(layout.key, clean(kept[0][label]))):
            name = key[1] + key[2] + name
        holders = [cells for cells in kept if _same(name, cells[label])]
        if not holders and (present or value is not None):
            if not (holders := [cells for cells in kept if not label_name(cells[label])][:1]):
                rows.append(_another_row(kept, without=(label,)))
                holders = [rows[-1]]
            holders[0][label] = name
        for cells in holders:
            if value is not None:
                cells[value] = self._answers[0][present]
            elif not present and sum(map(bool, rows)) > 1:
                cells.clear()
            elif not present:
                cells[label] = ""  # The image stays in the table, with no label

    def _list_cell(self, layout: NameLists, names: list[str]) -> str:
        """Written as the table's other lists are: with spaces or without, in single quotes or double."""
        example = self._example_list
        if layout.brackets and "'" in example[:2]:
            return repr(names)
        if layout.brackets and re.fullmatch(r"\[[\d, ]+\]", example) and all(map(str.isdecimal, names)):
            return f"[{', '.join(names)}]"
        if not layout.brackets and layout.separator and f"{layout.separator[0]} " in example:
            return f"{layout.separator[0]} ".join(names)
        return _joined(layout, names)

    def _padded(self, row: tuple[str, ...]) -> Cells:
        return [*row, *[""] * (max(column.index for column in self.table.sheet.columns) + 1 - len(row))]

    def _written(self, label: str) -> str:
        return self._spellings.get(label.casefold(), label)

    @cached_property
    def _example_list(self) -> str:
        return max(self.table.sheet[self.table.schema.layout.columns[0]].sample, key=len, default="")

    @cached_property
    def _answers(self) -> list[tuple[str, str]]:
        """How each column, or each place in a vector, says absent and present."""
        sheet, schema = self.table.sheet, self.table.schema
        columns = sheet.named(schema.answer_columns)
        return spellings_of(
            entry_columns(sheet, columns[0]) if schema.layout.kind == "vector" else columns, schema
        )


def _joined(layout: NameLists, names: list[str]) -> str:
    return (
        json.dumps(names, ensure_ascii=False) if layout.brackets else (layout.separator or "|")[0].join(names)
    )


def _with_entry(cell: str, length: int, place: int, text: str) -> str:
    """The vector with one entry changed, and all else as it was written."""
    if code_of(cell) is Code.BLANK:
        cell = f"[{' '.join(['nan'] * length)}]"
    start, end = entries(cell)[place].span()
    return cell[:start] + (text or "nan") + cell[end:]


def _same(name: str, cell: str) -> bool:
    return label_name(cell).casefold() == name.casefold()


def _another_row(rows: list[Cells], without: Sequence[int]) -> Cells:
    """A new row for the same image, with the cells that all of its rows share."""
    shared = [cells[0] if len(set(cells)) == 1 else "" for cells in zip(*rows, strict=False)]
    return ["" if column in without else cell for column, cell in enumerate(shared)]
