"""Which columns hold labels, among ids, ages, sizes and notes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import pairwise

from labelwise.data.table import headings
from labelwise.data.table.codes import Code, code_of, holds_codes
from labelwise.data.table.image_column import counts_rows
from labelwise.data.table.lists import has_lists
from labelwise.data.table.options import override
from labelwise.data.table.remarks import Remarks
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import folded, is_picture, number, words
from labelwise.errors import LabelwiseError, listed


@dataclass(frozen=True)
class LabelColumns:
    """Either `flags`, one a label, or `names`, which with a `value` has a row for each image and label."""

    flags: tuple[Column, ...] = ()
    names: tuple[Column, ...] = ()
    value: Column | None = None

    def all(self) -> list[Column]:
        return [*self.flags, *self.names, *([self.value] if self.value else [])]


class _Sign(IntEnum):
    """What suggests that a column holds label names, from weakest to strongest."""

    NONE = 0
    HINT = auto()  # `diagnosis`, `class_id`, or lists under any heading
    NUMBERS = auto()  # `label`, with numbers
    NAMES = auto()  # `label`, with words
    PLURAL = auto()  # `labels`


def find_label_columns(
    sheet: Sheet,
    free: list[Column],
    asked: Sequence[str],
    remarks: Remarks,
    *,
    images_repeat: bool,
    known: Collection[str] = (),
) -> LabelColumns:
    """`asked` is `data.labels`. `known` holds the training table's labels, for a table read like it."""
    if chosen := tuple(
        dict.fromkeys(column for column in map(sheet.find, asked) if column and column in free)
    ):
        coded = [column for column in chosen if column.sample and _nearly_codes(column)]
        if coded and not (len(chosen) == 1 and headings.names_many(chosen[0].heading)):
            return LabelColumns(flags=chosen)
        return LabelColumns(names=chosen, value=_value_column(chosen, free, images_repeat))
    spellings = set(map(folded, known))
    if same := [column for column in free if folded(column.name) in spellings and _nearly_codes(column)]:
        others = _flag_columns(free, Remarks())
        return LabelColumns(flags=tuple(column for column in free if column in same or column in others))
    for column in free if known else ():
        # Labels that are numbered may happen to be only 0 and 1 here.
        if (
            headings.names_one(column.heading)
            and holds_codes(column)
            and column.share(spellings.__contains__) == 1
        ):
            return LabelColumns(names=(column,))

    free = [column for column in free if not counts_rows(column)]
    names = _name_columns(free, remarks)
    if names and (value := _value_column(names, free, images_repeat)):
        return LabelColumns(names=names, value=value)
    if images_repeat and not names and (answered := _answered_names(free)):
        return answered
    flags = _flag_columns([column for column in free if column not in names], remarks)
    if names and flags:
        return _either(sheet, names, flags, remarks, images_repeat)
    if flags:
        return LabelColumns(flags=flags)
    return LabelColumns(names=names or _only_other_column(sheet, free))


def _answered_names(free: list[Column]) -> LabelColumns | None:
    """Rows of image, name and answer, where no heading says which column has the names."""
    for names, value in pairwise(free):
        is_answer = headings.names_value(value.heading) or (len(free) == 2 and not value.heading)
        if is_answer and _is_flag(value) and not holds_codes(names) and not headings.is_fact(names.heading):
            return LabelColumns(names=(names,), value=value)
    return None


