"""Tables with a row for each box or point, whose `y` is no label."""

import re

from labelwise.data.table import headings
from labelwise.data.table.infer.names import sign_of, unheaded_names
from labelwise.data.table.sheet import Column, Columns
from labelwise.data.table.text import words


def less_boxes(free: list[Column]) -> list[Column]:
    """Without the columns that place and describe a box, if there are such."""
    numeric = {words(each.heading): each for each in free if not (each.has_words or each.holds_codes)}
    places = [name for name in numeric if headings.names_place(name) and (name != "y" or "x" in numeric)]
    if len(places) < 2 and not any("box" in name for name in places):
        return free
    boxes = {numeric[name] for name in places}
    details = [each for each in free if headings.names_box(each.heading)]
    has_names = bool(box_names(free)) or any(sign_of(each) for each in free if each not in boxes)
    boxes.update(each for each in details if has_names or not each.is_flag)  # Or `occluded` is the label
    return [column for column in free if column not in boxes]


def box_names(free: list[Column]) -> Columns:
    """The columns that could name what is in each box. Words under `lesion` are its kind, and no id."""
    objects = (each for each in free if headings.names_object(each.heading) and not each.holds_codes)
    kinds = (each for each in objects if each.has_words and each.share(re.compile(r"\d").search) < 0.5)
    return tuple(each for each in (*unheaded_names(free), *kinds) if not headings.names_detail(each.heading))
