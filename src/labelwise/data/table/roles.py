"""Which column names the images, which hold labels, and which are something else."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from labelwise.data.table import headings
from labelwise.data.table.codes import Code, code_of, holds_codes
from labelwise.data.table.lists import has_lists
from labelwise.data.table.options import Options
from labelwise.data.table.remarks import Remarks
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import clean, is_picture, number, words
from labelwise.errors import LabelwiseError, listed


@dataclass(frozen=True)
class LabelColumns:
    """Either `flags`, one a label, or `names`, which with a `value` has a row for each image and label."""

    flags: tuple[Column, ...] = ()
    names: tuple[Column, ...] = ()
    value: Column | None = None

    def all(self) -> list[Column]:
        return [*self.flags, *self.names, *([self.value] if self.value else [])]


def find_image_column(sheet: Sheet, options: Options) -> Column:
    if options.image:
        return sheet.require("data.image", options.image)
    ignored = [sheet.find(name) for name in options.ignore]
    columns = [column for column in sheet.columns if column.sample and column not in ignored]
    ranks = {column: _image_rank(column) for column in columns}
    best = max(ranks.values(), default=None)
    tied = [column for column in columns if ranks[column] == best]
    if not tied or best is None or not (best[0] or best[1] or len(tied[0].distinct) > len(sheet.body) / 50):
        raise LabelwiseError(f"{sheet.path} has no column of image names. Name it with data.image=COLUMN.")
    if best[0] and len({tuple(_file_name(cell) for cell in column.sample) for column in tied}) > 1:
        raise LabelwiseError(
            f"{sheet.path} has several columns of image names: {listed(column.name for column in tied)}. "
            "Choose one with data.image=COLUMN."
        )
    return max(tied, key=lambda column: len(column.sample[0])) if best[0] else tied[0]


def _file_name(cell: str) -> str:
    return re.split(r"[\\/]", cell)[-1]


def _image_rank(column: Column) -> tuple[bool, int]:
    """Whether its cells end as pictures do, then how much its heading suggests images."""
    heading = column.heading
    if column.share(lambda cell: is_picture(cell) and "://" not in cell) > 0.5:
        derived = re.search(r"mask|seg|thumb|depth|annot|label", words(heading))
        return True, -1 if derived else int(headings.names_file(heading) or headings.names_image(heading))
    if len(column.cells) > 2 and holds_codes(column):
        return False, -3
    if headings.names_file(heading) or headings.names_image(heading):
        return False, 4
    if headings.names_many(heading) or headings.names_one(heading) or headings.names_fact(heading):
        return False, -2
    if headings.names_row_number(heading) and _counts_rows(column):
        return False, -1
    unique = len(column.distinct) == len(column.cells)
    if headings.names_id(heading) and not headings.names_one_loosely(heading):
        return False, 1 + unique + (unique and not headings.names_owner(heading))
    return False, 0


def _counts_rows(column: Column) -> bool:
    return column.share(lambda cell: cell.isdigit() and (cell == "0" or cell[0] != "0")) == 1


def find_label_columns(
    sheet: Sheet,
    free: list[Column],
    options: Options,
    remarks: Remarks,
    *,
    images_repeat: bool,
    known: Collection[str] = (),
) -> LabelColumns:
    """Among the `free` columns. `known` holds the training table's labels, for a table read like it."""
    if chosen := [column for column in map(sheet.find, options.labels) if column in free and column]:
        if len(chosen) > 1 and len(chosen) < len(options.labels) and not known:
            for name in options.labels:
                sheet.require("data.labels", name)
        return _as_chosen(chosen, free, images_repeat)
    folded = {name.casefold() for name in known}
    if same := [column for column in free if column.name.casefold() in folded and _mostly_codes(column)]:
        others = [column for column in _flag_columns(free, Remarks()) if column not in same]
        return LabelColumns(flags=(*same, *others))
    names = _name_columns(free)
    if names and (value := _value_column(names, free, images_repeat)):
        return LabelColumns(names=names, value=value)
    flags = _flag_columns([column for column in free if column not in names], remarks)
    if names and flags:
        return _either(sheet, names, flags, remarks)
    if flags:
        return LabelColumns(flags=flags)
    return LabelColumns(names=names or _only_text_column(sheet, free))