def _nearly_codes(column: Column) -> bool:
    """Codes, but for a slip of the hand or two, which reading the column will then name."""
    if holds_codes(column):
        return True
    if len(column.distinct) > 20:
        return False
    slips = sum(column.cells.count(cell) for cell in column.distinct if code_of(cell) is None)
    answers = sum(
        column.cells.count(cell) for cell in column.distinct if code_of(cell) in (Code.YES, Code.NO)
    )
    return slips <= max(1, len(column.cells) // 100) and slips < answers


def _is_blank(column: Column) -> bool:
    return all(code_of(cell) is Code.BLANK for cell in column.distinct)


def _is_code(cell: str) -> bool:
    return code_of(cell) is not None


def _is_slipped(column: Column, between_flags: bool, blanks_are_used: bool) -> bool:
    """Whether a column that is not all codes is a label's with slips in it, and not a count or a grade."""
    if between_flags and column.share(_is_code) >= 0.8:
        return True
    says_no = any(code_of(cell) in (Code.NO, Code.MINUS_ONE) for cell in column.distinct)
    return _nearly_codes(column) and (says_no or between_flags or blanks_are_used)


def _is_flag(column: Column) -> bool:
    return holds_codes(column) and not _is_blank(column)


def _is_fact(column: Column) -> bool:
    """A column called `title` or `date` that holds only 1s and 0s is a label after all."""
    return headings.names_record(column.heading) or (
        headings.names_prose(column.heading) and not _is_flag(column)
    )


def _flag_columns(free: list[Column], remarks: Remarks) -> tuple[Column, ...]:
    """The columns of 1s and 0s, with those among them that have a slip or are empty."""
    candidates = [column for column in free if not _is_fact(column)]
    sure = [column for column in candidates if _is_flag(column)]
    if not sure:
        nearly = tuple(column for column in candidates if _nearly_codes(column) and not _is_blank(column))
        return nearly if len(nearly) > 1 else ()
    has_blanks = any(code_of(cell) is Code.BLANK for column in sure for cell in column.distinct)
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
                remarks.warnings.append(f"The column {column.name} is empty, so it is not taken for a label.")
        elif _is_flag(column) or _is_slipped(column, between, has_blanks):
            flags.append(column)
        elif column.share(_is_code) >= 0.5 or (between and column.share(number)):
            doubted.append(column)
    if doubted:
        remarks.warnings.append(
            f"Not taken for labels, by their headings or for values other than 1 and 0: "
            f"{listed(column.name for column in doubted)}. data.labels chooses columns by hand."
        )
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
    has_words = column.share(re.compile(r"[^\W\d_]").search) > 0.5
    return (
        _Sign.HINT if headings.names_one_loosely(heading) or (has_words and has_lists(column)) else _Sign.NONE
    )


def _name_columns(free: list[Column], remarks: Remarks) -> tuple[Column, ...]:
    """The column whose heading says that it names labels, with those that continue it."""
    series = [column for column in free if headings.names_one(re.sub(r"[\s._]*\d+$", "", column.heading))]
    is_series = (
        len({re.sub(r"[\d\s._]", "", column.heading.casefold()) for column in series}) == 1 < len(series)
    )
    if is_series and not any(map(_is_flag, series)):  # `tag1, tag2, tag3`
        return tuple(series)
    # A wide table may have a label called `objects` or `tags`.
    several_flags = sum(map(_is_flag, free)) > 1
    signs = {column: _sign(column) for column in free if not (several_flags and holds_codes(column))}
    if not (strongest := max(signs.values(), default=_Sign.NONE)):
        return ()
    tied = [column for column, sign in signs.items() if sign == strongest]
    best, *others = sorted(tied, key=lambda column: len(words(column.heading).split()))
    if others:
        remarks.warnings.append(
            f"Labels are read from {best.name}, not from {listed(column.name for column in others)}. "
            "data.labels chooses another."
        )
    # A spreadsheet may continue a list in columns that have no heading.
    after = [column for column in free if column.index > best.index]
    return (best,) if any(column.heading for column in after) else (best, *after)


def _value_column(names: tuple[Column, ...], free: list[Column], images_repeat: bool) -> Column | None:
    """The column that says whether the label named in a row is present."""
    if len(names) > 1 or has_lists(names[0]):
        return None
    others = [column for column in free if column is not names[0] and column.sample]
    named = [column for column in others if headings.names_value(column.heading) and _nearly_codes(column)]
    if named and (images_repeat or _sign(names[0]) < _Sign.PLURAL):
        return named[0]
    if not images_repeat:
        return None
    coded = [column for column in others if _is_flag(column) and not headings.is_fact(column.heading)]
    answers = [column for column in coded if headings.names_one(column.heading) or len(others) == 1]
    # A row with a confidence of 0.1 does not say "present". Reading such a column refuses it by name.
    graded = [column for column in others if headings.names_score(column.heading) and column.share(number)]
    return next(iter(answers or graded), None)


def _either(
    sheet: Sheet, names: tuple[Column, ...], flags: tuple[Column, ...], remarks: Remarks, images_repeat: bool
) -> LabelColumns:
    """For a table that has both a column of names and columns of 1s and 0s."""
    column, sign = names[0], _sign(names[0])
    text = f" {' '.join(map(words, column.sample))} "
    repeated = sum(f" {words(flag.name)} " in text for flag in flags)
    if repeated >= min(len(flags), len(set(column.sample))) / 2:
        return LabelColumns(flags=flags)  # The same labels, written twice
    take, leave = override("labels", column.name), override("ignore", column.name)
    others = listed(flag.name for flag in flags)
    if sign == _Sign.PLURAL and len(flags) > 3:
        raise LabelwiseError(
            f"{sheet.path} has labels both in {column.name} and in columns of 1s and 0s ({others}). "
            f"Pass {take} for the first, or {leave} for the second."
        )
    # How many columns of 1s and 0s can be mere facts, such as `is_blurry`, beside these names.
    if sign == _Sign.PLURAL or has_lists(column) or words(column.heading) == "label":
        facts = 3
    else:
        facts = int(sign > _Sign.HINT)
    if len(flags) <= facts or (images_repeat and sign > _Sign.HINT):  # Or there is a row for each box
        remarks.warnings.append(
            f"Labels are read from {column.name}, not from {others}. For those, pass {leave}."
        )
        return LabelColumns(names=names)
    remarks.warnings.append(f"Labels are read from {others}, not from {column.name}. For that, pass {take}.")
    return LabelColumns(flags=flags)


def _only_other_column(sheet: Sheet, free: list[Column]) -> tuple[Column, ...]:
    """With no heading to go by, the labels are in the one column that could hold them."""
    columns = tuple(
        column
        for column in free
        if column.sample
        and not (
            headings.is_fact(column.heading)
            or headings.names_owner(column.heading)
            or column.share(is_picture)
        )
    )
    if not columns:
        return ()
    has_fractions = any(
        column.share(re.compile(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?").fullmatch) for column in columns
    )
    is_mixed = len({column.share(str.isdigit) == 1 for column in columns}) > 1
    if not has_fractions and not is_mixed and not any(column.heading for column in columns[1:]):
        return columns
    raise LabelwiseError(
        f"{sheet.path}: cannot tell which of {listed((column.name for column in columns), 12)} holds labels. "
        "A column for one label holds only 1 and 0. Name a column of label names with data.labels=COLUMN."
    )
