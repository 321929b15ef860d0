"""Which columns hold the labels: those that the user names, those of the training table, or the likeliest."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import filterfalse, pairwise

from labelwise.data.table import headings
from labelwise.data.table.infer.boxes import box_names, less_boxes
from labelwise.data.table.infer.flags import flag_columns
from labelwise.data.table.infer.images import counts_rows
from labelwise.data.table.infer.keywords import dumped_keywords
from labelwise.data.table.infer.lists import has_lists
from labelwise.data.table.infer.names import Sign, name_columns, sign_of, unheaded_names
from labelwise.data.table.infer.rivals import are_flags_meant, by_content
from labelwise.data.table.messages import Remarks
from labelwise.data.table.options import Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import Layout, NameLists
from labelwise.data.table.sheet import Column, Columns, Sheet
from labelwise.data.table.text import Code, folded, is_picture, number
from labelwise.errors import LabelwiseError, listed

_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?")


@dataclass(frozen=True)
class LabelColumns:
    """Either `flags`, one a label, or `names`, which with a `value` has a row for each image and label."""

    flags: Columns = ()
    names: Columns = ()
    value: Column | None = None


def likely_labels(sheet: Sheet, free: list[Column], options: Options) -> Columns:
    """A first look, which neither warns nor refuses."""
    asked = tuple(column for name in options.labels if (column := sheet.find(name)) in free)
    unheard = Remarks()
    return asked or name_columns(free, unheard) or flag_columns(free, unheard) or unheaded_names(free)[-1:]


@dataclass(frozen=True, eq=False)
class LabelFinder:
    rows: Rows
    free: list[Column]
    options: Options
    answers: Collection[str]  # Columns of masks or grades, which answer for the label named in their row

    def asked(self) -> LabelColumns | None:
        named = dict.fromkeys(filter(None, map(self.rows.sheet.find, self.options.labels)))
        if not (chosen := tuple(filter(set(self.free).__contains__, named))):
            return None
        coded = [column for column in chosen if column.sample and column.nearly_codes]
        if coded and not (len(chosen) == 1 and headings.names_many(chosen[0].heading)):
            return LabelColumns(flags=chosen)
        return self._named(chosen)

    def like(self, known: Collection[str], layout: Layout | None) -> LabelColumns | None:
        """By the training table's labels and layout."""
        spellings, free = set(map(folded, known)), self.free
        if isinstance(layout, NameLists) and not self.options.earlier_rules:
            names = tuple(each for name in layout.columns if (each := self.rows.sheet.find(name)) in free)
            if names and names[0].heading and any(each.has_words and not each.holds_codes for each in names):
                return self._named(names)
        if same := {column for column in free if folded(column.name) in spellings and column.nearly_codes}:
            same.update(flag_columns(free, Remarks()))
            return LabelColumns(flags=tuple(column for column in free if column in same))
        for column in free if known else ():
            # Labels that are numbered may happen to be only 0 and 1 here.
            is_numbered = headings.names_one(column.heading) and column.holds_codes
            if is_numbered and column.share(spellings.__contains__) == 1:
                return LabelColumns(names=(column,))
        return None

    def likeliest(self) -> LabelColumns:
        sheet, free = self.rows.sheet, [column for column in self.free if not counts_rows(column)]
        if [folded(column.heading) for column in free] == ["label", "value"] and free[1].is_flag:
            return LabelColumns(names=(free[0],), value=free[1])  # Whatever the labels are called
        if self.options.earlier_rules:
            names = name_columns(free, sheet.remarks, is_earlier=True)
        elif fields := dumped_keywords(sheet, free):
            return LabelColumns(names=fields)
        else:
            has_boxes = len(free) > len(free := less_boxes(free))
            if names := name_columns(free, doubts := Remarks()):
                chosen = by_content(sheet, names, free, self.options)
                sheet.remarks.warnings += doubts.warnings * (chosen == names)
                names = chosen
            elif has_boxes:
                names = self._names_of_boxes(free)
        if (found := self._named(names) if names else self._answered(free)).value:
            return found
        flags = flag_columns([column for column in free if column not in names], sheet.remarks)
        if not flags or (names and not are_flags_meant(self.rows, names, flags, self.options)):
            return LabelColumns(names=names or _only_other_column(sheet, free))
        if len(flags) == 1 < len(free) and flags[0].name in self.answers:
            sheet.remarks.warn(
                f"{flags[0]} is one label. If a column has its class, pass data.labels=COLUMN."
            )
        return LabelColumns(flags)

    def _named(self, names: Columns) -> LabelColumns:
        """With the column, if any, that says whether the label named in a row is present."""
        repeat = self.rows.images_repeat
        if len(names) > 1 or has_lists(names[0]) or (sign_of(names[0]) == Sign.PLURAL and not repeat):
            return LabelColumns(names=names)
        others = [each for each in self.free if each is not names[0] and each.sample]
        others = list(filterfalse(counts_rows, others))
        values = [each for each in others if headings.names_value(each.heading) and each.nearly_codes]
        values += [each for each in others if each.name in self.answers]
        coded = [each for each in others if repeat and each.is_flag and not headings.is_fact(each.heading)]
        values += [each for each in coded if headings.names_one(each.heading) or len(others) == 1]
        # A row with a confidence of 0.1 does not say "present". Reading such a column refuses it by name.
        for score in (each for each in others if headings.names_score(each.heading) and each.share(number)):
            is_low = score.holds_shares and score.share(lambda cell: 0 < (number(cell) or 0) < 0.5)
            values += [score] * bool(repeat or (is_low and not self.options.earlier_rules))
        return LabelColumns(names=names, value=next(iter(values), None))

    def _answered(self, free: list[Column]) -> LabelColumns:
        """Rows of image, name and answer, where no heading says which column has the names."""
        for names, value in pairwise(free if self.rows.images_repeat else ()):
            is_grade = value.name in self.answers and value.has(Code.NO)
            is_lone = len(free) == 2 and (is_grade or not value.heading)
            is_answer = is_lone or headings.names_value(value.heading)
            if is_answer and value.is_flag and not names.holds_codes and not headings.is_fact(names.heading):
                return LabelColumns(names=(names,), value=value)
        return LabelColumns()

    def _names_of_boxes(self, free: list[Column]) -> Columns:
        """Whatever its heading, the column of words that differ between the boxes of an image."""
        worded = box_names(free)
        found = tuple(filter(self.rows.differ_in, worded)) or (() if any(c.is_flag for c in free) else worded)
        if len(found) > 1:
            raise _unclear(self.rows.sheet, found)
        return found


