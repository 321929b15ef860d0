"""Whether the labels are in columns of 1s and 0s or in columns of names, where a table may have both."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress, pairwise

from labelwise.data.table import headings
from labelwise.data.table.infer.flags import flag_columns
from labelwise.data.table.infer.images import counts_rows
from labelwise.data.table.infer.keywords import dumped_keywords, holds_keywords
from labelwise.data.table.infer.lists import has_lists, settle_lists
from labelwise.data.table.infer.names import Sign, name_columns, sign_of
from labelwise.data.table.lists import split_names
from labelwise.data.table.messages import Remarks, counted, override
from labelwise.data.table.options import Options
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, code_of, folded, is_picture, is_soft, number, words
from labelwise.data.ties import Numbers
from labelwise.errors import LabelwiseError, listed

_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?")
_FEWEST_ROWS = 8  # In fewer, a label's column may well not vary


@dataclass(frozen=True)
class LabelColumns:
    """Either `flags`, one a label, or `names`, which with a `value` has a row for each image and label."""

    flags: Columns = ()
    names: Columns = ()
    value: Column | None = None
    are_keywords: bool = False  # Of several fields, or as ExifTool lists them


def likely_labels(sheet: Sheet, free: list[Column], options: Options) -> Columns:
    """A first look, which neither warns nor refuses."""
    asked = tuple(column for name in options.labels if (column := sheet.find(name)) in free)
    return asked or name_columns(free, Remarks()) or flag_columns(free, Remarks()) or _with_words(free)[-1:]


@dataclass(frozen=True, eq=False)
class LabelFinder:
    sheet: Sheet
    options: Options
    known: Collection[str]  # The training table's labels, for a table read like it
    images_repeat: bool
    answers: Collection[str]  # Columns of masks or grades, which answer for the label named in their row
    image_of: Numbers

    def find(self, free: list[Column]) -> LabelColumns:
        return (
            self._asked(free)
            or self._as_known(free)
            or self._guessed([c for c in free if not counts_rows(c)])
        )

    def _asked(self, free: list[Column]) -> LabelColumns | None:
        named = dict.fromkeys(filter(None, map(self.sheet.find, self.options.labels)))
        if not (chosen := tuple(filter(set(free).__contains__, named))):
            return None
        coded = [column for column in chosen if column.sample and column.nearly_codes]
        if coded and not (len(chosen) == 1 and headings.names_many(chosen[0].heading)):
            return LabelColumns(flags=chosen)
        return self._named(chosen, free)

    def _as_known(self, free: list[Column]) -> LabelColumns | None:
        # Answers with further columns, whatever the labels are called.
        if [folded(column.heading) for column in free] == ["label", "value"] and free[1].is_flag:
            return LabelColumns(names=(free[0],), value=free[1])
        spellings = set(map(folded, self.known))
        if same := {column for column in free if folded(column.name) in spellings and column.nearly_codes}:
            same.update(flag_columns(free, Remarks()))
            return LabelColumns(flags=tuple(column for column in free if column in same))
        for column in free if self.known else ():
            # Labels that are numbered may happen to be only 0 and 1 here.
            is_numbered = headings.names_one(column.heading) and column.holds_codes
            if is_numbered and column.share(spellings.__contains__) == 1:
                return LabelColumns(names=(column,))
        return None

    def _guessed(self, whole: list[Column]) -> LabelColumns:
        remarks, is_earlier = self.sheet.remarks, self.options.earlier_rules
        if not is_earlier and (fields := dumped_keywords(self.sheet, whole)):
            return LabelColumns(names=fields, are_keywords=True)
        free = whole if is_earlier else _less_boxes(whole)
        names = name_columns(free, remarks, alone=is_earlier)
        if not names and len(free) < len(whole):
            names = self._names_of_boxes(free)
        if names and not is_earlier:
            self._require_no_rival(names[0], free)
        if names and (named := self._named(names, whole)).value:
            return named
        if self.images_repeat and not names and (answered := self._answered_names(free)):
            return answered
        flags = flag_columns([column for column in free if column not in names], remarks)
        if names and flags and not self._are_flags_meant(names, flags):
            flags = ()
        if len(flags) == 1 < len(free) and flags[0].name in self.answers:
            remarks.warn(f"{flags[0]} is one label. If a column has its class, pass data.labels=COLUMN.")
        if flags:
            return LabelColumns(flags)
        return self._named(names, whole) if names else LabelColumns(names=self._only_other_column(free))

    def _named(self, names: Columns, free: list[Column]) -> LabelColumns:
        """With the column, if any, that says whether the label named in a row is present."""
        if len(names) > 1 or has_lists(names[0]):
            return LabelColumns(names=names, are_keywords=len(names) > 1 and any(map(holds_keywords, names)))
        others = [column for column in free if column is not names[0] and column.sample]
        values = [column for column in others if headings.names_value(column.heading) and column.nearly_codes]
        values += [column for column in others if column.name in self.answers]
        scores = [
            column for column in others if headings.names_score(column.heading) and column.share(number)
        ]
        if self.images_repeat:
            coded = [column for column in others if column.is_flag and not headings.is_fact(column.heading)]
            values += [column for column in coded if headings.names_one(column.heading) or len(others) == 1]
        elif sign_of(names[0]) == Sign.PLURAL:
            values = scores = []
        else:
            scores = [each for each in scores if each.holds_shares and not self.options.earlier_rules]
            scores = [each for each in scores if each.share(lambda c: is_soft(c) and (number(c) or 1) < 0.5)]
        # A row with a confidence of 0.1 does not say "present". Reading such a column refuses it by name.
        return LabelColumns(names=names, value=next(iter(values + scores), None))

    def _answered_names(self, free: list[Column]) -> LabelColumns | None:
        """Rows of image, name and answer, where no heading says which column has the names."""
        for names, value in pairwise(free):
            is_answer = headings.names_value(value.heading) or (len(free) == 2 and not value.heading)
            is_grade = value.name in self.answers and len(free) == 2 and value.has(Code.NO)
            if (
                (is_answer or is_grade)
                and value.is_flag
                and not (names.holds_codes or headings.is_fact(names.heading))
            ):
                return LabelColumns(names=(names,), value=value)
        return None

    def _names_of_boxes(self, free: list[Column]) -> Columns:
        """Whatever its heading, the column of words that differ between the boxes of an image."""
        images = self.image_of.tolist()
        worded = _with_words(free)
        varied = tuple(
            each for each in worded if len(set(zip(images, each.cells, strict=True))) > max(images) + 1
        )
        if len(found := varied or (() if any(each.is_flag for each in free) else worded)) > 1:
            raise self._unclear(found)
        return found

    def _require_no_rival(self, names: Column, free: list[Column]) -> None:
        """`y` and `level` may head the classes' numbers, or a place and a grade."""
        rivals = [each for each in _with_words(free) if len(each.distinct) < len(each.cells) / 2]
        if (
            words(names.heading) in ("y", "level")
            and rivals
            and names.share(lambda c: number(c) is not None) == 1
        ):
            raise LabelwiseError(
                f"{self.sheet.path}: the labels may be the numbers in {names}, or the words in {rivals[0]}. "
                f"Pass {override('labels', names.name)} or {override('labels', rivals[0].name)}."
            )

    def _are_flags_meant(self, names: Columns, flags: Columns) -> bool:
        """For a table that has both a column of names and columns of 1s and 0s."""
        sheet, column, sign = self.sheet, names[0], sign_of(names[0])
        take, leave = override("labels", column.name), override("ignore", column.name)
        others = listed(flags)
        text = f" {' '.join(map(words, column.sample))} "
        repeated = sum(f" {words(flag.name)} " in text for flag in flags)
        if repeated >= min(len(flags), len(set(column.sample))) / 2:
            if differing := _differing_rows(names, flags):  # The same labels, written twice
                sheet.remarks.warn(
                    f"The column {column} and the columns {others} disagree in "
                    f"{counted(len(differing), 'row')}, first in {sheet.place(differing[0])}. "
                    f"The columns are read. Or pass {take}."
                )
            return True
        if len(sheet.body) >= _FEWEST_ROWS and not self.options.earlier_rules:
            flags = tuple(flag for flag in flags if len(flag.distinct) > 1)
            if not (others := listed(flags)):
                return False
        if sign == Sign.PLURAL and len(flags) > 3:
            raise LabelwiseError(
                f"{sheet.path} has labels both in {column} and in columns of 1s and 0s ({others}). "
                f"Pass {take} for the first, or {leave} for the second."
            )
        # How many columns of 1s and 0s can be mere facts, such as `is_blurry`, beside these names.
        is_plain = sign == Sign.PLURAL or has_lists(column) or words(column.heading) == "label"
        facts = 3 if is_plain else int(sign > Sign.HINT)
        if len(flags) <= facts or (
            self.images_repeat and sign != Sign.HINT
        ):  # Or there is a row for each box
            sheet.remarks.warn(f"Labels are read from {column}, not from {others}. For those, pass {leave}.")
            return False
        sheet.remarks.warn(f"Labels are read from {others}, not from {column}. For that, pass {take}.")
        return True

    def _only_other_column(self, free: list[Column]) -> Columns:
        """With no heading to go by, the labels are in the one column that could hold them."""
        free = [column for column in free if column.sample and not column.share(is_picture)]
        columns = tuple(
            c for c in free if not (headings.is_fact(c.heading) or headings.names_owner(c.heading))
        )
        if len(columns) > 1:  # Alone, a folder is the class
            columns = tuple(
                c
                for c in columns
                if not (headings.names_folder(c.heading) or headings.names_product(c.heading))
            )
        has_fractions = any(column.share(_FRACTION.fullmatch) for column in columns)
        is_mixed = len({column.share(str.isdigit) == 1 for column in columns}) > 1
        if has_fractions or is_mixed or any(column.heading for column in columns[1:]):
            raise self._unclear(columns)
        # Lists of names follow the image and thin out to the right.
        strays = [left for left, right in pairwise(columns[:2]) if right.index > left.index + 1]
        strays += [right for left, right in pairwise(columns) if right.cells.count("") < left.cells.count("")]
        for stray in strays[:1]:
            self.sheet.remarks.warn(
                f"{stray.sample[0]!r} is read as a label. If not, pass data.ignore={stray}."
            )
        return columns

    def _unclear(self, columns: Columns) -> LabelwiseError:
        return LabelwiseError(
            f"{self.sheet.path}: cannot tell which of {listed(columns, 12)} holds labels. "
            "A column for one label holds only 1 and 0, and no soft label such as 0.7. "
            "Name a column of label names with data.labels=COLUMN."
        )


