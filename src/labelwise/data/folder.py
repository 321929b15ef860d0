"""`data=folder`: class folders, whatever else lies among their images."""

from pathlib import Path
from typing import Any

from labelwise.data.exports.class_folders import LAYOUT, read_class_folders
from labelwise.data.exports.source import Source
from labelwise.data.label_files.groups import with_groups
from labelwise.data.label_files.splits import Tables
from labelwise.data.layout import folder_setting, not_found
from labelwise.data.manifest import Splits
from labelwise.data.table.messages import Remarks
from labelwise.data.table.options import Options


def read_folder(root: Path | str, group: object = None, *, val_is_optional: bool = False) -> Splits:
    """With no validation folder, about a fifth of the training images is held out."""
    return folder_tables(root, group=group).splits(val_is_optional)


def folder_tables(root: Path | str, **options: Any) -> Tables:
    if not (root := folder_setting("data.root", root)).is_dir():
        raise not_found(f"There is no folder {root}.", "Name one with data.root=DIR.", LAYOUT)
    (first,) = with_groups([read_class_folders(Source(root, Options.of(**options)))])
    return Tables(first, {}, [], Remarks())
