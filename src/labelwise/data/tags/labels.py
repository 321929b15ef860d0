"""A batch of tags as labels: yes is present, no is absent and ask is unknown, all on a model's word."""

import re
from dataclasses import replace
from os.path import join, lexists, realpath
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise.data.exports.documents import head_of
from labelwise.data.exports.export import Annotation, Export, export_of
from labelwise.data.exports.source import Source
from labelwise.data.keywords import likeness
from labelwise.data.manifest import ASKED, BY_MODEL
from labelwise.data.table.files import read_grid
from labelwise.data.table.matching import match_labels
from labelwise.data.table.messages import Remarks
from labelwise.data.table.own_columns import TAG_HEADINGS
from labelwise.data.table.vocabulary import require_size
from labelwise.data.tags.stretch import ASK, NO, YES
from labelwise.errors import LabelwiseError

# ruff: noqa: PTH118 - pathlib takes seconds over a large batch

_OWN_TASK = re.compile(r'\[\n\{"data": \{"image": "[^"]*", "note": .*"model_version": "labelwise"')
_TRIED = 200
_BIT = np.array([1, 2, 4], np.int8)  # Of each decision that a cell was given


def holds_tags(path: Path) -> bool:
    """Also after a spreadsheet has saved them."""
    if path.is_dir():
        return any(file.is_file() and holds_tags(file) for file in sorted(path.glob("part-[0-9]*"))[:1])
    head = head_of(path)
    if head.startswith("PAR1"):
        from labelwise.data.tags.files import parquet_headings

        head = ",".join(parquet_headings(path))
    elif head.startswith("PK") and path.suffix.lower() == ".xlsx":
        head = "\n".join(map(",".join, read_grid(path, None, Remarks(), 20).rows[:20]))
    lines = (set(re.split(r'\s*[,;|\t:"{]+\s*', line.strip().lower())) for line in head.splitlines()[:20])
    return bool(_OWN_TASK.match(head)) or any(_are_tag_headings(cells, head) for cells in lines)


def _are_tag_headings(cells: set[str], head: str) -> bool:
    """With columns deleted, those that have asks are refused as tags. `with_tags_marked` sees to the rest."""
    is_decided = "decision" in cells and "value" not in cells and bool(re.search(r"\bask\b", head))
    return cells.issuperset(TAG_HEADINGS) or (is_decided and cells >= {"image", "label"})


def read_as_labels(source: Source) -> Export:
    ask = source.options.uncertain or "unknown"
    source.remarks.note(f"Read as a model's tags: yes is present, no is absent, and ask is {ask}.")
    images, labels, said, origins, paths = _gathered(source)
    said[said == _BIT[ASK]] = _BIT[{"present": YES, "absent": NO, "unknown": ASK}[ask]]
    if (is_torn := ~np.isin(said, [0, *_BIT])).any():
        source.remarks.warn(f"Two rows disagree in {is_torn.sum():,} cells, so those are unknown.")
    names, is_open = np.array(labels, object), ~np.isin(said, _BIT[[YES, NO]])
    annotations = [
        Annotation(f"image {image}", image, list(names[row == _BIT[YES]]), list(names[unknown]))
        for image, row, unknown in zip(images, said, is_open, strict=True)
    ]
    rooted = replace(source, options=replace(source.options, root=_root(source, images)))
    export = export_of(rooted, annotations, labels, is_exhaustive=False)
    matches, kept = (
        match_labels(export.manifest.labels, labels),
        np.full_like(export.manifest.targets, BY_MODEL),
    )
    kept[:, list(matches)] = origins[:, list(matches.values())]
    manifest = replace(export.manifest, origins=kept, keyword_paths=tuple(sorted(paths)))
    return replace(export, manifest=manifest, settled=source.options)


def _gathered(source: Source) -> tuple[list[str], list[str], NDArray[np.int8], NDArray[np.int8], set[str]]:
    """The images, the labels, each cell's decisions and origin, and the keywords' paths."""
    from labelwise.data.tags.files import read_tags

    images, labels, stretches, paths = dict[str, int](), dict[str, int](), [], set[str]()
    for tags in read_tags(source.path):
        rows = np.array([images.setdefault(name, len(images)) for name in tags.images], np.int32)
        columns = np.array([labels.setdefault(name, len(labels)) for name in tags.labels], np.int32)
        require_size(source.path, len(labels), len(images))
        stretches.append(((rows[tags.image_of], columns[tags.label_of]), _BIT[tags.decision], tags.answered))
        paths.update(tags.keyword_paths)
    said, origins = (np.full((len(images), len(labels)), fill, np.int8) for fill in (0, BY_MODEL))
    for cells, bits, answered in stretches:
        np.bitwise_or.at(said, cells, bits)
        if answered is not None:
            origins[cells] = np.where(answered, ASKED, BY_MODEL)
    usual: dict[str, int] = {}
    for name, column in sorted(labels.items(), key=lambda label: -np.count_nonzero(said[:, label[1]])):
        # Two spellings are one label, unless an image has both, as `a` and `A` among letters.
        first, own = usual.setdefault(likeness(name), column), said[:, column] > 0
        if first != column and not said[own, first].any():
            said[own, first], origins[own, first] = said[own, column], origins[own, labels.pop(name)]
    kept = list(labels.values())
    return list(images), list(labels), said[:, kept], origins[:, kept], paths


def _root(source: Source, images: list[str]) -> Path:
    """The names are as they were typed, so they start from wherever the command ran."""
    if source.options.root:
        return source.options.root
    folders, tried = (source.path.absolute().parent, Path.cwd()), images[:: 1 + len(images) // _TRIED]
    found = [[realpath(path) for name in tried if lexists(path := join(each, name))] for each in folders]
    if all(found) and found[0] != found[1] and source.find_images:
        raise LabelwiseError(
            f"{source.path}: its images could be those beneath {folders[0]} or beneath {folders[1]}. "
            "Name the folder in which they were tagged with data.root=FOLDER."
        )
    return folders[len(found[1]) > len(found[0])]
