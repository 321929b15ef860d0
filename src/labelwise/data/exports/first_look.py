"""Refusing a file with too many labels from a part of it, before the whole is parsed.

The usual cause is a key that differs for each image, which passes the limit within the first records.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

from labelwise.data.exports.documents import Record
from labelwise.data.exports.export import Export, TooManyLabelsError, require_size
from labelwise.data.exports.source import Source
from labelwise.data.manifest import MAX_LABELS
from labelwise.data.table.messages import Remarks
from labelwise.errors import LabelwiseError

Reader = Callable[[Source, Sequence[Record]], Export]

_FIRST_RECORDS = MAX_LABELS + 1_000
_BETWEEN_RECORDS = re.compile(r"[\s,\[]*")
_COCO_CATEGORIES = re.compile(r'"categories"\s*:\s*(?=\[\s*\{)')


def look_at_json(source: Source, text: str, read: Reader) -> None:
    try:
        found = _COCO_CATEGORIES.search(text)
        categories = json.JSONDecoder().raw_decode(text, found.end())[0] if found else []
        first = [] if found else list(islice(_leading_objects(text), _FIRST_RECORDS))
    except (RecursionError, ValueError):  # Reading the whole says what is wrong
        return
    require_size(source, len(categories))
    _try(source, first, read)


def read_after_a_look(source: Source, records: Iterator[Record], read: Reader) -> Export:
    first = list(islice(records, _FIRST_RECORDS))
    _try(source, first, read)
    return read(source, [*first, *records])


def _try(source: Source, first: list[Record], read: Reader) -> None:
    if len(first) < _FIRST_RECORDS:
        return
    try:
        read(replace(source, find_images=False, remarks=Remarks()), first)
    except TooManyLabelsError:
        raise
    except LabelwiseError:  # An option may name a key or a label that comes later
        pass


def _leading_objects(text: str) -> Iterator[Record]:
    decoder, end = json.JSONDecoder(), 0
    for number in count(1):
        gap = _BETWEEN_RECORDS.match(text, end)
        if not (gap and text.startswith("{", gap.end())):
            return
        fields, end = decoder.raw_decode(text, gap.end())
        yield f"entry {number}", fields