def _as_chosen(chosen: list[Column], free: list[Column], images_repeat: bool) -> LabelColumns:
    if all(_mostly_codes(column) for column in chosen) and not headings.names_many(chosen[0].heading):
        return LabelColumns(flags=tuple(chosen))
    if len(chosen) > 1 and any(holds_codes(column) and column.sample for column in chosen):
        return LabelColumns(flags=tuple(chosen))  # Reading them names the first cell that is not a code
    return LabelColumns(names=tuple(chosen), value=_value_column(tuple(chosen), free, images_repeat))


def _mostly_codes(column: Column) -> bool:
    if holds_codes(column):
        return True
    strays = {cell for cell in column.distinct if code_of(cell) is None}
    return (
        len(strays) <= 3
        and sum(map(column.cells.count, strays)) <= max(1, len(column.cells) // 100) < len(column.cells) / 2
    )


def _is_fact(column: Column) -> bool:
    heading = column.heading
    is_id = words(heading).split()[-1:] == ["id"]
    return (
        is_id
        or headings.names_fact(heading)
        or headings.names_split_flag(heading)
        or words(heading) in ("split", "index", "unnamed 0")
    )


def _flag_columns(free: list[Column], remarks: Remarks) -> tuple[Column, ...]:
    candidates = [column for column in free if not _is_fact(column)]
    sure = [
        column
        for column in candidates
        if column.sample and holds_codes(column) and not _only_placeholders(column)
    ]
    if any(column.heading for column in sure):
        # A first column with no heading counts rows, which in a table of two rows looks like a label.
        sure = [column for column in sure if column.heading or column.index]
    if not sure:
        return tuple(
            column
            for column in candidates
            if column.heading
            and column.share(code_of) > 0.5
            and _mostly_codes(column)
            and len(candidates) > 1
        )
    has_blanks = any(code_of(cell) is Code.BLANK for column in sure for cell in column.distinct)
    flags, doubted = [], []
    for column in free:
        between = sure[0].index < column.index < sure[-1].index
        coded = column.share(lambda cell: code_of(cell) is not None)
        if column in sure:
            flags.append(column)
        elif _is_fact(column):
            if coded == 1 and len(column.distinct) > 1 and column.share(str.isdigit):
                doubted.append(column)
        elif not column.sample or _only_placeholders(column):
            if between or has_blanks:
                flags.append(column)
        elif (coded >= 0.5 and _mostly_codes(column) and (column.heading or column.index)) or (
            between and coded >= 0.8
        ):
            flags.append(column)  # A slip of the hand, which reading the column will name
        elif coded >= 0.5 or (between and column.share(number)):
            doubted.append(column)
    if doubted:
        remarks.warnings.append(
            f"Not taken for labels: {listed(column.name for column in doubted)}. "
            "A label's column holds only 1 and 0; data.labels chooses columns by hand."
        )
    return tuple(flags)


def _only_placeholders(column: Column) -> bool:
    return all(code_of(cell) is Code.BLANK for cell in column.distinct)


def _name_rank(column: Column) -> int:
    heading = column.heading
    if headings.names_many(heading) and not headings.names_fact(heading):
        return 4
    if column.sample and holds_codes(column):
        return 0
    if headings.names_one(heading):
        return 3 if column.share(number) < 0.5 else 2
    if headings.names_one_loosely(heading):
        return 1
    return int(
        has_lists(column) and not _is_fact(column) and column.share(re.compile(r"[^\W\d_]").search) > 0.5
    )


def _name_columns(free: list[Column]) -> tuple[Column, ...]:
    """The column whose heading says that it lists labels, with those that continue it."""
    numbered = [
        column
        for column in free
        if headings.names_one(re.sub(r"\d+$", "", column.heading))
        and not (column.sample and holds_codes(column))
    ]
    if (
        len(numbered) > 1
        and sum(column.heading[-1].isdigit() for column in numbered) >= len(numbered) - 1
        and any(column.heading[-1].isdigit() for column in numbered)
    ):
        if not any(column.sample and holds_codes(column) for column in free if column.heading[-1:].isdigit()):
            return tuple(numbered)
    best = max(free, key=_name_rank, default=None)
    if best is None or not _name_rank(best):
        return ()
    # Unquoted commas spill a list into columns that have no heading.
    after = [column for column in free if column.index > best.index]
    return (best,) if any(column.heading for column in after) else (best, *after)


def _value_column(names: tuple[Column, ...], free: list[Column], images_repeat: bool) -> Column | None:
    if len(names) > 1 or has_lists(names[0]):
        return None
    others = [column for column in free if column is not names[0] and column.sample]
    named = [column for column in others if headings.names_value(column.heading) and _mostly_codes(column)]
    if named and (images_repeat or not headings.names_many(names[0].heading)):
        return named[0]
    coded = [column for column in others if holds_codes(column) and not _is_fact(column)]
    answers = [column for column in coded if headings.names_one(column.heading) or len(others) == 1]
    return answers[0] if images_repeat and answers else None


def _either(
    sheet: Sheet, names: tuple[Column, ...], flags: tuple[Column, ...], remarks: Remarks
) -> LabelColumns:
    """A table with both a column of names and columns of 1s and 0s."""
    column = names[0]
    text = " ".join(map(words, column.sample))
    repeated = sum(f" {words(flag.name)} " in f" {text} " for flag in flags)
    if repeated >= min(len(flags), len(set(column.sample))) / 2:
        return LabelColumns(flags=flags)  # The same labels, written twice
    if headings.names_many(column.heading) and len(flags) > 3:
        raise LabelwiseError(
            f"{sheet.path} has labels both in the column {column.name} and in columns of 1s and 0s "
            f"({listed(flag.name for flag in flags)}). Pass data.labels='{column.name}' for the first, "
            f"or data.ignore='{column.name}' for the second."
        )
    if (
        _name_rank(column) == 4
        or (_name_rank(column) > 1 and len(flags) <= 1)
        or (has_lists(column) and len(flags) <= 3)
    ):
        remarks.warnings.append(
            f"Labels are read from {column.name}, not from {listed(flag.name for flag in flags)}. "
            f"For those, pass data.ignore='{column.name}'."
        )
        return LabelColumns(names=names)
    remarks.warnings.append(
        f"The column {column.name} is not read. For its labels, pass data.labels='{column.name}'."
    )
    return LabelColumns(flags=flags)


def _only_text_column(sheet: Sheet, free: list[Column]) -> tuple[Column, ...]:
    """With no heading to go by, the labels are in the one column that could hold them."""
    columns = [
        column
        for column in free
        if column.sample and not _is_fact(column) and not headings.names_owner(column.heading)
    ]
    columns = [
        column
        for column in columns
        if not column.share(is_picture) and (column.index or not _counts_rows(column))
    ]
    if any(column.share(lambda cell: (number(cell) or 0) % 1) for column in columns[:1]):
        columns = columns if len(columns) > 1 else []
    elif len(columns) <= 1 or not any(column.heading for column in columns[1:]):
        return tuple(columns)
    if not columns:
        return ()
    raise LabelwiseError(
        f"{sheet.path}: cannot tell which of {listed((column.name for column in columns), 12)} holds the labels. "
        "A column for one label holds only 1 and 0; name a column of label names with data.labels=COLUMN."
    )


_SPLITS = {
    **dict.fromkeys(["train", "training", "trainval", "train val"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "public test", "private test", "holdout"], "test"),
}


def find_split(sheet: Sheet, free: list[Column]) -> tuple[Column, list[str]] | None:
    """A column that assigns rows to train, val and test, and each row's split."""
    for column in free:
        if len(column.distinct) > 30 or not (splits := _split_of_cells(column)):
            continue
        for cell in column.distinct - splits.keys():
            raise LabelwiseError(
                f"{sheet.at(column.cells.index(cell))}: {column.name} is {clean(cell)!r}, not train, val or test. "
                f"Correct it, or pass data.ignore='{column.name}'."
            )
        return column, [splits[cell] for cell in column.cells]
    return None


def _split_of_cells(column: Column) -> dict[str, str]:
    heading = words(column.heading)
    if headings.names_split_flag(heading) and holds_codes(column):
        marked = _SPLITS[heading.removeprefix("is").strip()]
        other = "val" if marked == "train" else "train"
        return {cell: marked if code_of(cell) is Code.YES else other for cell in column.distinct}
    if heading in ("partition", "split") and {clean(cell) for cell in column.distinct} == {"0", "1", "2"}:
        return {cell: ("train", "val", "test")[int(clean(cell))] for cell in column.distinct}
    splits = {
        cell: _SPLITS[word]
        for cell in column.distinct
        if (word := words(cell).rstrip("0123456789 ")) in _SPLITS
    }
    if headings.names_split(heading):
        return splits if sum(Counter(column.cells)[cell] for cell in splits) > len(column.cells) / 2 else {}
    # `train` is also a label, so under another heading it takes two kinds of split and nothing else.
    return splits if len(splits) == len(column.distinct) and len(set(splits.values())) > 1 else {}
