"""Keys that join an image and a label: `a.jpg_3`, `ID_00ab_epidural`."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from labelwise.data.images import image_names
from labelwise.data.table import headings
from labelwise.data.table.rows import key_parts
from labelwise.data.table.schema import RowPerLabel
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import PICTURE_SUFFIX, clean, is_picture, stem

_AFTER_SUFFIX = rf"(.+?{PICTURE_SUFFIX})([-_:|# ])(.+)"
# Ids with one number of underscores, whose labels may have any; then labels with none.
_AT_UNDERSCORE = [rf"((?:[^_]*_){{{count}}}[^_]+)(_)(.+)" for count in (0, 1, 2, 3, 4, "0,")]
_LABEL_AT_END = re.compile(r"(?i).+_(?!(\d+|left|right|front|back|l|r)$)[^_]+")  # Not a view, as in `7_left`


def find_key(
    sheet: Sheet, column: Column, masks: Collection[str], root: Path | None, may_guess: bool
) -> RowPerLabel | None:
    """The layout, if the image column holds keys. The name of a file beneath `root` is no key."""
    if column.share(is_picture) > 0.5:
        return None
    has_suffix = column.share(re.compile(_AFTER_SUFFIX).fullmatch) > 0.5
    others = [each for each in sheet.columns if each.name in masks or each.nearly_codes]
    others = [each for each in others if each is not column]
    answers = (each for each in others if each.name in masks or _names_answers(each.heading))
    value = next(answers, others[0] if has_suffix and len(others) == 1 else None)
    if value and has_suffix:
        return RowPerLabel(column.name, value.name, _AFTER_SUFFIX)
    if not (value and may_guess and column.share(_LABEL_AT_END.fullmatch) > 0.5):
        return None
    key = next((key for key in _AT_UNDERSCORE if _is_grid(*key_parts(column, key))), None)
    files = image_names(root) if root and root.is_dir() else ()
    if not key or not set(map(clean, column.distinct)).isdisjoint(map(stem, files)):
        return None
    image, label = key_parts(column, key)
    sheet.remarks.warn(
        f"{column.sample[0]!r} in {column} is read as the image {image.sample[0]} and the label "
        f"{label.sample[0]}. If all of it names the image, pass data.separator=none."
    )
    return RowPerLabel(column.name, value.name, key)


def _names_answers(heading: str) -> bool:
    return headings.names_one(heading) or headings.names_value(heading)


def _is_grid(image: Column, label: Column) -> bool:
    """Whether nearly every row has a label that most images have a row for."""
    usual = [count for count in Counter(label.cells).values() if count > len(image.distinct) / 2]
    return min(len(image.distinct), len(usual)) > 1 and sum(usual) > 0.9 * len(label.cells)
