"""Which columns are one label each, among ids, ages, sizes and notes."""

from labelwise.data.table import headings
from labelwise.data.table.cells import soft_label
from labelwise.data.table.messages import Remarks, override
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, code_of, is_soft, number, words
from labelwise.errors import listed


def flag_columns(free: list[Column], remarks: Remarks) -> Columns:
    """The columns of 1s and 0s, with those among them that have a slip or are empty."""
    candidates = dict.fromkeys(column for column in free if not _is_fact(column))
    sure = [column for column in candidates if column.is_flag]
    if not sure:
        nearly = tuple(column for column in candidates if column.nearly_codes and column.filled)
        return nearly if len(nearly) > 1 else ()
    has_blanks = any(column.has(Code.BLANK) for column in sure)
    flags, doubted = [], []
    for column in free:
        between = sure[0].index < column.index < sure[-1].index
        if column not in candidates:
            if column.is_flag and len(column.distinct) > 1 and column.share(str.isdigit):
                doubted.append(column)
        elif not column.filled:
            if between or has_blanks:
                flags.append(column)
            else:
                remarks.warn(f"The column {column} is empty, so it is not taken for a label.")
        elif column.is_flag or _is_slipped(column, between, has_blanks):
            flags.append(column)
            if headings.names_either(column.heading) and not between:
                cure = override("ignore", column.name)
                remarks.warn(
                    f"The column {column} is read as a label. If it is a fold or a weight, pass {cure}."
                )
        elif column.share(_is_code) >= 0.5 or (between and column.share(number)):
            doubted.append(column)
    if doubted:
        remarks.warn(
            f"Not taken for labels, by their headings or for values other than 1 and 0: "
            f"{listed(doubted)}. data.labels chooses columns by hand."
        )
    return tuple(flags)


def refuse_soft_labels(sheet: Sheet, free: list[Column], flags: Columns) -> None:
    """Beside columns of 1 and 0, one of shares is a label too, unless it is called a score of some kind."""
    names = {words(flag.name) for flag in flags}
    for column in (each for each in free if flags and each.holds_shares):
        is_score = headings.names_measure(column.heading) or words(column.heading).rpartition(" ")[0] in names
        if headings.may_name_a_label(column.heading) and not is_score:
            raise soft_label(sheet, column, column.first(is_soft))


def _is_code(cell: str) -> bool:
    return code_of(cell) is not None


def _is_slipped(column: Column, between_flags: bool, blanks_are_used: bool) -> bool:
    """Whether a column that is not all codes is a label's with slips in it, and not a count or a grade."""
    if between_flags and column.share(_is_code) >= 0.8:
        return True
    return column.nearly_codes and (between_flags or blanks_are_used or column.has(Code.NO, Code.MINUS_ONE))


def _is_fact(column: Column) -> bool:
    """A column called `title` or `date` that holds only 1s and 0s is a label after all."""
    heading = column.heading
    return headings.names_record(heading) or (headings.names_prose(heading) and not column.is_flag)
