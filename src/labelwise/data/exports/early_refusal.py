"""Refusing a file with too many labels from a part of it, before the whole is parsed.

The usual cause is a key that differs for each image, which passes the limit within the first records.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, islice

from labelwise.data.exports.documents import Record, csv_records
from labelwise.data.exports.source import Source
from labelwise.data.manifest import MAX_LABELS
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import Remarks
from labelwise.data.table.vocabulary import TooManyLabelsError, require_size

Reader = Callable[[Source, Sequence[Record]], LabelFile]

_FIRST_RECORDS = MAX_LABELS + 1_000
_BETWEEN_RECORDS = re.compile(r"[\s,\[]*")
_COCO_CATEGORIES = re.compile(r'"categories"\s*:\s*(?=\[\s*\{)')


def look_at_json(source: Source, text: str, read: Reader) -> None:
    with _trial(source) as trial:
        if categories := _COCO_CATEGORIES.search(text):
            require_size(source.path, len(json.JSONDecoder().raw_decode(text, categories.end())[0]))
        elif len(first := list(islice(_leading_objects(text), _FIRST_RECORDS))) == _FIRST_RECORDS:
            read(trial, first)


def look_at_csv(source: Source, heading: str, read: Reader) -> None:
    with _trial(source) as trial:
        read(trial, csv_records(trial, heading, _FIRST_RECORDS))


@contextmanager
def _trial(source: Source) -> Iterator[Source]:
    """A reading that leaves no remark, and no refusal but the one."""
    try:
        yield replace(source, find_images=False, remarks=Remarks())
    except TooManyLabelsError:
        raise
    except (RecursionError, ValueError):  # An option may name what comes later. The whole file will tell.
        pass


def _leading_objects(text: str) -> Iterator[Record]:
    decoder, end = json.JSONDecoder(), 0
    for number in count(1):
        gap = _BETWEEN_RECORDS.match(text, end)
        if not (gap and text.startswith("{", gap.end())):
            return
        fields, end = decoder.raw_decode(text, gap.end())
        yield f"entry {number}", fields
