"""Which columns hold labels, among ids, ages, sizes and notes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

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
    names = _name_columns(free)
    if names and (value := _value_column(names, free, images_repeat)):
        return LabelColumns(names=names, value=value)
    flags = _flag_columns([column for column in free if column not in names], remarks)
    if names and flags:
        return _either(sheet, names, flags, remarks)
    if images_repeat and _is_triple(free, flags):
        return LabelColumns(names=(free[0],), value=flags[0])
    return (
        LabelColumns(flags=flags) if flags else LabelColumns(names=names or _only_other_column(sheet, free))
    )


def _is_triple(free: list[Column], flags: tuple[Column, ...]) -> bool:
    """Whether the rows are image, name and answer, under headings that do not say so."""
    if len(free) != 2 or flags != (free[1],) or headings.is_fact(free[0].heading):
        return False
    return not free[1].heading or headings.names_value(free[1].heading)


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
        elif _nearly_codes(column) or (
            (coded := column.share(lambda cell: code_of(cell) is not None)) >= 0.8 and between
        ):
            flags.append(column)
        elif coded >= 0.5 or (between and column.share(number)):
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


def _name_columns(free: list[Column]) -> tuple[Column, ...]:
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
    best = max(signs, key=signs.__getitem__, default=None)
    if best is None or not signs[best]:
        return ()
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
    coded = [column for column in others if _is_flag(column) and not headings.is_fact(column.heading)]
    answers = [column for column in coded if headings.names_one(column.heading) or len(others) == 1]
    return answers[0] if images_repeat and answers else None


def _either(
    sheet: Sheet, names: tuple[Column, ...], flags: tuple[Column, ...], remarks: Remarks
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
    if len(flags) <= (3 if sign == _Sign.PLURAL or has_lists(column) else 1 if sign > _Sign.HINT else 0):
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
    if not has_fractions and not any(column.heading for column in columns[1:]):
        return columns
    raise LabelwiseError(
        f"{sheet.path}: cannot tell which of {listed((column.name for column in columns), 12)} holds labels. "
        "A column for one label holds only 1 and 0. Name a column of label names with data.labels=COLUMN."
    )
