"""Reading one label table, and keeping enough of it to write it back with single labels changed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.layout import read_bytes
from labelwise.data.manifest import Manifest
from labelwise.data.table.cells import CellReader, Labelled, numbered
from labelwise.data.table.encoding import decode
from labelwise.data.table.image_column import find_image_column, image_names
from labelwise.data.table.label_columns import find_label_columns
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.layout import ColumnPerLabel, Layout, RowPerLabel
from labelwise.data.table.locate import locate
from labelwise.data.table.messages import counted
from labelwise.data.table.options import Options
from labelwise.data.table.sheet import Column, Sheet, read_sheet
from labelwise.data.table.split_column import find_split
from labelwise.data.table.text import label_name
from labelwise.errors import LabelwiseError, listed


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelTable(LabelFile):
    """A manifest with the cells that it came from. Rows for the same image and split are one image."""

    sheet: Sheet  # The whole file as text
    layout: Layout
    image_of: NDArray[np.intp]  # For each of `sheet.body`, its row of the manifest
    first_positions: NDArray[np.intp]  # For each image, its first position in `sheet.body`
    unused: list[Column]
    listed_names: list[str]  # From the file that `data.labels` gives, for labels that are numbered

    def at(self, image: int) -> str:
        """The file and the first row of an image of the manifest."""
        return self.sheet.at(self.first_positions[image])

    def rows_of(self, image: int) -> list[int]:
        """Where in `sheet.rows` an image of the manifest is."""
        return [self.sheet.body[position] for position in np.flatnonzero(self.image_of == image)]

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
    if like and options.image and not sheet.find(options.image):
        options = replace(options, image=None)
    image = find_image_column(sheet, options)
    names = image_names(sheet, image)
    sheet.remarks.note(f"Image names in {image}.")

    taken = [image, *map(sheet.find, (*options.ignore, options.group or ""))]
    free = [column for column in sheet.columns if column not in taken]
    asked = set(map(sheet.find, options.labels))
    split_column, splits = find_split(sheet, [column for column in free if column not in asked])
    free = [column for column in free if column is not split_column]

    image_of = numbered(names if splits is None else list(zip(names, splits, strict=True)))[1]
    first = np.unique(image_of, return_index=True)[1]
    listed_names = _names_in_file(options, sheet)
    labelled, unused = _read_labels(sheet, free, image_of, options, like, listed_names)

    root = (options.root or sheet.path.parent).absolute()
    images = [names[position] for position in first.tolist()]
    if find_images:
        images = locate(images, root, lambda row: sheet.at(first[row]), sheet.remarks)
    return LabelTable(
        path=sheet.path,
        manifest=Manifest.of(root, images, labelled.labels, labelled.targets),
        sheet=sheet,
        layout=labelled.layout,
        image_of=image_of,
        first_positions=first,
        splits=None if splits is None else np.array(splits)[first],
        unused=unused,
        listed_names=listed_names,
        settled=replace(labelled.settled, labels=options.labels),
        remarks=sheet.remarks,
    )


def read_image_list(
    path: Path | str, root: Path | str | None = None, image: str | None = None, encoding: str | None = None
) -> Manifest:
    """The images that a table names, each once. Its other columns are not looked at."""
    options = Options.of(root=root, image=image, encoding=encoding)
    sheet = read_sheet(Path(path), options.encoding)
    names = image_names(sheet, find_image_column(sheet, options))
    folder = (options.root or sheet.path.parent).absolute()
    images = list(dict.fromkeys(locate(names, folder, sheet.at, sheet.remarks)))
    for warning in sheet.remarks.warnings:
        console.warn(f"{path}: {warning}")
    return Manifest.of(folder, images)


def _read_labels(
    sheet: Sheet,
    free: list[Column],
    image_of: NDArray[np.intp],
    options: Options,
    like: LabelFile | None,
    names: list[str],
) -> tuple[Labelled, list[Column]]:
    """The labels in the `free` columns, and the columns that are left over."""
    known = like.manifest.labels if like else ()
    if names:
        options = replace(options, labels=())
        known = tuple(str(names.index(label)) for label in known if label in names)
    repeat = image_of.max() + 1 < 0.9 * len(image_of)
    columns = find_label_columns(sheet, free, options.labels, repeat, known)
    labelled = CellReader(sheet, image_of, options, known).read(columns)
    if isinstance(labelled.layout, ColumnPerLabel) and not like:
        for option, asked in (("data.labels", options.labels), ("data.ignore", options.ignore)):
            for name in asked:
                sheet.require(option, name)
    if names and labelled.labels:
        labelled = replace(labelled, labels=_renamed(labelled.labels, names, sheet))
    used = {*columns.flags, *columns.names, columns.value}
    if unused := [column for column in free if column not in used]:
        sheet.remarks.note(f"Columns not used: {listed(unused, 12)}.")
    return labelled, unused


def _names_in_file(options: Options, sheet: Sheet) -> list[str]:
    """The label names, one a line, if `data.labels` is a file."""
    if len(options.labels) != 1 or sheet.find(options.labels[0]):
        return []
    path = Path(options.labels[0]).expanduser()
    if not (path.suffix and path.is_file()):
        return []
    text = decode(path, read_bytes(path), options.encoding, sheet.remarks)
    return list(filter(None, map(label_name, text.splitlines())))


def _renamed(labels: tuple[str, ...], names: list[str], sheet: Sheet) -> tuple[str, ...]:
    """Names for labels that are numbered from 0, or that are columns with no heading."""
    if len(set(names)) == len(names):
        if all(label.isdecimal() and int(label) < len(names) for label in labels):
            return tuple(names[int(label)] for label in labels)
        if len(names) == len(labels) and all(label.startswith("column_") for label in labels):
            return tuple(names)
    raise LabelwiseError(
        f"The file that data.labels gives has {counted(len(names), 'name')}, which do not fit the "
        f"{counted(len(labels), 'label')} of {sheet.path} ({listed(labels)}). It needs one distinct name "
        "a line: for each column with no heading, or for each label number from 0."
    )
