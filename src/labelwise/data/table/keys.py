"""Keys that join an image and a label: `a.jpg_3`, `ID_00ab_epidural`."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from labelwise.data.table import headings
from labelwise.data.table.masks import Masks
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import PICTURE_SUFFIX, clean, is_picture, stem

_AFTER_SUFFIX = re.compile(rf"(.+?{PICTURE_SUFFIX})([-_:|# ])(.+)")
# Ids with one number of underscores, whose labels may have any; then labels with none.
_AT_UNDERSCORE = [re.compile(rf"((?:[^_]*_){{{count}}}[^_]+)(_)(.+)") for count in (0, 1, 2, 3, 4, "0,")]
_LABEL_AT_END = re.compile(r"(?i).+_(?!(\d+|left|right|front|back|l|r)$)[^_]+")  # Not a view, as in `7_left`


@dataclass(frozen=True)
class Key:
    pattern: re.Pattern[str]  # Its groups are the image, the mark between the two, and the label
    image: Column
    label: Column
    value: Column


def find_key(sheet: Sheet, column: Column, files: Iterable[str], may_guess: bool) -> Key | None:
    """The parts of the image column, if it holds keys. A name of one of the `files` is no key."""
    if column.share(is_picture) > 0.5:
        return None
    has_suffix = column.share(_AFTER_SUFFIX.fullmatch) > 0.5
    others = [other for other in sheet.columns if other is not column and other.nearly_codes]
    value = next(filter(_answers, others), others[0] if has_suffix and len(others) == 1 else None)
    if value and has_suffix:
        return _split(column, _AFTER_SUFFIX, value)
    if not (value and may_guess and column.share(_LABEL_AT_END.fullmatch) > 0.5):
        return None
    key = next(filter(_is_grid, (_split(column, pattern, value) for pattern in _AT_UNDERSCORE)), None)
    if not key or not set(map(clean, column.distinct)).isdisjoint(map(stem, files)):
        return None
    sheet.remarks.warn(
        f"{column.sample[0]!r} in {column} is read as the image {key.image.sample[0]} and the label "
        f"{key.label.sample[0]}. If all of it names the image, pass data.separator=none."
    )
    return key


def _answers(column: Column) -> bool:
    heading = column.heading
    return isinstance(column, Masks) or headings.names_one(heading) or headings.names_value(heading)


def _split(column: Column, pattern: re.Pattern[str], value: Column) -> Key:
    parts = [key.group(1, 3) if key else ("", "") for key in map(pattern.fullmatch, map(clean, column.cells))]
    image, label = (Column(column.index, column.name, part) for part in zip(*parts, strict=True))
    return Key(pattern, image, label, value)


def _is_grid(key: Key) -> bool:
    """Whether nearly every row has a label that most images have a row for."""
    images = len(key.image.distinct)
    usual = [count for count in Counter(key.label.cells).values() if count > images / 2]
    return min(images, len(usual)) > 1 and sum(usual) > 0.9 * len(key.label.cells)
