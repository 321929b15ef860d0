"""`labelwise check`: how a table is read, and everything that is wrong with it."""

from pathlib import Path
from typing import Any

from labelwise.bands import chosen_bands
from labelwise.data.images import Decoding
from labelwise.data.label_files.problems import Checked, check_tables
from labelwise.data.label_files.splits import Tables


def check(path: Path, *, images: bool = True, bands: object = None, **options: Any) -> Checked:
    decoding = Decoding.of(chosen_bands(bands))
    return check_tables(Tables.read(path, find_images=images, **options), images, decoding)
