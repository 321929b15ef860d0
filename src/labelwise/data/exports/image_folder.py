"""The metadata of a Hugging Face image folder: https://huggingface.co/docs/datasets/image_dataset.

Only `file_name` is fixed. So its records become a sheet with a column a key, which is read as any table is.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from labelwise.data.exports.documents import Fields, Record
from labelwise.data.exports.keys import image_in, image_key, keys_of, subset_in
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import SPLIT_KEYS, split_named, splits_of
from labelwise.data.table import headings
from labelwise.data.table.infer import infer
from labelwise.data.table.infer.names import sign_of
from labelwise.data.table.label_table import LabelTable, read_by
from labelwise.data.table.options import Options
from labelwise.data.table.schema import ColumnPerLabel, NameLists, Schema
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.vocabulary import require_size

_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode
_NULL = " "  # A blank to the guesses, and then told from an empty text


def is_nested_csv(head: str) -> bool:
    return "file_name" in head.partition("\n")[0] and re.search(r"""['"]bbox['"]+\s*:""", head) is not None


def folder_subsets(images: Sequence[str]) -> list[str]:
    """Each image's split, if every one lies in a folder that is named after one."""
    subsets = [next(filter(None, map(split_named, image.split("/")[:-1])), "") for image in images]
    return subsets if all(subsets) else [""] * len(images)


def read_metadata(source: Source, records: Sequence[Record]) -> LabelTable:
    rows = [_flat(fields) for _, fields in records]
    is_dump = "SourceFile" in rows[0]  # Of `exiftool -j`, which leaves out a field that has no keywords
    image, keys = image_key(source, rows, "SourceFile" if is_dump else "file_name"), keys_of(rows)
    source.remarks.note("Read as ExifTool's JSON." if is_dump else "Read as the metadata of an image folder.")
    require_size(source.path, len(keys), len(rows))
    images = [image_in(row, image) for row in rows]
    aside = {"", *SPLIT_KEYS, *(key.partition(".")[0] for key in keys if _heading(key) != key)}
    cells = {key: _cells(key, rows) for key in keys if key not in aside} | {image: images}
    subsets = [subset_in(row) or subset for row, subset in zip(rows, folder_subsets(images), strict=True)]
    if (splits := splits_of(source, subsets)) is not None:
        cells["split"] = splits.tolist()
    columns = [Column(index, _heading(key), tuple(cells[key]), key) for index, key in enumerate(cells)]
    places = [place for place, _ in records]
    sheet = Sheet(source.path, [], None, 0, list(range(len(rows))), columns, source.remarks, places)

    options = _for_columns(source, list(cells), image)
    schema = infer(sheet, options, None, source.known or ())
    schema = schema if is_dump else _with_types(sheet, schema, options)
    if not (is_dump or schema.answer_columns or options.blank == "absent"):  # null and class −1 say nothing
        sheet = sheet.recoded({each: {_NULL: "?", "-1": "?"} for each in sheet.named(schema.layout.columns)})
        schema = replace(schema, words=schema.words | {"?": "unknown"})
    table = read_by(sheet, schema, options, find_images=source.find_images, is_first=source.known is None)
    return replace(table, settled=replace(source.options, blank=table.settled.blank))


def _flat(fields: Fields) -> Fields:
    """`objects.category` for a key of an object, and for that key of each object in a list."""
    flat: Fields = {}
    for key, value in fields.items():
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            value = {inner: [each.get(inner) for each in value] for inner in keys_of(value)}
        if isinstance(value, dict) and value:
            flat |= {f"{key}.{inner}": each for inner, each in value.items()}
        else:
            flat[key] = [] if value == {} else value
    return flat


def _heading(key: str) -> str:
    """`category` for `objects.category`, and `tags` for `tags.name`."""
    outer, _, inner = key.partition(".")
    if inner == "name" and headings.names_labels(outer):
        return outer
    return inner if inner and not inner.startswith(" ") and outer.isidentifier() else key


def _cells(key: str, rows: list[Fields]) -> list[str]:
    """An empty list of objects has no categories, which is not to say that they are unknown."""
    outer = key.partition(".")[0]
    values = [row.get(key, [] if row.get(outer) == [] else None) for row in rows]
    are_bits = all(repr(each) in ("0", "1", "-1", "None") for each in values)
    if are_bits and headings.names_labels(_heading(key)):
        values = [[each] if each in (0, 1) else each for each in values]  # Class numbers, and no flag
    return [_text(value, is_of_objects=outer != key) for value in values]


def _text(value: Any, is_of_objects: bool) -> str:
    if not isinstance(value, list):
        return _NULL if value is None or value != value else str(value)  # pandas writes NaN for a gap
    if value and isinstance(value[0], list):  # Boxes and outlines
        return ""
    if is_of_objects:
        value = list(dict.fromkeys(str(each) for each in value if each is not None))
    return _as_json(value)


def _for_columns(source: Source, keys: list[str], image: str) -> Options:
    """An option may name an object, and then means the keys in it."""
    given, outers = source.options, {key.partition(".")[0] for key in keys if "." in key}.difference(keys)
    ignore = [name for name in given.ignore if name not in (*outers, *SPLIT_KEYS)]
    ignore += [key for key in keys if key.partition(".")[0] in given.ignore]
    if asked := outers.intersection(given.labels):
        ignore += [key for key in keys if key.partition(".")[0] not in (*asked, image, "split")]
    labels = tuple(name for name in given.labels if name not in outers)
    root = given.root or (None if source.root == source.path.absolute().parent else source.root)
    return replace(given, image=(image,), labels=labels, ignore=tuple(ignore), root=root)


def _with_types(sheet: Sheet, schema: Schema, options: Options) -> Schema:
    """What JSON shows, and text would not. A key may hold a caption, so its name must say labels."""
    if not schema.layout.columns or schema.layout.kind == "columns":
        return schema
    first = sheet[schema.layout.columns[0]]
    if schema.layout.kind == "vector" and first.name != first.heading:  # The objects' class numbers
        schema = replace(schema, layout=NameLists((first.name,), ",", brackets=True))
    if not (schema.answer_columns or sign_of(first) or first.name in options.labels):
        return replace(schema, layout=ColumnPerLabel(()), unused=(*schema.layout.columns, *schema.unused))
    is_list = isinstance(schema.layout, NameLists) and schema.layout.brackets
    return replace(schema, rows_vote=is_list or schema.rows_vote)  # A list is a rater's whole answer
