"""YOLO's label files, one an image: https://docs.ultralytics.com/datasets/detect.

Each line is an object: its class number, then a box, an outline, an oriented box or a box with key points.
"""

import os
from dataclasses import replace
from pathlib import Path

from labelwise.data.exports.blanks import with_blanks_settled
from labelwise.data.exports.export import Annotation, Export, export_of, with_models_blanks
from labelwise.data.exports.source import Source
from labelwise.data.exports.yolo_config import class_names, config_near
from labelwise.data.exports.yolo_layout import Pair, pairs_of
from labelwise.data.table.messages import counted
from labelwise.data.table.text import number, whole_number
from labelwise.data.table.vocabulary import require_size
from labelwise.errors import LabelwiseError

_LARGEST_COORDINATE = 2  # They are shares of the image's sides, and a box may stick out


def read_yolo(source: Source) -> Export:
    source.remarks.note("Read as YOLO's label files.")
    config = config_near(source)
    names = class_names(source, config)
    require_size(source.path, len(names))
    root, pairs = pairs_of(source, config)
    labelled = {pair.split for pair in pairs if pair.label_file}
    if not labelled:
        raise LabelwiseError(
            f"{source.path}: no image has a label file. "
            "That of images/a.jpg is labels/a.txt, or a.txt beside it."
        )
    for split in sorted({pair.split for pair in pairs} - labelled):
        source.remarks.warn(f"No {split or 'training'} image has a label file, so their labels are unknown.")
    annotations: list[Annotation] = []
    used = set(names.values())
    for pair in pairs:
        require_size(source.path, len(used), len(pairs))
        annotations.append(_annotation(source, pair, names, pair.split in labelled))
        used.update(annotations[-1].present or ())
    if count := sum(
        bool(pair.label_file) and not each.present for pair, each in zip(pairs, annotations, strict=True)
    ):
        source.remarks.note(f"{counted(count, 'image')} of background, with an empty label file.")
    blank = [pair.split in labelled and not pair.label_file for pair in pairs]
    annotations = with_models_blanks(annotations)
    annotations = with_blanks_settled(source, annotations, blank, "no label file", is_in_order_of_work=False)
    if not (names or source.options.names_file):
        source.remarks.warn("No file names the classes, so they keep their numbers. Pass data.labels=FILE.")
    rooted = replace(source, options=replace(source.options, root=root))
    return replace(export_of(rooted, annotations, names.values()), settled=source.options)


def _annotation(source: Source, pair: Pair, names: dict[str, str], is_labelled: bool) -> Annotation:
    present, is_models = _classes(source, pair.label_file, names) if pair.label_file else (set(), False)
    place = os.path.basename(pair.label_file or pair.image)  # noqa: PTH119 - Path is slow
    return Annotation(
        place, pair.image, present if is_labelled else None, subset=pair.split, is_models=is_models
    )


def _classes(source: Source, file: str, names: dict[str, str]) -> tuple[set[str], bool]:
    """And whether a box has a score after it, as with Ultralytics' `save_conf`."""
    present, is_models = set(), False
    for row, line in enumerate(source.text(Path(file)).splitlines(), 1):
        if not (cells := line.replace("\x1a", "").split()) or cells[0].startswith("#"):
            continue
        kind = whole_number(cells[0]).lstrip("0") or "0"
        if not (kind.isdecimal() and _is_shape(cells[1:5])):
            raise LabelwiseError(
                f"{file}, line {row}: {line.strip()[:60]!r} is not a class number and coordinates "
                "from 0 to 1, as in '3 0.5 0.5 0.2 0.1'. Correct it, or remove it."
            )
        if names and kind not in names:
            raise LabelwiseError(
                f"{file}, line {row}: class {kind} is not among the {len(names):,} named, from 0. "
                "Correct it, or give all the names with data.labels=FILE."
            )
        present.add(names.get(kind, kind))
        is_models |= len(cells) == 6 and 0 < (number(cells[5]) or 0) < 1
    return present, is_models


def _is_shape(cells: list[str]) -> bool:
    """A class with no coordinates tags the whole image."""
    try:
        sizes = [abs(float(cell.replace(",", "."))) for cell in cells]
    except ValueError:
        return False
    return len(sizes) in (0, 4) and max(sizes, default=0) <= _LARGEST_COORDINATE
