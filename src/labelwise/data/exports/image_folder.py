"""The metadata of a Hugging Face image folder: https://huggingface.co/docs/datasets/image_dataset.

Only `file_name` is fixed, so the labels are found by what their key is called. Metadata in flat CSV or
Parquet is a table, and is read as one.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from labelwise.data.exports.blanks import with_blanks_settled
from labelwise.data.exports.documents import Fields, Record
from labelwise.data.exports.export import Annotation, Export, export_of
from labelwise.data.exports.keys import (
    Names,
    code_in,
    flag_answers,
    free_keys,
    image_in,
    image_key,
    keys_of,
    subset_in,
)
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import split_named
from labelwise.data.table import headings
from labelwise.data.table.doubts import may_be_counts
from labelwise.data.table.infer.lists import settle_lists
from labelwise.data.table.infer.packed import holds_vectors
from labelwise.data.table.lists import split_names
from labelwise.data.table.messages import override
from labelwise.data.table.sheet import Column
from labelwise.data.table.spread import entries
from labelwise.data.table.text import Code, label_name, number
from labelwise.data.table.vocabulary import require_size
from labelwise.errors import listed

Answer = tuple[Names | None, Names]  # An annotation's present and unknown labels
_MOST_FACTS = 3  # Keys of true and false, such as `is_blurry`, that may stand beside a key of names


def is_nested_csv(head: str) -> bool:
    return "file_name" in head.partition("\n")[0] and re.search(r"""['"]bbox['"]+\s*:""", head) is not None


def folder_subsets(images: Sequence[str]) -> list[str]:
    """Each image's split, if every one lies in a folder that is named after one."""
    subsets = [next(filter(None, map(split_named, image.split("/")[:-1])), "") for image in images]
    return subsets if all(subsets) else [""] * len(images)


def read_metadata(source: Source, records: Sequence[Record]) -> Export:
    source.remarks.note("Read as the metadata of an image folder.")
    places, rows = [place for place, _ in records], [_flat(fields) for _, fields in records]
    image, keys = image_key(source, rows, "file_name"), keys_of(rows)
    require_size(source.path, len(keys), len(rows))
    values = {key: [_value(row, key) for row in rows] for key in free_keys(source, keys, image)}
    lists, flags = _label_keys(source, values)
    vectors = _vectors(lists[0], values[lists[0]]) if len(lists) == 1 else []
    blank = [all(values[key][row] in (None, "") for key in (*lists, *flags)) for row in range(len(rows))]
    declared: Names = []
    answers: Sequence[Answer] = [(None, [])] * len(rows)
    if flags:
        codes = {_last(key): _codes(source, places, key, values[key]) for key in flags}
        declared, answers = list(codes), flag_answers(source, codes, any(blank))
    elif vectors:
        declared, answers = _vector_answers(source, places, lists[0], vectors)
    elif lists:
        source.remarks.note(f"Label names in {listed(lists)}.")
        named = zip(*(_names(source, places, key, values[key]) for key in lists), strict=True)
        answers = [(_together(source, parts), []) for parts in named]
    if unused := [key for key in values if key not in (*lists, *flags)]:
        source.remarks.note(f"Keys not read as labels: {listed(unused, 12)}.")

    images = [image_in(row, image) for row in rows]
    annotations = [
        Annotation(place, name, *answer, subset_in(row) or subset, row)
        for place, name, answer, row, subset in zip(
            places, images, answers, rows, folder_subsets(images), strict=True
        )
    ]
    blank = [is_blank and answer == ([], []) for is_blank, answer in zip(blank, answers, strict=True)]
    annotations = with_blanks_settled(source, annotations, blank, "no label")
    if lists and not vectors and not any(isinstance(value, list) for key in lists for value in values[key]):
        annotations = _gathered(source, annotations, unused)
    options = {*keys, *(key.partition(".")[0] for key in keys)}
    return export_of(
        source,
        annotations,
        declared,
        keys=options,
        unused=unused,
        is_exhaustive=not flags,
        is_vector=bool(vectors),
    )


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


def _value(row: Fields, key: str) -> Any:
    """An empty list of objects has no categories, which is not to say that they are unknown."""
    if key not in row and row.get(key.partition(".")[0]) == []:
        return []
    value = row.get(key)
    return None if value != value else value  # pandas writes NaN for a gap


def _last(key: str) -> str:
    outer, _, inner = key.partition(".")
    return inner if inner and not inner.startswith(" ") and outer.isidentifier() else key


def _label_keys(source: Source, values: dict[str, list[Any]]) -> tuple[Names, Names]:
    """Either the keys that hold names, or those that are one label each."""
    filled = {key: [each for each in values[key] if each not in (None, "", [])] for key in values}
    flags = [key for key, found in filled.items() if _is_flag(key, found)]
    asked = [key for key in values if key in source.options.labels]
    if asked:
        return ([], asked) if set(asked) & set(flags) else (asked, [])
    inside = [key for key in values if key.partition(".")[0] in source.options.labels] or list(values)
    flags = [key for key in flags if key in inside and not headings.is_fact(_last(key))]
    signs = {key: sign for key in inside if key not in flags and (sign := _sign(key, filled[key]))}
    if not signs:
        return [], flags
    best = max(signs, key=signs.__getitem__)
    if len(flags) > _MOST_FACTS or (len(flags) > 1 and signs[best] < 4):
        cure = f"For that, pass {override('labels', best)}."
        source.remarks.warn(f"Labels are read from {listed(flags)}, not from {best}. {cure}")
        return [], flags
    if others := [key for key in (*signs, *flags) if key != best]:
        source.remarks.warn(f"Labels are read from {best}, not from {listed(others)}. data.labels chooses.")
    return [best], []


