"""`labelwise check`: how a table is read, and everything that is wrong with it."""

from pathlib import Path
from typing import Any

from labelwise.data.label_files.problems import Checked, check_tables
from labelwise.data.label_files.splits import Tables


def check(path: Path, *, images: bool = True, **options: Any) -> Checked:
    return check_tables(Tables.read(path, find_images=images, **options), images)
