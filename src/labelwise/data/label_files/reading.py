"""Choosing the reader for a file or folder of labels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from labelwise.data.exports import (
    camtrap,
    coco_json,
    cvat,
    documents,
    fiftyone,
    folders,
    image_folder,
    label_studio,
)
from labelwise.data.exports.class_folders import (
    FOLDERS,
    FOLDERS_CURE,
    read_class_folders,
    weigh_class_folders,
)
from labelwise.data.exports.documents import Record
from labelwise.data.exports.early_refusal import Reader, look_at_csv, look_at_json
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import SPLIT_KEYS
from labelwise.data.exports.yolo import read_yolo
from labelwise.data.exports.yolo_config import has_config, is_config
from labelwise.data.exports.yolo_layout import is_yolo
from labelwise.data.images import visible_entries
from labelwise.data.label_files.pairs import with_tags_marked
from labelwise.data.table.blanks import UnclearBlanksError
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import read_label_table
from labelwise.data.table.options import Options
from labelwise.data.tags.labels import holds_tags, read_as_labels
from labelwise.errors import LabelwiseError

# A comment or a code fence above JSON is refused as JSON, and does not turn the file into a table.
_JSON = re.compile(r'((#|//|/\*|```).*\n\s*)*(\{\s*"|\[\s*(\{|\]\s*$))')
_FORMATS = "an export of Label Studio, CVAT, COCO, YOLO, FiftyOne or Hugging Face"


def read_label_file(
    path: Path | str, *, like: LabelFile | None = None, find_images: bool = True, **given: Any
) -> LabelFile:
    """A tool's export, or else a table. The arguments are those of `read_label_table`."""
    options = like.settled if like else Options.of(**given)
    known = like.manifest.labels if like else None
    source = Source(camtrap.package_of(Path(str(path)).expanduser()), options, find_images, known)
    with documents.without_collection():
        if holds_tags(source.path):
            return read_as_labels(source)
        if export := _read_folder(source, like) if source.path.is_dir() else _read_export(source):
            return export
    table = read_label_table(path, like=like, find_images=find_images, **given)
    return with_tags_marked(table, options, find_images)


def is_export(path: Path) -> bool:
    """Whether a file or folder has an export's marks. Only the starts of files are read."""
    if path.is_dir():
        from labelwise.data.sidecars.folder import holds_labels

        return has_config(path) or bool(folders.export_files(path)) or is_yolo(path) or holds_labels(path)
    return folders.has_marks(path) or is_config(path) or holds_tags(path) or path.name == camtrap.PACKAGE


def _read_export(source: Source) -> LabelFile | None:
    head = documents.head_of(source.path)
    if head and source.path.suffix.lower() in (".yaml", ".yml"):
        return read_yolo(source)
    if _JSON.match(head):
        return _read_json(source, _json_records(source))
    if cvat.is_cvat(head):
        return cvat.read_cvat(source, head)
    if re.match(r"<[?!a-zA-Z]", head):
        raise LabelwiseError(f"{source.path} is XML or HTML, and not CVAT's. Name a table, or {_FORMATS}.")
    if head.startswith("PAR1"):
        records = documents.nested_parquet_records(source)
        return image_folder.read_metadata(source, records) if records else None
    if label_studio.is_flat_header(head):
        return _read_csv(source, "annotation_id", label_studio.read_flat)
    if image_folder.is_nested_csv(head):
        return _read_csv(source, "file_name", image_folder.read_metadata)
    return None


def _read_csv(source: Source, heading: str, read: Reader) -> LabelFile:
    look_at_csv(source, heading, read)
    return read(source, documents.csv_records(source, heading))


def _json_records(source: Source) -> list[Record]:
    text = documents.json_text(source)
    look_at_json(source, text, _read_json)
    return documents.json_records(source, text)


def _read_json(source: Source, records: Sequence[Record]) -> LabelFile:
    if not records:
        raise LabelwiseError(f"{source.path} lists no images. Export it again, with some.")
    first = records[0][1]
    if len(records) == 1 and coco_json.is_coco(first):
        return coco_json.read_coco_json(source, first)
    if len(records) == 1 and fiftyone.is_fiftyone(first):
        return fiftyone.read_fiftyone(source, first)
    if len(records) == 1 and camtrap.is_package(first):
        return camtrap.read_camtrap(source, first)
    if "file_name" not in first and label_studio.is_task(first):
        return label_studio.read_tasks(source, records)
    if "file_name" not in first and any(label_studio.is_flat(fields) for _, fields in records):
        return label_studio.read_flat(source, records)
    return image_folder.read_metadata(source, records)


def _read_folder(source: Source, like: LabelFile | None) -> LabelFile:
    files = {} if has_config(source.path) else folders.export_files(source.path)
    if not files and is_yolo(source.path):
        return read_yolo(source)
    if not files:
        return _read_pictures(source)
    parts: list[LabelFile] = []
    for file in files:
        # `data.root` stands for the folder, so a split's images may be in its subfolder of the same name.
        root, model = source.options.root, like or next(iter(parts), None)
        if root and (inner := root / file.parent.relative_to(source.path)).is_dir():
            root = root if inner.name == "annotations" else inner
        ignore = tuple(name for name in source.options.ignore if name not in SPLIT_KEYS)
        options = replace(model.settled if model else source.options, root=root, ignore=ignore)
        model = replace(model, settled=options) if model else None
        parts.append(read_label_file(file, like=model, find_images=source.find_images, **vars(options)))
    return folders.joined(source, parts, list(files.values()))


def _read_pictures(source: Source) -> LabelFile:
    """A folder with no export. Its labels are beside or inside each picture, or they are its subfolders."""
    from labelwise.data.sidecars.folder import read_sidecars  # It imports Pillow and lxml.

    if FOLDERS in (asked := source.options.labels):
        others = tuple(name for name in asked if name != FOLDERS)
        return read_class_folders(replace(source, options=replace(source.options, labels=others)))
    entries = visible_entries(source.path)
    has_subfolders = any(entry.is_dir() for entry in entries)
    try:
        if export := read_sidecars(source):
            weigh_class_folders(source, export.manifest)
            return export
    except UnclearBlanksError as error:
        raise UnclearBlanksError(f"{error} {FOLDERS_CURE}" if has_subfolders else error) from None
    tables = [entry.name for entry in entries if re.search(r"(?i)\.(csv|tsv|xlsx|parquet)\b", entry.name)]
    if tables or source.remarks.warnings or not has_subfolders:
        found = f"{source.path} is a folder, and has no pictures with keywords or label files."
        name = f"Name the label table, such as {tables[0]}." if tables else "Name the label table."
        parts = [
            found,
            *source.remarks.warnings,
            f"Nor is it {_FORMATS}.",
            name,
            *[FOLDERS_CURE] * has_subfolders,
        ]
        raise LabelwiseError(" ".join(parts))
    return read_class_folders(source)
