"""Reading one label table, and keeping enough of it to write it back with single labels changed."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from labelwise import console
from labelwise.data.manifest import Manifest
from labelwise.data.matrix import only_columns
from labelwise.data.table.addresses import file_names, is_served
from labelwise.data.table.body import read_sheet
from labelwise.data.table.cells import read_cells
from labelwise.data.table.doubts import odd_names
from labelwise.data.table.infer import infer, infer_images
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.locate import locate
from labelwise.data.table.options import Options
from labelwise.data.table.own_columns import refuse_tags, with_own_columns
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import Schema
from labelwise.data.table.sheet import Columns, Sheet
from labelwise.data.table.text import as_id, label_name
from labelwise.data.table.vocabulary import choose_labels
from labelwise.errors import LabelwiseError, listed


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelTable(LabelFile):
    """A manifest with the rows that it came from."""

    rows: Rows
    places: tuple[int, ...]  # Of each label among those that the table has
    codes: dict[str, str]  # What the table writes for each name in the file that `data.labels` gives

    @property
    def sheet(self) -> Sheet:
        return self.rows.sheet

    @property
    def schema(self) -> Schema:
        return self.rows.schema

    @property
    def unused(self) -> Columns:
        return self.sheet.named(self.schema.unused)

    def at(self, image: int) -> str:
        return self.rows.at(image)

    def values_of(self, key: str) -> list[str] | None:
        if not (column := self.sheet.find(key)):
            return None
        return [as_id(column.cells[row]) for row in self.rows.first]

    @property
    def lists_every_positive(self) -> bool:
        """A missing column says nothing of its label."""
        if self.schema.layout.kind == "rows" and self.schema.answer_columns:
            return self.settled.blank == "absent"
        return self.schema.layout.kind in ("names", "rows")

    def require_labels(self) -> None:
        if not self.manifest.labels:
            raise LabelwiseError(
                f"{self.sheet.path} has no labels. It needs a column of label names, or a column of "
                f"1s and 0s for each label. If one of {listed(self.sheet.columns, 12)} has the names, "
                "pass data.labels=COLUMN."
            )


def read_label_table(
    path: Path | str,
    *,
    like: LabelFile | None = None,
    find_images: bool = True,
    own_labels: Collection[str] | None = None,
    **given: Any,
) -> LabelTable:
    """Read a table, which may have no labels. The other arguments are the fields of `Options`.

    With `like`, the table is read as that one was. Without `find_images`, names stay as they are written.
    `own_labels` says that labelwise wrote it, with these.
    """
    options = like.settled if like else Options.of(**given)
    sheet = read_sheet(Path(str(path)).expanduser(), options.encoding)
    refuse_tags(sheet)
    if like and not all(map(sheet.find, options.image)):
        options = replace(options, image=tuple(filter(sheet.find, options.image)))
    known, first = like.manifest.labels if like else (), None
    if isinstance(like, LabelTable):
        known, first = tuple(like.codes.get(label, label) for label in known), like.schema
    schema = infer(sheet, options, _root(sheet, options) if find_images else None, known, first, own_labels)
    return read_by(sheet, schema, options, find_images=find_images, is_first=not like)


def read_by(
    sheet: Sheet, schema: Schema, options: Options, *, find_images: bool = True, is_first: bool = True
) -> LabelTable:
    """Follow a schema. The options of a table that `is_first` must name what it has."""
    rows, remarks, root = Rows.of(sheet, schema), sheet.remarks, _root(sheet, options)
    rows.require_names()
    remarks.note(str(schema))
    read = read_cells(rows, options)
    keys = dict.fromkeys([*map(str, sheet.columns), *filter(sheet.find, (*options.labels, *options.ignore))])
    is_vector = schema.layout.kind == "vector"
    kept, named = choose_labels(sheet.path, read.labels, options, remarks, keys, is_first, is_vector)
    remarks.warnings += odd_names(labels := tuple(kept.values()))
    images = [rows.names[position] for position in rows.first.tolist()]
    if served := bool(rows.image.share(is_served)):
        images = file_names(images, root if find_images else None, remarks)
    if find_images:
        images = locate(images, root, rows.at, remarks, options, from_addresses=served)
    manifest = Manifest.of(root, images, labels, only_columns(read.targets, kept))
    manifest = replace(manifest, keyword_paths=read.keyword_paths)
    if (group := rows.sheet.find("group")) and group.name in schema.own and options.group is None:
        manifest = replace(manifest, groups=np.array([label_name(group.cells[row]) for row in rows.first]))
    return LabelTable(
        path=sheet.path,
        manifest=with_own_columns(manifest, rows.sheet, rows.image_of),
        settled=read.settled,
        remarks=remarks,
        splits=None if rows.splits is None else np.array(rows.splits)[rows.first],
        together=rows.together,
        has_addresses=served,
        rows=rows,
        places=tuple(kept),
        codes={name: code for code, name in named.items()},
    )


def read_image_list(
    path: Path | str, root: Path | str | None = None, image: object = None, encoding: str | None = None
) -> Manifest:
    """The images that a table names, each once. Its labels are not looked at."""
    options = Options.of(root=root, image=image, encoding=encoding)
    sheet = read_sheet(Path(path), options.encoding)
    folder = _root(sheet, options)
    rows = Rows.of(sheet, infer_images(sheet, options, folder))
    rows.require_names()
    images = list(dict.fromkeys(locate(rows.names, folder, rows.sheet.at, sheet.remarks, options)))
    for warning in sheet.remarks.warnings:
        console.warn(f"{path}: {warning}")
    return Manifest.of(folder, images)


def _root(sheet: Sheet, options: Options) -> Path:
    return (options.root or sheet.path.parent).absolute()
