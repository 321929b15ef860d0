"""Rows that leave blank what another says: the labels of a product or a case, or the name of an image."""

import re

import numpy as np

from labelwise.data.table import headings
from labelwise.data.table.messages import counted
from labelwise.data.table.options import Options
from labelwise.data.table.rows import subject_ids
from labelwise.data.table.sheet import Column, Columns, Sheet, blank_rows
from labelwise.data.table.text import words
from labelwise.data.ties import Numbers, firsts, numbered

# Fewer subjects, a few of many, or large ones may well happen to have labels in one row alone.
_FEWEST, _LEAST_SHARE, _MOST_ROWS = 4, 0.6, 20
_LEAST_CONTINUING = 0.05  # Fewer rows with no image are slips


def find_subject(sheet: Sheet, labels: Columns, others: list[Column], options: Options) -> str | None:
    if not labels or sheet.is_exiftools or not (blank := blank_rows(labels)):  # ExifTool's rows are files
        return None
    labelled = np.setdiff1d(np.arange(len(sheet.body)), blank)
    others = sorted(set(others).difference(labels), key=lambda column: column.index)
    is_shop = any(headings.names_offer(column.heading) for column in others)
    for column in others:
        is_product = headings.names_product(column.heading) or (is_shop and column is others[0])
        has_blanks = column.filled != column.distinct
        if len(column.filled) < len(labelled) or (has_blanks and not (is_product or _is_merged(column))):
            continue
        subject_of = numbered(subject_ids(column))[1]
        sizes, own = np.bincount(subject_of), subject_of[labelled]
        if len(set(own.tolist())) < len(own) or not (sharing := int((sizes[own] > 1).sum())):
            continue
        witnesses = sum(_is_given_once(each, subject_of, labelled) for each in others if each is not column)
        if is_product and witnesses and witnesses + sharing > 2:
            return column.name
        is_usual = sharing >= _FEWEST and len(own) > _LEAST_SHARE * len(sizes) and sizes.mean() <= _MOST_ROWS
        is_first = np.array_equal(firsts(subject_of)[own], labelled)
        is_case = has_blanks and is_first and headings.names_case(column.heading)
        if (is_case or (is_usual and (is_first or witnesses))) and not options.blank_images:
            sheet.remarks.warn(
                f"Only one row of each {column} has labels, so its other images get the same. If they show "
                "none, pass data.blank=absent, and if they are not labelled yet, data.blank=unknown."
            )
            return column.name
    return None


def find_continued(sheet: Sheet, image: Column, labels: Columns) -> tuple[str, ...]:
    """In a table with a row for each name, the columns that only an image's first row fills."""
    if image.filled == image.distinct or len(labels) != 1 or labels[0].holds_codes or sheet.places:
        return ()
    blank, has_lists = blank_rows([image]), labels[0].share(re.compile(r"[,;|]").search) > 0.2
    is_habit = len(blank) >= _LEAST_CONTINUING * len(image.cells)
    is_named_once = len(image.filled) > 0.9 * (len(image.cells) - len(blank))
    if blank[0] == 0 or has_lists or not (is_habit and is_named_once):
        return ()
    once = [each for each in sheet.columns if each.filled.isdisjoint(each.cells[row] for row in blank)]
    # A row with an id of its own is another item, whose picture is missing.
    items = (each for each in sheet.columns if each not in (*once, *labels) and _names_items(each.heading))
    if labels[0] in once or any(each.cells[row] != each.cells[row - 1] for each in items for row in blank):
        return ()
    sheet.remarks.warn(
        f"No image is named in {counted(len(blank), 'row')}, first in {sheet.place(blank[0])}, so the one "
        "above is meant. If not, fill in the names."
    )
    return tuple(each.name for each in once if each.filled)


def _names_items(heading: str) -> bool:
    is_plain = words(heading) in ("id", "name", "title", "url")
    return is_plain or headings.names_product(heading) or headings.names_case(heading)


def _is_merged(column: Column) -> bool:
    """Whether its blanks may continue the row above. A box's x or a rater is blank with no label too."""
    leads = column.index == 0 and headings.may_name_a_label(column.heading)
    return column.cells[0] in column.filled and (leads or headings.names_case(column.heading))


def _is_given_once(column: Column, subject_of: Numbers, labelled: Numbers) -> bool:
    """Whether each subject has it in one row, the one with the labels, as a product has its title."""
    is_given = np.array([cell in column.filled for cell in column.cells])
    return bool(is_given[labelled].all() and (np.bincount(subject_of, is_given) == 1).all())
