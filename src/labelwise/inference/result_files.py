"""Results on disk, written as they arrive: a row for each image and label."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from labelwise.data.keywords import paths_by_label
from labelwise.data.table.spreadsheet import as_text
from labelwise.data.tags.stretch import ANSWERED, KEYWORD_PATH
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles
from labelwise.inference.label_studio_tasks import TASKS_SUFFIX, served_folder, write_tasks
from labelwise.model.assessment import COLUMNS, DECISION, Assessment

FORMAT_VERSION = 1

_NOT_FLOATS = {"image": pa.string(), "label": pa.string(), "predicted": pa.bool_(), "is_ood": pa.bool_()}
_SCHEMA = pa.schema(
    {name: _NOT_FLOATS.get(name, pa.float32()) for name in ("image", "label", *COLUMNS)},
    metadata={"labelwise.format_version": str(FORMAT_VERSION)},
)

# Parquet's footer stays in memory and grows with each row group, so a group holds many batches.
_ROW_GROUP = 32_768

Writer = Callable[[Path, Iterable[Assessment]], None]


def writer_for(path: Path, files: ImageFiles) -> Writer:
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".jsonl": _write_json_lines}
    if path.suffix.lower() == TASKS_SUFFIX:
        return partial(write_tasks, served_folder(files))
    if path.suffix.lower() not in writers:
        suffixes = ", ".join([*writers, TASKS_SUFFIX])
        raise LabelwiseError(f"Cannot tell the format of {path}. End its name in {suffixes}.")
    return writers[path.suffix.lower()]


def _rows(result: Assessment) -> pa.Table:
    """Arrow takes pandas' NaN as null, which is an empty cell in every format."""
    frame = result.to_frame()
    schema = _SCHEMA.append(pa.field(DECISION, pa.string())) if DECISION in frame else _SCHEMA
    columns = [pa.array(frame[field.name], field.type, from_pandas=True) for field in schema]
    rows = pa.table(columns, schema=schema)
    if ANSWERED in result.columns:
        rows = rows.append_column(ANSWERED, pa.array(result.columns[ANSWERED].ravel()))
    if paths := paths_by_label(result.labels, result.manifest.keyword_paths):
        cells = [paths.get(label) for label in result.labels] * len(result)
        rows = rows.append_column(KEYWORD_PATH, pa.array(cells, pa.string()))
    return rows


def _write_csv(path: Path, results: Iterable[Assessment]) -> None:
    with path.open("wb") as file:
        for result in results:
            rows = _rows(result)
            for place, name in enumerate(rows.column_names):
                if name in ("image", "label", KEYWORD_PATH):
                    rows = rows.set_column(place, name, _as_text(rows[name]))
            if not file.tell():
                file.write(",".join(rows.column_names).encode() + b"\n")
            csv.write_csv(rows, file, csv.WriteOptions(include_header=False))


def _as_text(names: pa.ChunkedArray) -> pa.Array:
    coded = names.combine_chunks().dictionary_encode()
    return pa.array(map(as_text, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def _write_parquet(path: Path, results: Iterable[Assessment]) -> None:
    tables = map(_rows, results)
    group = [next(tables)]
    with path.open("wb") as file, parquet.ParquetWriter(file, group[0].schema) as writer:
        for rows in tables:
            if len(group) * len(rows) >= _ROW_GROUP:
                writer.write_table(pa.concat_tables(group))
                group.clear()
            group.append(rows)
        writer.write_table(pa.concat_tables(group))


def _write_json_lines(path: Path, results: Iterable[Assessment]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for table in map(_rows, results):
            rows = pa.table([_shortest(column) for column in table.columns], names=table.column_names)
            file.writelines(encode(row) + "\n" for row in rows.to_pylist())


def _shortest(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Widened by way of its text, a float32 prints as 0.1 and not as 0.10000000149011612."""
    return column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column
