"""Which columns hold labels, among ids, ages, sizes and notes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import compress, pairwise

from labelwise.data.table import headings
from labelwise.data.table.image_column import counts_rows
from labelwise.data.table.lists import has_lists, settle_lists, split_names
from labelwise.data.table.masks import Masks
from labelwise.data.table.messages import Remarks, counted, override
from labelwise.data.table.options import Options
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, code_of, folded, is_picture, number, words
from labelwise.errors import LabelwiseError, listed

_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?")


@dataclass(frozen=True)
class LabelColumns:
    """Either `flags`, one a label, or `names`, which with a `value` has a row for each image and label."""

    flags: Columns = ()
    names: Columns = ()
    value: Column | None = None
    key: re.Pattern[str] | None = None  # Where the names were cut from the image column


class _Sign(IntEnum):
    """What suggests that a column holds label names, from weakest to strongest."""

    NONE = 0
    HINT = auto()  # `diagnosis`, `class_id`, or lists under any heading
    NUMBERS = auto()  # `label`, with numbers
    NAMES = auto()  # `label`, with words
    PLURAL = auto()  # `labels`


def find_label_columns(
    sheet: Sheet, free: list[Column], asked: Sequence[str], images_repeat: bool, known: Collection[str]
) -> LabelColumns:
    """`asked` is `data.labels`. `known` holds the training table's labels, for a table read like it."""
    named = dict.fromkeys(filter(None, map(sheet.find, asked)))
    if chosen := tuple(filter(set(free).__contains__, named)):
        coded = [column for column in chosen if column.sample and column.nearly_codes]
        if coded and not (len(chosen) == 1 and headings.names_many(chosen[0].heading)):
            return LabelColumns(flags=chosen)
        return LabelColumns(names=chosen, value=_value_column(chosen, free, images_repeat))
    # Answers to `select --questions`, whatever the labels are called.
    if [folded(column.heading) for column in free] == ["label", "value"] and _is_flag(free[1]):
        return LabelColumns(names=(free[0],), value=free[1])
    spellings = set(map(folded, known))
    if same := {column for column in free if folded(column.name) in spellings and column.nearly_codes}:
        same.update(_flag_columns(free, Remarks()))
        return LabelColumns(flags=tuple(column for column in free if column in same))
    for column in free if known else ():
        # Labels that are numbered may happen to be only 0 and 1 here.
        is_numbered = headings.names_one(column.heading) and column.holds_codes
        if is_numbered and column.share(spellings.__contains__) == 1:
            return LabelColumns(names=(column,))

    free = [column for column in free if not counts_rows(column)]
    names = _name_columns(free, sheet.remarks)
    if names and (value := _value_column(names, free, images_repeat)):
        return LabelColumns(names=names, value=value)
    if images_repeat and not names and (answered := _answered_names(free)):
        return answered
    flags = _flag_columns([column for column in free if column not in names], sheet.remarks)
    if names and flags:
        return _either(sheet, names, flags, images_repeat)
    if len(flags) == 1 < len(free) and isinstance(flags[0], Masks):
        sheet.remarks.warn(f"{flags[0]} is one label. If a column has its class, pass data.labels=COLUMN.")
    return LabelColumns(flags, () if flags else names or _only_other_column(sheet, free))


def _answered_names(free: list[Column]) -> LabelColumns | None:
    """Rows of image, name and answer, where no heading says which column has the names."""
    for names, value in pairwise(free):
        is_answer = headings.names_value(value.heading) or (len(free) == 2 and not value.heading)
        if is_answer and _is_flag(value) and not names.holds_codes and not headings.is_fact(names.heading):
            return LabelColumns(names=(names,), value=value)
    return None


def _is_blank(column: Column) -> bool:
    return all(code_of(cell) is Code.BLANK for cell in column.distinct)


def _is_code(cell: str) -> bool:
    return code_of(cell) is not None


def _is_slipped(column: Column, between_flags: bool, blanks_are_used: bool) -> bool:
    """Whether a column that is not all codes is a label's with slips in it, and not a count or a grade."""
    if between_flags and column.share(_is_code) >= 0.8:
        return True
    return column.nearly_codes and (between_flags or blanks_are_used or column.has(Code.NO, Code.MINUS_ONE))


