"""Choosing the reader for a file or folder of labels."""

from pathlib import Path
from typing import Any

from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import read_label_table


def read_label_file(
    path: Path | str, *, like: LabelFile | None = None, find_images: bool = True, **given: Any
) -> LabelFile:
    """A tool's export, or else a table. The arguments are those of `read_label_table`."""
    return read_label_table(path, like=like, find_images=find_images, **given)