def _less_boxes(free: list[Column]) -> list[Column]:
    """Without the columns that place and describe a box, if the table has boxes or points."""
    places = {words(c.heading): c for c in free if headings.names_place(c.heading) and not c.holds_codes}
    places = {name: c for name, c in places.items() if not c.has_words and (name != "y" or "x" in places)}
    if len(places) < 2 and not any("box" in name for name in places):
        return free
    return [
        c
        for c in free
        if c not in places.values() and not (headings.names_box(c.heading) and not c.has_words)
    ]


def _with_words(free: list[Column]) -> Columns:
    """The columns that could hold names, though no heading says so."""
    worded = (each for each in free if each.has_words and not each.holds_codes and not each.share(is_picture))
    return tuple(each for each in worded if headings.may_name_a_label(each.heading))


def _differing_rows(names: Columns, flags: Columns) -> list[int]:
    lists = settle_lists(names, Options(), Remarks(), False, [flag.name for flag in flags])
    said = {cell: set(map(words, split_names(cell, lists))) for column in names for cell in column.distinct}
    ticked: list[set[str]] = [set() for _ in names[0].cells]
    for flag in flags:
        for labels in compress(ticked, (code_of(cell) is Code.YES for cell in flag.cells)):
            labels.add(words(flag.name))
    named = ({name for column in names for name in said[column.cells[row]]} for row in range(len(ticked)))
    return [row for row, labels in enumerate(named) if labels != ticked[row]]