def _is_flag(column: Column) -> bool:
    return column.holds_codes and not _is_blank(column)


def _is_fact(column: Column) -> bool:
    """A column called `title` or `date` that holds only 1s and 0s is a label after all."""
    heading = column.heading
    return headings.names_record(heading) or (headings.names_prose(heading) and not _is_flag(column))


def _flag_columns(free: list[Column], remarks: Remarks) -> Columns:
    """The columns of 1s and 0s, with those among them that have a slip or are empty."""
    candidates = dict.fromkeys(column for column in free if not _is_fact(column))
    sure = [column for column in candidates if _is_flag(column)]
    if not sure:
        nearly = tuple(column for column in candidates if column.nearly_codes and not _is_blank(column))
        return nearly if len(nearly) > 1 else ()
    has_blanks = any(column.has(Code.BLANK) for column in sure)
    flags, doubted = [], []
    for column in free:
        between = sure[0].index < column.index < sure[-1].index
        if column not in candidates:
            if _is_flag(column) and len(column.distinct) > 1 and column.share(str.isdigit):
                doubted.append(column)
        elif _is_blank(column):
            if between or has_blanks:
                flags.append(column)
            else:
                remarks.warn(f"The column {column} is empty, so it is not taken for a label.")
        elif _is_flag(column) or _is_slipped(column, between, has_blanks):
            flags.append(column)
        elif column.share(_is_code) >= 0.5 or (between and column.share(number)):
            doubted.append(column)
    if doubted:
        remarks.warn(
            f"Not taken for labels, by their headings or for values other than 1 and 0: "
            f"{listed(doubted)}. data.labels chooses columns by hand."
        )
    for column in flags:
        if headings.names_either(column.heading) and not sure[0].index < column.index < sure[-1].index:
            cure = override("ignore", column.name)
            remarks.warn(f"The column {column} is read as a label. If it is a fold or a weight, pass {cure}.")
    return tuple(flags)


def _sign(column: Column) -> _Sign:
    heading = column.heading
    if headings.is_fact(heading) and not headings.names_one_loosely(heading):
        return _Sign.NONE
    if headings.names_many(heading):
        return _Sign.PLURAL
    if _is_flag(column):
        return _Sign.NONE
    if headings.names_one(heading):
        return _Sign.NAMES if column.share(number) < 0.5 else _Sign.NUMBERS
    lists_words = column.share(re.compile(r"[^\W\d_]").search) > 0.5 and has_lists(column)
    return _Sign.HINT if lists_words or headings.names_one_loosely(heading) else _Sign.NONE


def _name_columns(free: list[Column], remarks: Remarks) -> Columns:
    """The column whose heading says that it names labels, with those that continue it."""
    series = [column for column in free if headings.names_one(re.sub(r"[\s._]*\d+$", "", column.heading))]
    stems = {re.sub(r"[\d\s._]", "", column.heading.casefold()) for column in series}
    if len(series) > 1 and len(stems) == 1 and not any(map(_is_flag, series)):  # `tag1, tag2, tag3`
        return tuple(series)
    # A wide table may have a label called `objects` or `tags`.
    several_flags = sum(map(_is_flag, free)) > 1
    signs = {column: _sign(column) for column in free if not (several_flags and column.holds_codes)}
    if not (strongest := max(signs.values(), default=_Sign.NONE)):
        return ()
    tied = [column for column, sign in signs.items() if sign == strongest]
    best, *others = sorted(tied, key=lambda column: len(words(column.heading).split()))
    if others:
        remarks.warn(f"Labels are read from {best}, not from {listed(others)}. data.labels chooses another.")
    # A spreadsheet may continue a list in columns that have no heading.
    after = [column for column in free if column.index > best.index]
    return (best,) if any(column.heading for column in after) else (best, *after)


