"""Keys that join an image and a label: `a.jpg_3`, `ID_00ab_epidural`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from labelwise.data.table import headings
from labelwise.data.table.masks import Masks
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import PICTURE_SUFFIX, clean, is_picture, stem

_AFTER_SUFFIX = re.compile(rf"(.+?{PICTURE_SUFFIX})([-_:| ])(.+)")
# Ids with one number of underscores, whose labels may have any; then labels with none.
_AT_UNDERSCORE = [re.compile(rf"((?:[^_]*_){{{count}}}[^_]+)(_)(.+)") for count in (0, 1, 2, 3, 4, "0,")]
_VIEW = re.compile(r"(?i)(.*_)?(\d+|left|right|front|back|l|r)")


@dataclass(frozen=True)
class Key:
    pattern: re.Pattern[str]  # Its groups are the image, the mark between the two, and the label
    image: Column
    label: Column
    value: Column


def find_key(sheet: Sheet, column: Column, files: Iterable[str], may_guess: bool) -> Key | None:
    """The parts of the image column, if it holds keys. A name of one of the `files` is no key."""
    value = next((other for other in sheet.columns if other is not column and _answers(other)), None)
    if not value or column.share(is_picture):
        return None
    has_suffix = column.share(_AFTER_SUFFIX.fullmatch) > 0.5
    if not has_suffix and not (may_guess and column.share(lambda cell: "_" in cell) == 1):
        return None
    cells = [clean(cell) for cell in column.cells]
    for pattern in [_AFTER_SUFFIX] if has_suffix else _AT_UNDERSCORE:
        parts = [match.group(1, 3) if (match := pattern.fullmatch(cell)) else ("", "") for cell in cells]
        image, label = (Column(column.index, column.name, part) for part in zip(*parts, strict=True))
        if has_suffix:
            return Key(pattern, image, label, value)
        if _is_grid(image, label) and set(cells).isdisjoint(map(stem, files)):
            sheet.remarks.warn(
                f"{cells[0]!r} in {column} is read as the image {parts[0][0]} and the label {parts[0][1]}. "
                "If all of it names the image, pass data.separator=none."
            )
            return Key(pattern, image, label, value)
    return None


def _answers(column: Column) -> bool:
    is_named = headings.names_one(column.heading) or headings.names_value(column.heading)
    return isinstance(column, Masks) or (is_named and column.nearly_codes)


def _is_grid(image: Column, label: Column) -> bool:
    """Whether nearly every image has a row for each label, and those are not views, as in `7_left`."""
    images, labels = len(image.distinct), len(label.distinct)
    is_full = min(images, labels) > 1 and len(image.cells) > 0.75 * images * labels
    return is_full and "" not in image.distinct and label.share(_VIEW.fullmatch) < 1
