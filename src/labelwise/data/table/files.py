"""A file's cells as text, whichever way it was saved."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from json import dumps
from pathlib import Path
from sys import intern

from labelwise.data.table.encoding import decode
from labelwise.data.table.messages import SAVE_AS, Remarks
from labelwise.data.table.text import PICTURE_SUFFIX, clean, is_picture
from labelwise.data.table.unpacking import content_of, require_bytes
from labelwise.errors import LabelwiseError, listed
from labelwise.runtime.host import RaisedLimit

MAX_CELLS = 200_000_000

WHITESPACE = " "
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "pipes", WHITESPACE: "spaces"}
_LONG_CELLS = RaisedLimit(csv.field_size_limit, csv.field_size_limit, 2**31 - 1)
_SAMPLE_LINES = 300
_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x1f\x8b": "compressed, and its name does not end in .gz",
    b"\xff\xd8\xff": "an image",
    b"\x89PNG": "an image",
    b"%PDF": "a PDF file",
}
_LEADING_PATH = re.compile(rf"\s*([^\"]*?{PICTURE_SUFFIX})(?:\s|$)")
_SPACED_NAMES = re.compile(rf"[^\t;,|]*{PICTURE_SUFFIX} +\w[^\t]*$")
_CODES = re.compile(r"\s*-?[01](\s+-?[01])+\s*")
_TOKEN = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\[.*?\](?!\S)|\S+)')

Row = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Grid:
    rows: list[Row]  # Every row of the file, empty ones too, each as long as it was written
    delimiter: str | None  # None for xlsx and Parquet
    kind: str
    has_header: bool = False  # For certain


def read_grid(path: Path, encoding: str | None, remarks: Remarks, most_lines: int | None = None) -> Grid:
    if path.is_dir():
        raise LabelwiseError(f"{path} is a folder. Name the label table, or use data=folder.")
    content = content_of(path)
    if content.startswith(b"ustar", 257):
        raise LabelwiseError(f"{path} is a tar archive. Unpack it, and name the table in it.")
    for signature, kind in _NOT_TABLES.items():
        if content.startswith(signature):
            raise LabelwiseError(f"{path} is {kind}. {SAVE_AS}")
    if content.startswith(b"PAR1"):
        return _read_parquet(path, content)
    if content.startswith(b"PK\x03\x04"):
        return _read_workbook(path, content, remarks, most_lines)
    text = decode(path, content, encoding, remarks)
    if re.match(r'\s*(\{\s*"|\[\s*\{|<[?!a-zA-Z])', text):
        raise LabelwiseError(f"{path} holds JSON, XML or HTML, not a table. {SAVE_AS}")
    return read_delimited(path, "".join(islice(io.StringIO(text), most_lines)) if most_lines else text)


def require_cells(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise LabelwiseError(
            f"{path} has more than {MAX_CELLS:,} cells, the limit for a table. "
            "List each image's labels in one column, in place of one column a label."
        )


def _kept(path: Path, rows: Iterable[Iterable[str]]) -> list[Row]:
    """The rows, with one copy of each distinct text: a label table repeats a few codes millions of times."""
    kept: list[Row] = []
    width = 0
    for row in rows:
        kept.append(tuple(map(intern, row)))
        width = max(width, len(kept[-1]))
        require_cells(path, width * len(kept))
    return kept


def read_delimited(path: Path, text: str) -> Grid:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.removesuffix("\n").split("\n")
    sample = list(islice(filter(str.strip, lines), _SAMPLE_LINES))
    with _LONG_CELLS:
        delimiter = max(_DELIMITERS, key=lambda candidate: _fit(sample, candidate))
        rows = _kept(path, _split(lines, delimiter))
    if '"' in text:
        _refuse_open_quote(path, rows, delimiter)
    return Grid(rows, delimiter, f"text split by {_DELIMITERS[delimiter]}")


def _refuse_open_quote(path: Path, rows: list[Row], delimiter: str) -> None:
    """A quote that is never closed swallows the rows after it."""
    swallowed = re.compile(rf"\n[^\n{re.escape(delimiter)}]*{PICTURE_SUFFIX}{re.escape(delimiter)}")
    for number, row in enumerate(rows, 1):
        for cell in row:
            runs_to_end = number == len(rows) and cell is row[-1] and cell.endswith("\n")
            if "\n" in cell and (runs_to_end or swallowed.search(cell)):
                raise LabelwiseError(
                    f'{path}, row {number}: a quote (") is opened and not closed. Remove it.'
                )


def _split(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == WHITESPACE:
        return map(_split_on_spaces, lines)
    if not any('"' in line for line in lines):
        return (line.split(delimiter) for line in lines)  # Twice as fast
    return csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)


def _split_on_spaces(line: str) -> list[str]:
    """Quotes and brackets hold a cell together, and so does a leading path up to its suffix."""
    cells = line.split()
    if '"' in line or "[" in line:
        return [bare or quoted.replace('""', '"') for quoted, bare in _TOKEN.findall(line)]
    if cells and not (is_picture(cells[0]) or cells[0].isdigit()) and (path := _LEADING_PATH.match(line)):
        return [path[1], *line[path.end() :].split()]
    return cells


def _fit(sample: list[str], delimiter: str) -> tuple[bool, int, int, bool]:
    """How well a delimiter suits the lines. `csv.Sniffer` takes the separator inside label lists for it."""
    rows = list(_split(sample, delimiter))
    # An image's name that comes out whole is the surest sign.
    whole_names = sum(any(is_picture(clean(cell)) for cell in row) for row in rows) >= len(rows) / 2
    widths = Counter(len(row) for row in rows if len(row) > 1)
    # Spaces are also in titles and names, so they are taken only if they split the rows and no mark does.
    spaced_codes = delimiter == "\t" and sum(bool(_CODES.fullmatch(row[-1])) for row in rows) >= len(rows) / 2
    # Most lines may be an image's name alone, if it has no labels.
    fuller = [line for line in sample if not is_picture(clean(line))] if delimiter == WHITESPACE else []
    spaced_names = sum(bool(_SPACED_NAMES.match(line)) for line in fuller) > len(fuller) / 2
    if (widths.total() >= len(rows) / 2 or spaced_names) and not spaced_codes:
        strength = 2 if delimiter == WHITESPACE else 3
    else:
        strength = 0 if delimiter == WHITESPACE else 1
    return whole_names, strength, max(widths.values(), default=0), delimiter == "," and not widths


def _read_parquet(path: Path, content: bytes) -> Grid:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        require_cells(path, file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise LabelwiseError(f"{path} is a damaged Parquet file: {error}") from error
    columns = []
    for column in table.columns:
        # Codes repeat, so each is turned into text once. Nested and extension types cannot be encoded.
        if column.type in (pa.bool_(), pa.int8(), pa.int32(), pa.int64(), pa.float32(), pa.float64()):
            coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
            texts = [_as_cell(value) for value in coded.dictionary.to_pylist()]
            columns.append([texts[index] for index in coded.indices.to_numpy().tolist()])
        else:
            columns.append([intern(_as_cell(value)) for value in column.to_pylist()])
    return Grid([tuple(table.column_names), *zip(*columns, strict=True)], None, "Parquet", has_header=True)


def _read_workbook(path: Path, content: bytes, remarks: Remarks, most_rows: int | None) -> Grid:
    import openpyxl

    try:
        require_bytes(path, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).filelist))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the rows short
                sheets[sheet.title] = _kept(
                    path, (map(_as_cell, row) for row in islice(sheet.values, most_rows))
                )
    except LabelwiseError:
        raise
    except Exception as error:  # openpyxl lets the errors of zipfile and of its XML parser through
        raise LabelwiseError(f"{path} is not an xlsx workbook, or is damaged ({error}). {SAVE_AS}") from error
    sheets = {title: rows for title, rows in sheets.items() if any(map(any, rows))} or {"": []}
    # A cover sheet or a legend often comes first.
    title = max(sheets, key=lambda title: _sheet_fit(sheets[title]))
    if others := [name for name in sheets if name != title]:
        remarks.warn(
            f"Only the sheet {title} was read, not {listed(others)}. To read another, save it on its own."
        )
    return Grid(sheets[title], None, f"the sheet {title}")


def _sheet_fit(rows: list[Row]) -> tuple[bool, int]:
    names_pictures = any(is_picture(clean(cell)) for row in rows[:_SAMPLE_LINES] for cell in row)
    return names_pictures, sum(sum(map(bool, row)) > 1 for row in rows)


def _as_cell(value: object) -> str:
    match value:
        case None | bytes():
            return ""
        case float() if value != value:
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case list([tuple(), *_]):  # A map
            return dumps({_as_cell(key): _as_cell(item) for key, item in value}, ensure_ascii=False)
        case list():
            items = [item if isinstance(item, dict) else _as_cell(item) for item in value]
            return dumps(items, ensure_ascii=False, default=str)
        case {"path": str(name)}:  # An image column of Hugging Face's `datasets`
            return name
        case {"left": left, "right": right}:  # An interval of pandas, which is no list of names
            return f"{left} to {right}"
    return str(value)