def _value_column(names: Columns, free: list[Column], images_repeat: bool) -> Column | None:
    """The column that says whether the label named in a row is present."""
    if len(names) > 1 or has_lists(names[0]):
        return None
    others = [column for column in free if column is not names[0] and column.sample]
    named = [column for column in others if headings.names_value(column.heading) and column.nearly_codes]
    named += [column for column in others if isinstance(column, Masks)]
    if named and (images_repeat or _sign(names[0]) < _Sign.PLURAL):
        return named[0]
    if not images_repeat:
        return None
    coded = [column for column in others if _is_flag(column) and not headings.is_fact(column.heading)]
    answers = [column for column in coded if headings.names_one(column.heading) or len(others) == 1]
    # A row with a confidence of 0.1 does not say "present". Reading such a column refuses it by name.
    graded = [column for column in others if headings.names_score(column.heading) and column.share(number)]
    return next(iter(answers or graded), None)


def _either(sheet: Sheet, names: Columns, flags: Columns, images_repeat: bool) -> LabelColumns:
    """For a table that has both a column of names and columns of 1s and 0s."""
    column, sign = names[0], _sign(names[0])
    take, leave = override("labels", column.name), override("ignore", column.name)
    others = listed(flags)
    text = f" {' '.join(map(words, column.sample))} "
    repeated = sum(f" {words(flag.name)} " in text for flag in flags)
    if repeated >= min(len(flags), len(set(column.sample))) / 2:
        if differing := _differing_rows(names, flags):  # The same labels, written twice
            sheet.remarks.warn(
                f"The column {column} and the columns {others} disagree in {counted(len(differing), 'row')}, "
                f"first in row {sheet.body[differing[0]] + 1}. The columns are read. Or pass {take}."
            )
        return LabelColumns(flags=flags)
    if sign == _Sign.PLURAL and len(flags) > 3:
        raise LabelwiseError(
            f"{sheet.path} has labels both in {column} and in columns of 1s and 0s ({others}). "
            f"Pass {take} for the first, or {leave} for the second."
        )
    # How many columns of 1s and 0s can be mere facts, such as `is_blurry`, beside these names.
    if sign == _Sign.PLURAL or has_lists(column) or words(column.heading) == "label":
        facts = 3
    else:
        facts = int(sign > _Sign.HINT)
    if len(flags) <= facts or (images_repeat and sign > _Sign.HINT):  # Or there is a row for each box
        sheet.remarks.warn(f"Labels are read from {column}, not from {others}. For those, pass {leave}.")
        return LabelColumns(names=names)
    sheet.remarks.warn(f"Labels are read from {others}, not from {column}. For that, pass {take}.")
    return LabelColumns(flags=flags)


def _differing_rows(names: Columns, flags: Columns) -> list[int]:
    lists = settle_lists(names, Options(), Remarks(), False, [flag.name for flag in flags])
    said = {cell: set(map(words, split_names(cell, lists))) for column in names for cell in column.distinct}
    ticked: list[set[str]] = [set() for _ in names[0].cells]
    for flag in flags:
        for labels in compress(ticked, (code_of(cell) is Code.YES for cell in flag.cells)):
            labels.add(words(flag.name))
    named = ({name for column in names for name in said[column.cells[row]]} for row in range(len(ticked)))
    return [row for row, labels in enumerate(named) if labels != ticked[row]]


def _only_other_column(sheet: Sheet, free: list[Column]) -> Columns:
    """With no heading to go by, the labels are in the one column that could hold them."""
    free = [column for column in free if column.sample and not column.share(is_picture)]
    is_aside = (headings.is_fact, headings.names_owner)
    columns = tuple(column for column in free if not any(test(column.heading) for test in is_aside))
    has_fractions = any(column.share(_FRACTION.fullmatch) for column in columns)
    is_mixed = len({column.share(str.isdigit) == 1 for column in columns}) > 1
    if not has_fractions and not is_mixed and not any(column.heading for column in columns[1:]):
        # Lists of names follow the image and thin out to the right.
        strays = [left for left, right in pairwise(columns[:2]) if right.index > left.index + 1]
        strays += [right for left, right in pairwise(columns) if right.cells.count("") < left.cells.count("")]
        for stray in strays[:1]:
            sheet.remarks.warn(f"{stray.sample[0]!r} is read as a label. If not, pass data.ignore={stray}.")
        return columns
    raise LabelwiseError(
        f"{sheet.path}: cannot tell which of {listed(columns, 12)} holds labels. "
        "A column for one label holds only 1 and 0. Name a column of label names with data.labels=COLUMN."
    )
