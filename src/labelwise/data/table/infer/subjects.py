"""A column such as a shop's `Handle`, where only one of each product's rows has its labels."""

import numpy as np

from labelwise.data.table import headings
from labelwise.data.table.options import Options
from labelwise.data.table.rows import subject_ids
from labelwise.data.table.sheet import Column, Columns, Sheet, blank_rows
from labelwise.data.ties import Numbers, firsts, numbered

# Fewer subjects, a few of many, or large ones may well happen to have labels in one row alone.
_FEWEST, _LEAST_SHARE, _MOST_ROWS = 4, 0.6, 20


def find_subject(sheet: Sheet, labels: Columns, others: list[Column], options: Options) -> str | None:
    if (
        not labels or sheet.find("SourceFile") or not (blank := blank_rows(labels))
    ):  # ExifTool's rows are files
        return None
    labelled = np.setdiff1d(np.arange(len(sheet.body)), blank)
    others = sorted(set(others).difference(labels), key=lambda column: column.index)
    is_shop = any(headings.names_offer(column.heading) for column in others)
    for column in others:
        is_product = headings.names_product(column.heading) or (is_shop and column is others[0])
        # Only there does a blank continue the row above: a box's x is blank with no label too.
        if len(column.filled) < len(labelled) or (column.filled != column.distinct and not is_product):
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
        if is_usual and (is_first or witnesses) and not options.blank_images:
            sheet.remarks.warn(
                f"Only one row of each {column} has labels, so its other images get the same. If they show "
                "none, pass data.blank=absent, and if they are not labelled yet, data.blank=unknown."
            )
            return column.name
    return None


def _is_given_once(column: Column, subject_of: Numbers, labelled: Numbers) -> bool:
    """Whether each subject has it in one row, the one with the labels, as a product has its title."""
    is_given = np.array([cell in column.filled for cell in column.cells])
    return bool(is_given[labelled].all() and (np.bincount(subject_of, is_given) == 1).all())
