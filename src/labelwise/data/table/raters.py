"""Which rows are one rater's answer about one image."""

import numpy as np

from labelwise.data.table import headings
from labelwise.data.table.cells import Positions, numbered
from labelwise.data.table.label_columns import LabelColumns
from labelwise.data.table.lists import has_lists
from labelwise.data.table.options import Options
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import clean, folded, number

_MOST_UNNAMED_RATERS = 50


def find_rater(unused: list[Column], image_of: Positions) -> Column | None:
    """A `user` who never shares an image is its owner."""
    for column in unused:
        if headings.names_rater(column.heading) and (
            not headings.names_owner(column.heading) or _values_an_image(column, image_of).max() > 1
        ):
            return column
    return None


def opinions(
    sheet: Sheet, image_of: Positions, rater: Column | None, columns: LabelColumns, options: Options
) -> Positions:
    """For each row, a number that it shares with the same rater's other rows on its image."""
    if rater:
        sheet.remarks.note(f"Raters in {rater}.")
        return _by_image(rater, image_of)
    if options.disagree == "majority" and not columns.value:
        if columns.flags or any(headings.names_many(c.heading) or has_lists(c) for c in columns.names):
            return np.arange(len(image_of))  # Each row is a whole answer
        sheet.remarks.warn("data.disagree=majority has no votes to count. Head the raters' column rater.")
    return image_of


def warn_of_raters(sheet: Sheet, unused: list[Column], names: Column, image_of: Positions) -> None:
    """An image's names are pooled, which hides that they come from raters under some other heading."""
    if image_of.max() + 1 == len(image_of):
        return
    for column in unused:
        is_measure = column.share(number) > 0.5 and not headings.names_id(column.heading)  # As of a box
        if is_measure or column.holds_codes or len(column.distinct) > _MOST_UNNAMED_RATERS:
            continue
        is_of_the_label = len(set(zip(names.cells, column.cells, strict=True))) == len(names.distinct)
        if not is_of_the_label and (_values_an_image(column, image_of) > 1).mean() > 0.5:
            sheet.remarks.warn(
                f"The rows of an image differ in {column}, and their labels are pooled. "
                f"If {column} says who labelled it, head it rater."
            )
            return


def _by_image(column: Column, image_of: Positions) -> Positions:
    return numbered(list(zip(image_of.tolist(), map(folded, map(clean, column.cells)), strict=True)))[1]


def _values_an_image(column: Column, image_of: Positions) -> Positions:
    return np.bincount(image_of[np.unique(_by_image(column, image_of), return_index=True)[1]])
