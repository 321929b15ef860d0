"""Which rows are one rater's answer about one image."""

from dataclasses import replace

import numpy as np

from labelwise.data.table import headings
from labelwise.data.table.infer.lists import has_lists
from labelwise.data.table.options import Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import Schema
from labelwise.data.table.sheet import Column, Columns
from labelwise.data.table.text import number
from labelwise.data.ties import Numbers, firsts

_MOST_UNNAMED_RATERS = 50


def with_raters(rows: Rows, options: Options) -> Schema:
    schema, sheet = rows.schema, rows.sheet
    unused, labels = sheet.named(schema.unused), sheet.named(schema.layout.columns)
    for column in unused:
        # A `user` who never shares an image is its owner.
        is_owner = headings.names_owner(column.heading) and not rows.differ_in(column)
        if headings.names_rater(column.heading) and not is_owner:
            return replace(schema, rater=column.name, unused=tuple(c.name for c in unused if c is not column))
    is_pooled = bool(labels) and not schema.answer_columns
    if is_pooled and options.disagree == "unknown" and len(rows.first) < len(rows.names):
        _warn_of_raters(rows, unused, labels[0])
    if options.disagree == "majority" and (is_pooled or schema.layout.kind != "rows"):
        if not is_pooled or any(headings.names_many(each.heading) or has_lists(each) for each in labels):
            return replace(schema, rows_vote=True)  # Each row is a whole answer
        sheet.remarks.warn("data.disagree=majority has no votes to count. Head the raters' column rater.")
    return schema


def _warn_of_raters(rows: Rows, unused: Columns, names: Column) -> None:
    """An image's names are pooled, which hides that they come from raters under some other heading."""
    for column in unused:
        is_measure = column.share(number) > 0.5 and not headings.names_id(column.heading)  # As of a box
        if is_measure or column.holds_codes or len(column.distinct) > _MOST_UNNAMED_RATERS:
            continue
        is_of_the_label = len(set(zip(names.cells, column.cells, strict=True))) == len(names.distinct)
        is_box = headings.names_box(column.heading)
        if not (is_of_the_label or is_box) and (_values_an_image(rows, column) > 1).mean() > 0.5:
            rows.sheet.remarks.warn(
                f"The rows of an image differ in {column}, and their labels are pooled. "
                f"If {column} says who labelled it, head it rater."
            )
            return


def _values_an_image(rows: Rows, column: Column) -> Numbers:
    return np.bincount(rows.image_of[firsts(rows.parted_by(column))])
