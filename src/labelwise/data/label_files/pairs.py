"""Tables of an image and a label in each row, where the heading of a third column says whose word it is."""

import re
from dataclasses import replace

import numpy as np

from labelwise.data.manifest import BY_MODEL
from labelwise.data.table import headings
from labelwise.data.table.infer.lists import has_lists
from labelwise.data.table.infer.meanings import with_meanings
from labelwise.data.table.label_table import LabelTable, read_by
from labelwise.data.table.messages import Remarks, override
from labelwise.data.table.options import Options
from labelwise.data.table.rows import Rows
from labelwise.data.table.schema import RowPerLabel
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import Code, words
from labelwise.errors import LabelwiseError

_DECIDES = re.compile(r"(is )?pred(icted|iction)?|decision")
_AFFIRMS = re.compile(
    r"(is )?(value|checked|correct|ok(ay)?|right|true|yes( no)?|keep|verdict|human|response"
    r"|(accept|confirm)(ed)?|approved?|verified|valid)"
)
_DENIES = re.compile(r"\b(wrong|incorrect|false|not|absent|error|(reject|remove|delete|drop|skip)\w*)\b")


def with_tags_marked(table: LabelTable, options: Options, find_images: bool) -> LabelTable:
    """What is left of a model's tags once columns are deleted is still a model's."""
    names, beside = _names_and_beside(table)
    if not names or has_lists(names) or any(headings.names_value(each.heading) for each in beside):
        return table
    coded = (each for each in beside if each.is_flag and each.name not in options.labels)
    said = max(
        (each for each in coded if _DECIDES.fullmatch(words(each.heading))), key=_predicts, default=None
    )
    if not said or options.earlier_rules:
        return table
    # With one row an image, the names may be a person's classes, beside a model's guess at them.
    is_of_pairs = table.rows.images_repeat or len(names.filled) == 1 or not said.has(Code.NO)
    if not (_predicts(said) and is_of_pairs):
        raise LabelwiseError(
            f"{table.path}: {names} and {said} could be a model's tags or a person's. For a model's, name "
            f"the file that predict or tag wrote. For a person's answers, head {said} value. "
            f"To read {names} alone, pass {override('ignore', said.name)}."
        )
    table = _answered_by(table, names, said, options, find_images)
    table.remarks.note("Read as a model's tags.")
    origins = np.full_like(table.manifest.targets, BY_MODEL)
    return replace(table, manifest=replace(table.manifest, origins=origins))


def _predicts(column: Column) -> bool:
    return "pred" in column.heading.lower()


def as_answers(table: LabelTable, options: Options, find_images: bool) -> LabelTable:
    """A row that names a label is a question, and never a yes by itself."""
    names, beside = _names_and_beside(table)
    if not names:
        return table
    values = [each for each in beside if each.name in table.schema.answer_columns]
    if table.schema.layout.kind == "rows" and values:
        if values[0].filled and not _DENIES.search(words(values[0].heading)):
            return table
    elif has_lists(names) or (headings.names_many(names.heading) and not beside):
        if not beside:
            return table
    elif len(beside) == 1 and beside[0].filled and _AFFIRMS.fullmatch(words(beside[0].heading)):
        table = _answered_by(table, names, beside[0], options, find_images)
        table.remarks.warn(f"{beside[0]} is read as the answer: whether the row's label is present.")
        return table
    if doubtful := next((each for each in values or beside if each.filled), None):
        raise LabelwiseError(
            f"{table.path}: {doubtful} could say whether the row's label is present, or something else. "
            "Head the column of answers value, with 1 for yes and 0 for no."
        )
    raise LabelwiseError(
        f"{table.path} holds no answers. Beside image and label it needs a column headed value, with 1 for "
        f"yes and 0 for no. If {names} lists all that each image shows, head it labels."
    )


def _names_and_beside(table: LabelTable) -> tuple[Column | None, list[Column]]:
    """The column that names labels, if there is one, and those that may say yes or no to them."""
    schema, names = table.schema, table.sheet.find("label")
    if schema.layout.kind in ("names", "rows"):
        names = table.sheet[schema.layout.columns[0]]
    elif names not in table.unused or schema.own or not (names and names.has_words):
        return None, []
    unused = [each for each in table.unused if each.is_flag or _AFFIRMS.fullmatch(words(each.heading))]
    return names, [each for each in (*table.sheet.named(schema.answer_columns), *unused) if each is not names]


def _answered_by(
    table: LabelTable, names: Column, value: Column, options: Options, find_images: bool
) -> LabelTable:
    sheet, layout = replace(table.sheet, remarks=Remarks()), RowPerLabel(names.name, value.name)
    free = (*table.schema.layout.columns, *table.schema.unused)
    unused = tuple(name for name in free if name not in layout.columns)
    schema = replace(table.schema, layout=layout, unused=unused, rows_vote=False)
    schema = with_meanings(Rows.of(sheet, schema), options, says_no=True)
    return read_by(sheet, schema, options, find_images=find_images, is_first=False)
