"""Label tables, read as people have them.

    files → sheet → *_column(s) → cells → label_table

`files` gives a file's cells as text, `sheet` finds the header and the rows, the column modules tell what
each column is for, and `cells` makes the targets. Each step adds what it decided to the remarks.
"""

from pathlib import Path
from typing import Any

from labelwise.data.manifest import Splits
from labelwise.data.table.label_table import LabelTable, read_image_list, read_label_table
from labelwise.data.table.layout import ColumnPerLabel, NameLists, RowPerLabel, Spelling

__all__ = [
    "ColumnPerLabel",
    "LabelTable",
    "NameLists",
    "RowPerLabel",
    "Spelling",
    "read_image_list",
    "read_label_table",
    "read_table_splits",
]


def read_table_splits(
    train: Path | str, val: Path | str | None = None, test: Path | str | None = None, **options: Any
) -> Splits:
    """`data=table`, where stored configs name it. `options` are the fields of `Options`."""
    from labelwise.data.label_files.splits import read_splits  # It builds on this package

    return read_splits(train, val, test, **options)
