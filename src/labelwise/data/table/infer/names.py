"""Which columns hold the names of labels, by their headings."""

from enum import IntEnum, auto

from labelwise.data.table import headings
from labelwise.data.table.infer.keywords import holds_keywords, share_names
from labelwise.data.table.infer.lists import has_lists
from labelwise.data.table.messages import Remarks
from labelwise.data.table.sheet import Column, Columns
from labelwise.data.table.text import is_picture, number, words
from labelwise.errors import listed


class Sign(IntEnum):
    """What suggests that a column holds label names, from weakest to strongest."""

    NONE = 0
    HINT = auto()  # `diagnosis`, `class_id`, or lists under any heading
    NUMBERS = auto()  # `label`, with numbers
    NAMES = auto()  # `label`, with words
    PLURAL = auto()  # `labels`


def sign_of(column: Column, is_earlier: bool = False) -> Sign:
    heading = column.heading
    if headings.is_fact(heading) and not headings.names_one_loosely(heading):
        return Sign.NONE
    if headings.names_many(heading):
        return Sign.PLURAL
    if column.is_flag:
        return Sign.NONE
    if headings.names_one(heading):
        return Sign.NAMES if column.share(number) < 0.5 else Sign.NUMBERS
    has_names = (column.has_words and has_lists(column)) or (holds_keywords(column) and not is_earlier)
    return Sign.HINT if has_names or headings.names_one_loosely(heading) else Sign.NONE


def name_columns(free: list[Column], remarks: Remarks, is_earlier: bool = False) -> Columns:
    """The column whose heading says that it names labels, with those that add to it."""
    stems = {column: headings.unnumbered(column.heading) for column in free}
    series = [column for column in free if headings.names_one(stems[column])]
    if series[1:] and len({*map(stems.get, series)}) == 1 and not any(each.is_flag for each in series):
        return tuple(series)  # `tag1, tag2, tag3`
    # A wide table may have a label called `objects` or `tags`.
    several_flags = sum(column.is_flag for column in free) > 1
    signs = {each: sign_of(each, is_earlier) for each in free if not (several_flags and each.holds_codes)}
    if not (strongest := max(signs.values(), default=Sign.NONE)):
        return ()
    tied = [column for column, sign in signs.items() if sign == strongest]
    best = min(tied, key=lambda column: len(words(column.heading).split()))
    worded = [each for each in signs if each is not best and not each.holds_codes and each.has_words]
    more = [each for each in worded if not is_earlier and _adds_to(best, each, stems[each] == stems[best])]
    rivals = [each for each in worded if holds_keywords(each) or (signs[each] and share_names(best, each))]
    if others := [column for column in dict.fromkeys(tied + rivals) if column not in (best, *more)]:
        remarks.warn(f"Labels are read from {best}, not from {listed(others)}. data.labels chooses another.")
    # A spreadsheet may continue a list in columns that have no heading.
    after = [column for column in free if column.index > best.index]
    return (best, *more) if any(column.heading for column in after) else (best, *more, *after)


def unheaded_names(free: list[Column]) -> Columns:
    """The columns that could hold names, though no heading says so."""
    worded = (each for each in free if not each.holds_codes and each.has_words and not each.share(is_picture))
    return tuple(each for each in worded if headings.may_name_a_label(each.heading))


def _adds_to(best: Column, other: Column, is_numbered_alike: bool) -> bool:
    """`Subject` to `Keywords`, or `primary_label` to `secondary_labels`. `predicted_labels` adds nothing."""
    if any(map(headings.names_part, pair := (best.heading, other.heading))):
        return headings.names_labels(other.heading) or headings.names_part(other.heading)
    if holds_keywords(best) and holds_keywords(other):
        return True
    are_keywords = all(name == "tags" or headings.names_keywords(name) for name in map(words, pair))
    return (are_keywords or (is_numbered_alike and bool(best.heading))) and share_names(best, other)
