"""Reading what `predict` and `tag` write, a stretch at a time."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, csv, json, parquet

from labelwise.data.exports.documents import head_of
from labelwise.data.table.body import read_sheet
from labelwise.data.table.spreadsheet import from_text
from labelwise.data.table.text import Code, clean, code_of, number
from labelwise.data.tags.stretch import ANSWERED, DECISIONS, KEYWORD_PATH, NO, YES, Tags
from labelwise.data.tags.tasks import read_tasks
from labelwise.errors import LabelwiseError, listed

_NEEDED = {"image": pa.string(), "label": pa.string(), "probability": pa.float32(), "predicted": pa.bool_()}
_SCHEMA = pa.schema(_NEEDED | {"decision": pa.string(), ANSWERED: pa.bool_(), KEYWORD_PATH: pa.string()})
_AS_WRITTEN = re.compile(r'image,label,probability,(?!.*value).*\n("|$)')  # A spreadsheet drops the quotes.
_MOST_RESAVED_BYTES = 2**27
_STRETCH_BYTES, _STRETCH_ROWS = 2**20, 2**14
_CURE = "Name the file or the folder of shards that `predict` or `tag` wrote, and not an edited copy."


def tag_files(source: Path) -> list[Path]:
    """The file itself, or a folder's shards."""
    if not source.exists():
        raise LabelwiseError(f"{source} does not exist. {_CURE}")
    files = sorted(source.glob("part-*")) if source.is_dir() else [source]
    if not files:
        raise LabelwiseError(f"{source} is a folder with no shards. {_CURE}")
    return files


def read_tags(source: Path) -> Iterator[Tags]:
    for file in tag_files(source):
        try:
            if file.suffix.lower() == ".json":
                # Beside the tasks, or among their shards
                config = source / f"_{source.name}" if source.is_dir() else source
                yield from read_tasks(file, config.with_suffix(".config.xml"))
            else:
                yield from _read_table(file)
        except LabelwiseError:
            raise
        except (OSError, ValueError, pa.ArrowException) as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200].rstrip(".")
            raise LabelwiseError(f"Cannot read tags from {file} ({cause}). {_CURE}") from error


def parquet_headings(file: Path) -> list[str]:
    with suppress(OSError, pa.ArrowException):  # The reader of tables says what is wrong
        return list(parquet.read_schema(file).names)
    return []


def _read_table(file: Path) -> Iterator[Tags]:
    is_streamed = _AS_WRITTEN.match(head_of(file)) or file.stat().st_size > _MOST_RESAVED_BYTES
    as_text = _csv_rows if is_streamed else _resaved_rows
    read = {".parquet": _parquet_rows, ".jsonl": _json_rows}.get(file.suffix.lower(), as_text)
    before = int(read is as_text)  # Rows, as a spreadsheet numbers them
    for rows in filter(len, read(file)):
        for name in _NEEDED:
            if name not in rows.column_names or rows[name].null_count == len(rows) > 1:
                raise ValueError(f"the column {name} is missing or empty")
            if (gap := compute.index(rows[name].is_null(nan_is_null=True), True).as_py()) >= 0:
                raise ValueError(f"row {before + gap + 1} has no {name}")
        names = [
            rows[name].cast(pa.string()).combine_chunks().dictionary_encode() for name in ("image", "label")
        ]
        images, labels = (each.dictionary.to_pylist() for each in names)
        if read is _csv_rows:
            images, labels = list(map(from_text, images)), list(map(from_text, labels))
        image_of, label_of = (each.indices.to_numpy() for each in names)
        probability = rows["probability"].cast(pa.float32()).to_numpy()
        if (is_odd := (probability < 0) | (probability > 1)).any():
            raise ValueError(f"the probability in row {before + is_odd.argmax() + 1} is not between 0 and 1")
        given = {name: rows[name] for name in rows.column_names if rows[name].null_count < len(rows)}
        answered = given[ANSWERED].fill_null(False).to_numpy() if ANSWERED in given else None
        paths = given[KEYWORD_PATH].drop_null().unique().to_pylist() if KEYWORD_PATH in given else []
        decisions = _decisions(rows, before)
        yield Tags(
            images, labels, image_of, label_of, decisions, probability, answered, tuple(map(from_text, paths))
        )
        before += len(rows)


def _decisions(rows: pa.Table, before: int) -> NDArray[np.integer]:
    if "decision" not in rows.column_names or rows["decision"].null_count == len(rows):
        return np.where(rows["predicted"].cast(pa.bool_()).to_numpy(), YES, NO)
    places = compute.index_in(compute.utf8_lower(rows["decision"].cast(pa.string())), pa.array(DECISIONS))
    if (odd := compute.index(places.is_null(), True).as_py()) >= 0:
        raise ValueError(f"the decision in row {before + odd + 1} is none of {listed(DECISIONS)}")
    return np.asarray(places)


def _csv_rows(file: Path) -> Iterator[pa.Table]:
    columns = csv.ConvertOptions(
        column_types=_SCHEMA,
        include_columns=_SCHEMA.names,
        include_missing_columns=True,
        null_values=[""],  # A label may be called NA.
        strings_can_be_null=True,
    )
    stretches = csv.ReadOptions(block_size=_STRETCH_BYTES, use_threads=False)
    with file.open("rb") as opened:
        for batch in csv.open_csv(opened, stretches, csv.ParseOptions(newlines_in_values=True), columns):
            yield pa.table(batch)


def _resaved_rows(file: Path) -> Iterator[pa.Table]:
    """What a spreadsheet has made of them. A person may have added a column `value`, with answers."""
    sheet, cells = read_sheet(file), {}
    parsers = {pa.string(): lambda cell: clean(cell) or None, pa.float32(): number, pa.bool_(): _truth}
    for field in _SCHEMA:
        column = sheet.find(field.name)
        cells[field.name] = list(map(parsers[field.type], column.cells if column else [""] * len(sheet.body)))
    for row, cell in enumerate(value.cells if (value := sheet.find("value")) else ()):
        if code_of(cell) is None:
            raise LabelwiseError(f"{sheet.at(row)}: value is {clean(cell)!r}. Write 1, 0 or ?.")
        if (answer := _truth(cell)) is not None:
            cells["predicted"][row], cells[ANSWERED][row] = answer, True
            cells["decision"][row] = cells["decision"][row] and DECISIONS[YES if answer else NO]
    yield pa.table(cells, _SCHEMA)


def _truth(cell: str) -> bool | None:
    return code is Code.YES if (code := code_of(cell)) in (Code.YES, Code.NO) else None


def _parquet_rows(file: Path) -> Iterator[pa.Table]:
    with file.open("rb") as opened:
        table = parquet.ParquetFile(opened, pre_buffer=False)
        columns = [name for name in _SCHEMA.names if name in table.schema_arrow.names]
        yield from map(pa.table, table.iter_batches(_STRETCH_ROWS, columns=columns, use_threads=False))


def _json_rows(file: Path) -> Iterator[pa.Table]:
    fields = json.ParseOptions(explicit_schema=_SCHEMA, unexpected_field_behavior="ignore")
    with file.open("rb") as opened:
        while lines := opened.readlines(_STRETCH_BYTES):
            yield json.read_json(io.BytesIO(b"".join(lines)), json.ReadOptions(use_threads=False), fields)
