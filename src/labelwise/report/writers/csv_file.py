"""A table for programs: unrounded numbers, with each standard deviation in a column of its own."""

import csv
import io
import math

from labelwise.data.table.spreadsheet import as_text
from labelwise.report.section import Cell, Footnote, Number, Table


def table_csv(table: Table) -> str:
    columns: list[list[object]] = []
    for k, column in enumerate(table.columns):
        name = column if isinstance(column, str) else ": ".join(column)
        name = name.removesuffix(" ↓").removesuffix(" ↑")
        cells = [row[k] for row in table.rows]
        columns.append([as_text(name), *map(_value, cells)])
        deviations = [cell.deviation if isinstance(cell, Number) else None for cell in cells]
        if any(deviation is not None for deviation in deviations):
            columns.append([as_text(f"{name} sd"), *map(_value, deviations)])
    text = io.StringIO()
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue()


def _value(cell: Cell) -> object:
    value = cell.text if isinstance(cell, Footnote) else cell.value if isinstance(cell, Number) else cell
    if isinstance(value, str):
        return as_text(value)
    return f"{value:.10g}" if value is not None and math.isfinite(value) else ""