def _is_flag(key: str, found: list[Any]) -> bool:
    """Nearly all yes or no. A `label` of 0 and 1 holds class numbers."""
    codes = sum(code_in(each) is not None for each in found)
    is_numbered = headings.names_labels(_last(key)) and not all(isinstance(each, bool) for each in found)
    return codes > 0.9 * len(found) and not is_numbered


def _sign(key: str, found: list[Any]) -> int:
    """How surely a key holds label names: lists before single values, and words before numbers."""
    if not found:
        return 0
    is_list = isinstance(found[0], list)
    first = found[0][0] if is_list else found[0]
    has_words = isinstance(first, str) and number(first) is None
    if headings.names_labels(_last(key)) or (
        headings.names_labels(key.partition(".")[0]) and _last(key) == "name"
    ):
        return 2 + 2 * (is_list or headings.names_many(key)) + has_words
    return int(is_list and has_words and not headings.is_fact(_last(key).removesuffix("s")))


def _codes(source: Source, places: Names, key: str, values: list[Any]) -> list[Code]:
    codes = []
    for place, value in zip(places, values, strict=True):
        if (code := code_in(value)) is None:
            cure = f"Correct it, or to leave the key out, pass {override('ignore', key)}."
            raise source.refusal(place, f"{key} is {value!r:.40}, where 1 or 0 is expected. {cure}")
        codes.append(code)
    return codes


def _vectors(key: str, values: list[Any]) -> list[Any]:
    """The values as lists like `[0, 1, 0]`, if they are such. Class numbers of objects may repeat so too."""
    if "." in key:
        return []
    texts = tuple(each for each in values if isinstance(each, str))
    if texts and holds_vectors(Column(0, key, texts)):
        return [[entry[0] for entry in entries(str(each or ""))] for each in values]
    lists = [each for each in values if each is not None]
    if not lists or not all(isinstance(each, list) and len(each) > 1 for each in lists):
        return []
    return values if all(cell in (0, 1, -1, None, "0", "1") for each in lists for cell in each) else []


def _vector_answers(
    source: Source, places: Names, key: str, values: list[Any]
) -> tuple[Names, Sequence[Answer]]:
    width = len(next(filter(None, values)))
    labels = list(map(str, range(width)))
    for place, vector in zip(places, values, strict=True):
        if vector and len(vector) != width:
            raise source.refusal(
                place, f"{key} has {len(vector)} values, not {width}. Give one for each label."
            )
    columns = zip(*(vector or [None] * width for vector in values), strict=True)
    codes = [_codes(source, places, key, list(column)) for column in columns]
    return labels, flag_answers(source, dict(zip(labels, codes, strict=True)))


def _names(source: Source, places: Names, key: str, values: list[Any]) -> list[Names | None]:
    """The names under a key in each record. None where it has no value, or the class number -1."""
    texts = tuple(each for each in values if isinstance(each, str))
    known = source.known or ()
    layout = settle_lists([Column(0, _last(key), texts)], source.options, source.remarks, False, known)
    named: list[Names | None] = []
    for place, value in zip(places, values, strict=True):
        if value is None or value == -1:
            named.append(None)
            continue
        parts = split_names(value, layout) if isinstance(value, str) else value
        parts = parts if isinstance(parts, list) else [parts]
        if not all(map(_is_name, parts)):
            cure = "Correct it, or name another key with data.labels=KEY."
            raise source.refusal(place, f"{key} is {value!r:.40}, not label names. {cure}")
        named.append(list(filter(None, (label_name(str(part)) for part in parts if part is not None))))
    if "." not in key:  # Within objects, the numbers are classes
        source.remarks.warnings += may_be_counts(key, named)
    return named


def _is_name(part: object) -> bool:
    return part.is_integer() if isinstance(part, float) else isinstance(part, str | int | None)


def _together(source: Source, parts: tuple[Names | None, ...]) -> Names | None:
    if all(part is None for part in parts) and source.options.blank != "absent":
        return None
    return [name for part in parts for name in part or ()]


def _gathered(source: Source, annotations: list[Annotation], unused: Names) -> list[Annotation]:
    """With one name a line, the lines of an image add up, unless they are by different raters."""
    rater = next(filter(headings.names_rater, unused), "")
    answer = next(filter(headings.names_value, unused), "")
    lines = defaultdict(list)
    for each in annotations:
        lines[each.image, each.subset, str(each.facts.get(rater))].append(each)
    for each in annotations if answer and len(lines) < len(annotations) else ():
        if code_in(each.facts.get(answer)) is Code.NO:
            cure = f"Save the lines as CSV if that means absent, or else pass {override('ignore', answer)}."
            raise source.refusal(each.place, f"it names a label, and its {answer} says no. {cure}")
    return [
        first._replace(present=[name for each in (first, *others) for name in each.present or ()])
        if others
        else first
        for first, *others in lines.values()
    ]
