"""Reading one label table, and keeping enough of it to write it back with single labels changed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data import images as image_files
from labelwise.data.manifest import Manifest
from labelwise.data.matrix import only_columns
from labelwise.data.table.cells import CellReader, numbered
from labelwise.data.table.chosen_labels import choose_labels
from labelwise.data.table.image_column import image_names, one_image_a_row
from labelwise.data.table.keys import Key, find_key
from labelwise.data.table.label_columns import LabelColumns, find_label_columns
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.layout import ColumnPerLabel, Layout, RowPerLabel, Vector
from labelwise.data.table.lists import odd_names
from labelwise.data.table.locate import locate
from labelwise.data.table.masks import as_masks
from labelwise.data.table.options import Options, is_off
from labelwise.data.table.raters import find_rater, opinions, warn_of_raters
from labelwise.data.table.sheet import Column, Sheet, read_sheet
from labelwise.data.table.split_column import find_split
from labelwise.data.table.text import as_id
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError, listed


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelTable(LabelFile):
    """A manifest with the cells that it came from. Rows for the same image and split are one image."""

    sheet: Sheet  # The whole file as text
    layout: Layout
    image_of: NDArray[np.intp]  # For each of `sheet.body`, its row of the manifest
    opinion_of: NDArray[np.intp]  # The same number for the rows that one rater wrote on one image
    first_positions: NDArray[np.intp]  # For each image, its first position in `sheet.body`
    unused: list[Column]
    codes: dict[str, str]  # What the table writes for each name in the file that `data.labels` gives

    def at(self, image: int) -> str:
        """The file and the first row of an image of the manifest."""
        return self.sheet.at(self.first_positions[image])

    def values_of(self, key: str) -> list[str] | None:
        if not (column := self.sheet.find(key)):
            return None
        return [as_id(column.cells[row]) for row in self.first_positions]

    @property
    def lists_every_positive(self) -> bool:
        """A missing column says nothing of its label."""
        if isinstance(self.layout, RowPerLabel) and self.layout.value_column is not None:
            return self.settled.blank == "absent"
        return not isinstance(self.layout, ColumnPerLabel)

    def require_labels(self) -> None:
        if not self.manifest.labels:
            raise LabelwiseError(
                f"{self.sheet.path} has no labels. It needs a column of label names, or a column of "
                f"1s and 0s for each label; its columns are {listed(self.sheet.columns, 12)}."
            )


def read_label_table(
    path: Path | str, *, like: LabelFile | None = None, find_images: bool = True, **given: Any
) -> LabelTable:
    """Read a table, which may have no labels. The other arguments are the fields of `Options`.

    With `like`, the table is read as that one was. Without `find_images`, names stay as they are written.
    """
    options = like.settled if like else Options.of(**given)
    sheet = read_sheet(Path(str(path)).expanduser(), options.encoding)
    if like and not all(map(sheet.find, options.image)):
        options = replace(options, image=tuple(filter(sheet.find, options.image)))
    root = (options.root or sheet.path.parent).absolute()
    sheet, image, key = _images_in(sheet, options, root if find_images else None)
    names = image_names(sheet, key.image if key else image)
    sheet.remarks.note(f"Image names in {image}.")

    group = options.group if options.group and not is_off(options.group) else ""
    taken = {image, *map(sheet.find, (*options.ignore, group))}
    free = [column for column in sheet.columns if column not in taken]
    asked = set(map(sheet.find, options.labels))
    split_column, splits = find_split(sheet, [column for column in free if column not in asked])
    free = [column for column in free if column is not split_column]

    image_of = numbered(names if splits is None else list(zip(names, splits, strict=True)))[1]
    first = np.unique(image_of, return_index=True)[1]
    known = like.manifest.labels if like else ()
    if isinstance(like, LabelTable):
        known = tuple(like.codes.get(label, label) for label in known)
    if key:
        columns = LabelColumns(names=(key.label,), value=key.value, key=key.pattern)
    else:
        columns = find_label_columns(sheet, free, options.labels, len(first) < 0.9 * len(image_of), known)
    used = {*columns.flags, *columns.names, columns.value}
    unused = [column for column in free if column not in used]
    rater = find_rater(unused, image_of)
    if unused := [column for column in unused if column is not rater]:
        sheet.remarks.note(f"Columns not read as labels: {listed(unused, 12)}.")
    if columns.names and not (rater or columns.value) and options.disagree == "unknown":
        warn_of_raters(sheet, unused, columns.names[0], image_of)
    opinion_of = opinions(sheet, image_of, rater, columns, options)
    read = CellReader(sheet, image_of, opinion_of, options, splits, rater, known).read(columns)
    keys = dict.fromkeys([*map(str, sheet.columns), *filter(sheet.find, (*options.labels, *options.ignore))])
    layout, is_vector = read.layout, isinstance(read.layout, Vector)
    kept, named = choose_labels(sheet.path, read.labels, options, sheet.remarks, keys, not like, is_vector)
    labels = tuple(kept.values())
    sheet.remarks.warnings.extend(odd_names(labels))
    if isinstance(layout, ColumnPerLabel):
        places, spellings = tuple(layout.columns[k] for k in kept), tuple(layout.spellings[k] for k in kept)
        layout = replace(layout, columns=places, spellings=spellings)

    images = [names[position] for position in first.tolist()]
    if find_images:
        images = locate(images, root, lambda row: sheet.at(first[row]), sheet.remarks, options)
    return LabelTable(
        path=sheet.path,
        manifest=Manifest.of(root, images, labels, only_columns(read.targets, kept)),
        sheet=sheet,
        layout=layout,
        image_of=image_of,
        opinion_of=opinion_of,
        together=joined(image_of.tolist(), sheet.body)[first] if len(options.image) > 1 else None,
        first_positions=first,
        splits=None if splits is None else np.array(splits)[first],
        unused=unused,
        codes={name: code for code, name in named.items()},
        settled=read.settled,
        remarks=sheet.remarks,
    )


def read_image_list(
    path: Path | str, root: Path | str | None = None, image: object = None, encoding: str | None = None
) -> Manifest:
    """The images that a table names, each once. Its other columns are not looked at."""
    options = Options.of(root=root, image=image, encoding=encoding)
    sheet = read_sheet(Path(path), options.encoding)
    folder = (options.root or sheet.path.parent).absolute()
    sheet, column, key = _images_in(sheet, options, folder)
    names = image_names(sheet, key.image if key else column)
    images = list(dict.fromkeys(locate(names, folder, sheet.at, sheet.remarks, options)))
    for warning in sheet.remarks.warnings:
        console.warn(f"{path}: {warning}")
    return Manifest.of(folder, images)


def _images_in(sheet: Sheet, options: Options, root: Path | None) -> tuple[Sheet, Column, Key | None]:
    """The sheet with one image a row and its masks as marks, the image column, and the parts of its keys."""
    sheet, image = one_image_a_row(replace(sheet, columns=list(map(as_masks, sheet.columns))), options)
    files = image_files.image_names(root) if root and root.is_dir() else ()
    return sheet, image, find_key(sheet, image, files, may_guess=options.separator != "none")
