"""JSON, JSON Lines, CSV and Parquet, as records of keys and values."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from labelwise.data.exports.coco_index import without_outlines
from labelwise.data.exports.source import Source
from labelwise.data.table.files import read_grid
from labelwise.data.table.text import clean
from labelwise.data.table.unpacking import content_of, opened
from labelwise.errors import LabelwiseError

Fields = dict[str, Any]
Record = tuple[str, Fields]  # Where it is in its file, and what it holds

_HEAD_BYTES = 65_536
_GAP = re.compile(r"[\s\x1a]*")


def head_of(path: Path) -> str:
    """The ASCII at the start of a file, in any encoding, which is where a format has its marks."""
    with suppress(OSError, LabelwiseError):
        if path.is_file():  # Reading from a pipe would use it up
            with opened(path) as file:
                return str(file.read(_HEAD_BYTES).replace(b"\0", b""), "ascii", "ignore").lstrip()
    return ""


@contextmanager
def without_collection() -> Iterator[None]:
    """The garbage collector would walk a growing heap of records again and again, and find nothing."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


def json_text(source: Source) -> str:
    return source.decoded(source.path, without_outlines(content_of(source.path)))


def json_records(source: Source, text: str) -> list[Record]:
    """The objects of a list, or of one a line."""
    try:
        values = list(_json_values(text))
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg.removesuffix(' at')}). Correct it, or export it again."
        raise source.refusal(f"line {error.lineno}, column {error.colno}", problem) from error
    except (RecursionError, ValueError) as error:
        raise LabelwiseError(f"{source.path} is past JSON's limits ({error}). Export it again.") from error
    if len(values) == 1 and isinstance(entries := values[0][1], list):
        values = [(f"entry {number}", entry) for number, entry in enumerate(entries, 1)]
    for place, value in values:
        if not isinstance(value, dict):
            raise source.refusal(place, "this is not an object in braces. Correct it, or remove it.")
    return values


def _json_values(text: str) -> Iterator[tuple[str, Any]]:
    decoder, line, counted_to, end = json.JSONDecoder(), 1, 0, 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        line, counted_to = line + text.count("\n", counted_to, start), start
        value, end = decoder.raw_decode(text, start)
        yield f"line {line}", value


def csv_records(source: Source, heading: str, most_lines: int | None = None) -> list[Record]:
    """The rows below the one that has this heading, without their empty cells. A cell may hold JSON."""
    rows = read_grid(source.path, source.options.encoding, source.remarks, most_lines).rows
    top = next((index for index, row in enumerate(rows) if _key(heading) in map(_key, row)), None)
    if top is None:
        raise LabelwiseError(f"{source.path} has no column {heading} in its header. Export it again.")
    keys = [clean(cell) if _key(cell) != _key(heading) else heading for cell in rows[top]]
    width = max(index for index, key in enumerate(keys, 1) if key)
    records = []
    for number, row in enumerate(rows[top + 1 :], top + 2):
        if not any(map(clean, row)) or row == rows[top]:
            continue
        if len(row) < width or any(map(clean, row[len(keys) :])):
            problem = f"it has {len(row)} cells, and the header has {width}. Correct it, or remove it."
            raise source.refusal(f"row {number}", problem)
        cells = zip(keys, map(clean, row), strict=False)
        records.append((f"row {number}", {key: _parsed(cell) for key, cell in cells if key and cell}))
    if not records:
        raise LabelwiseError(f"{source.path} has a header and no rows.")
    return records


def _key(heading: str) -> str:
    return re.sub(r"[\s-]", "_", clean(heading).lower())


def _parsed(cell: str) -> Any:
    if cell[0] in "[{":
        # pandas writes a dict as Python does.
        for text in (cell, cell.replace("'", '"')):
            with suppress(ValueError, RecursionError):
                return json.loads(text)
    return cell


def nested_parquet_records(source: Source) -> list[Record]:
    """The rows of a Parquet file that has `file_name` and a column of objects. Any other is a table."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with suppress(pa.ArrowException, OSError):  # The reader of tables says what is wrong
        schema = pq.read_schema(source.path)
        types = [getattr(column.type, "value_type", column.type) for column in schema]
        holds_objects = any(pa.types.is_struct(kind) and kind.get_field_index("bytes") < 0 for kind in types)
        if "file_name" in schema.names and holds_objects:
            rows = pq.ParquetFile(pa.BufferReader(content_of(source.path))).read().to_pylist()
            return [(f"row {number}", row) for number, row in enumerate(rows, 2)]
    return []
