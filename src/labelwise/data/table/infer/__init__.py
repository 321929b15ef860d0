"""Every guess at what a table's columns mean, from their headings and their content.

A doubtful guess gets a warning. Where two readings fit equally well, a refusal names both.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from labelwise.data.table.infer.folders import find_folders
from labelwise.data.table.infer.images import find_image_columns, has_queries, lists_images
from labelwise.data.table.infer.keys import find_key
from labelwise.data.table.infer.label_columns import likely_labels
from labelwise.data.table.infer.layouts import with_layout
from labelwise.data.table.infer.meanings import with_meanings
from labelwise.data.table.infer.packed import holds_masks
from labelwise.data.table.infer.raters import with_raters
from labelwise.data.table.infer.splits import find_split
from labelwise.data.table.infer.subjects import find_continued, find_subject
from labelwise.data.table.options import Options
from labelwise.data.table.own import own_schema
from labelwise.data.table.rows import Rows, with_blanks_filled
from labelwise.data.table.schema import RowPerLabel, Schema
from labelwise.data.table.sheet import Column, Sheet


def infer(
    sheet: Sheet,
    options: Options,
    root: Path | None = None,
    known: Collection[str] = (),
    like: Schema | None = None,
    own_labels: Collection[str] | None = None,
) -> Schema:
    """The files beneath `root` have a say too.

    A further table may be too small to tell much, so it follows the training table where it can: `known`
    are that one's labels, and `like` is its schema. For `own_labels`, see `own_schema`.
    """
    if schema := own_schema(sheet, options, own_labels):
        images = sheet.named(schema.images)
        if isinstance(pairs := schema.layout, RowPerLabel) and not schema.own:  # People type these too
            schema = replace(schema, continued=find_continued(sheet, images[0], (sheet[pairs.label_column],)))
        rows = Rows.of(sheet, replace(schema, drops_query=has_queries(images, options)))
        return with_meanings(rows, options, says_no=bool(schema.own) or own_labels is not None)
    schema = infer_images(sheet, options, root)
    if like and like.subject and not schema.subject and sheet.find(like.subject):
        schema = replace(schema, subject=like.subject)
    filled, asked = with_blanks_filled(sheet, schema), set(map(sheet.find, options.labels))
    free = [column for column in _free(filled, schema, options) if sheet[column.name] not in asked]
    split, splits = find_split(filled, free)
    rows = Rows.of(sheet, replace(schema, split=split, splits=splits))
    free = _free(rows.sheet, rows.schema, options)
    rows = replace(rows, schema=with_layout(rows, free, options, known, like.layout if like else None))
    return with_meanings(replace(rows, schema=with_raters(rows, options)), options)


def infer_images(sheet: Sheet, options: Options, root: Path | None = None) -> Schema:
    """The part of a schema that says which images the rows are of."""
    masks = tuple(column.name for column in sheet.columns if holds_masks(column))
    images = find_image_columns(sheet, options, root, besides=sheet.named(masks))
    schema = Schema(tuple(map(str, images)), masks=masks, drops_query=has_queries(images, options))
    if len(images) == 1 and (key := find_key(sheet, images[0], masks, root, options.separator != "none")):
        return replace(schema, layout=key)
    if options.earlier_rules:
        return schema
    others = [column for column in sheet.columns if column not in images]
    labels = likely_labels(sheet, _free(sheet, schema, options), options) if not masks else ()
    schema = replace(schema, subject=find_subject(sheet, labels, others, options))
    if lists_images(sheet, images):
        return replace(schema, lists_images=True)
    if not (schema.subject or images[1:]):
        schema = replace(schema, continued=find_continued(sheet, images[0], labels))
    return replace(schema, folders=find_folders(images[0], others, root))


def _free(sheet: Sheet, schema: Schema, options: Options) -> list[Column]:
    """The columns that may hold labels."""
    taken = {*map(sheet.find, (*schema.images, *options.ignore, options.group_column, schema.split or ""))}
    return [column for column in sheet.columns if column not in taken]
