"""An export that is a folder, with one file of annotations or one for each split."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelwise.data.exports.cvat import is_cvat
from labelwise.data.exports.documents import head_of
from labelwise.data.exports.export import Export
from labelwise.data.exports.image_folder import folder_subsets
from labelwise.data.exports.label_studio import is_flat_header
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import split_named, splits_of
from labelwise.data.images import visible_entries
from labelwise.data.label_files.named_groups import group_keys
from labelwise.data.manifest import Manifest
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import unmatched
from labelwise.data.table.unpacking import unpacked
from labelwise.data.table.vocabulary import require_size
from labelwise.errors import LabelwiseError, listed

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet", "_classes.csv")  # The last is Roboflow's
_JSON_MARKS = re.compile(
    r'"(?:(?:images|annotations|completions)"\s*:\s*\[|(?:file_name|annotation_id)"\s*:)'
    r'|^\{\s*"(?:samples"\s*:\s*\[|labels"\s*:\s*\{|classes"\s*:[^{]*"labels"\s*:\s*\{)'  # FiftyOne
)
_SUFFIXES = re.compile(r"(?i)\.(json|jsonl|ndjson|xml|csv|tsv|parquet)(\.\w+)?$")
_DEEPEST = 2  # As in `data/train/metadata.jsonl`


def has_marks(file: Path) -> bool:
    """Whether a file starts as an export does. A tool's notes on a single image do not."""
    if unpacked(file).name in _METADATA:
        return True
    suffix = unpacked(file).suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _JSON_MARKS.search(head_of(file)) is not None
    if suffix in (".csv", ".tsv"):
        return is_flat_header(head_of(file))
    return suffix == ".xml" and is_cvat(head_of(file))


def export_files(folder: Path) -> dict[Path, str]:
    """The exports that are nearest to the top of a folder, each with its split. Training's come first."""
    level = [folder]
    for _ in range(_DEEPEST + 1):
        found = {file: split for parent in level for file, split in _exports_in(parent, folder)}
        if found:
            return dict(sorted(found.items(), key=lambda item: item[1] in ("val", "test")))
        level = [Path(entry) for parent in level for entry in visible_entries(parent) if entry.is_dir()]
    return {}


def _exports_in(parent: Path, top: Path) -> Iterator[tuple[Path, str]]:
    entries = (entry for entry in visible_entries(parent) if _SUFFIXES.search(entry.name))
    files = [file for file in map(Path, entries) if has_marks(file)]
    # COCO's own folder has captions and key points for the same images.
    files = [file for file in files if file.name.startswith("instances_")] or files
    names = [(file.stem, *reversed(parent.relative_to(top).parts)) for file in files]
    splits = [next(filter(None, map(split_named, each)), "") for each in names]
    if len(files) > 1 and (len(set(splits)) < len(files) or "" in splits):
        raise LabelwiseError(
            f"{parent} has several exports: {listed(file.name for file in files)}. Name the one to read."
        )
    return zip(files, splits, strict=True)


def joined(source: Source, parts: Sequence[LabelFile], subsets: Sequence[str]) -> Export:
    """One manifest of the files' images, with the labels of them all."""
    labels: tuple[str, ...] = ()
    for part in parts:
        labels += tuple(unmatched(part.manifest.labels, part.matches(labels).values()))
    require_size(source.path, len(labels), sum(len(part.manifest) for part in parts))
    images, places, splits = [], [], []
    for part, subset in zip(parts, subsets, strict=True):
        name, names = part.path.relative_to(source.path).as_posix(), part.manifest.images.tolist()
        source.remarks.note(f"{name}: {' '.join(part.remarks.notes)}")
        source.remarks.warnings += [f"{name}: {warning}" for warning in part.remarks.warnings]
        images += _from_root(part.manifest, source.root)
        places += [name + part.at(row).removeprefix(str(part.path)) for row in range(len(names))]
        if part.splits is not None:
            splits += part.splits.tolist()
        else:
            splits += [subset] * len(names) if subset else folder_subsets(names)
    targets = np.concatenate([part.targets_for(labels) for part in parts])
    paths = dict.fromkeys(path for part in parts for path in part.manifest.keyword_paths)
    manifest = replace(Manifest.of(source.root, images, labels, targets), keyword_paths=tuple(paths))
    if any(part.manifest.origins is not None for part in parts):
        origins = [part.in_labels(labels).all_origins() for part in parts]
        manifest = replace(manifest, origins=np.concatenate(origins))
    return Export(
        path=source.path,
        manifest=manifest,
        settled=replace(parts[0].settled, root=source.options.root, ignore=source.options.ignore),
        remarks=source.remarks,
        splits=splits_of(source, splits),
        places=places,
        has_addresses=any(part.has_addresses for part in parts),
        facts=_group_facts(source, parts),
        is_exhaustive=all(part.lists_every_positive for part in parts if part.manifest.labels),
    )


def _group_facts(source: Source, parts: Sequence[LabelFile]) -> dict[str, list[str]]:
    keys = [source.options.group or "", *(key for part in parts for key in group_keys(part))]
    facts = {
        key: [value for part in parts for value in part.values_of(key) or [""] * len(part.manifest)]
        for key in dict.fromkeys(keys)
    }
    return {key: values for key, values in facts.items() if any(values)}


def _from_root(manifest: Manifest, root: Path) -> list[str]:
    folder = manifest.root.relative_to(root) if manifest.root.is_relative_to(root) else manifest.root
    prefix = f"{folder.as_posix()}/" if folder.parts else ""
    return [posixpath.join(prefix, name) for name in manifest.images.tolist()]