def _only_other_column(sheet: Sheet, free: list[Column]) -> Columns:
    """With no heading to go by, the labels are in the one column that could hold them."""

    def but(columns: Iterable[Column], *tests: Callable[[str], bool]) -> Columns:
        return tuple(each for each in columns if not any(test(each.heading) for test in tests))

    filled = (column for column in free if column.sample and not column.share(is_picture))
    columns = but(filled, headings.is_fact, headings.names_owner)
    columns = but(columns, headings.names_folder, headings.names_product) or columns  # Alone, it is the class
    has_fractions = any(column.share(_FRACTION.fullmatch) for column in columns)
    is_mixed = len({column.share(str.isdigit) == 1 for column in columns}) > 1
    if has_fractions or is_mixed or any(column.heading for column in columns[1:]):
        raise _unclear(sheet, columns)
    # Lists of names follow the image and thin out to the right.
    strays = [left for left, right in pairwise(columns[:2]) if right.index > left.index + 1]
    strays += [right for left, right in pairwise(columns) if right.cells.count("") < left.cells.count("")]
    for stray in strays[:1]:
        sheet.remarks.warn(f"{stray.sample[0]!r} is read as a label. If not, pass data.ignore={stray}.")
    return columns


def _unclear(sheet: Sheet, columns: Columns) -> LabelwiseError:
    return LabelwiseError(
        f"{sheet.path}: cannot tell which of {listed(columns, 12)} holds labels. A column for one label "
        "holds only 1 and 0, and no soft label such as 0.7. Name a column of names with data.labels=COLUMN."
    )
