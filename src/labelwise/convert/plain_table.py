"""Any labels as one table that is read back without guessing: a row an image, and a column a label."""

import csv
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from labelwise.data.keywords import paths_by_label
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest
from labelwise.data.table.files import MAX_CELLS
from labelwise.data.table.own import heading_of
from labelwise.data.table.own_columns import CHOSEN, DECIDED, PATHS, listing, origin_cells
from labelwise.data.table.spreadsheet import as_text
from labelwise.errors import LabelwiseError

_MARKS = np.array(["0", "1", "?"])  # −1 indexes the last
_OTHER_COLUMNS = 6


def write_plain_table(path: Path, manifest: Manifest, splits: Sequence[str] | None = None) -> None:
    """The images are named from the table's own folder. The caller makes the write atomic."""
    about = {"image": _names_from(path.parent, manifest)}
    if splits is not None:
        about["split"] = list(splits)
    if any(manifest.group_names()):
        about["group"] = manifest.group_names()
    if (len(manifest) + 1) * (len(manifest.labels) + _OTHER_COLUMNS) > MAX_CELLS:
        rows = _as_lists(manifest)
    else:
        rows = _as_columns(manifest)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow([*about, *next(rows)])
        for cells, *start in zip(rows, *about.values(), strict=True):
            table.writerow([*map(as_text, start), *cells])


def own_cells(manifest: Manifest) -> dict[str, list[str]]:
    """The cells of each column about the labels' paths and origins that the manifest has a use for."""
    labels, columns = manifest.labels, {}
    if paths := paths_by_label(labels, manifest.keyword_paths):
        path_of = np.array([paths.get(label, "") for label in labels], object)
        columns[PATHS] = [listing(filter(None, path_of[row == PRESENT]), ",") for row in manifest.targets]
    if manifest.origins is not None:
        cells = zip(*(origin_cells(labels, row) for row in manifest.origins), strict=True)
        columns |= {
            heading: list(each) for heading, each in zip((CHOSEN, DECIDED), cells, strict=True) if any(each)
        }
    return columns


def _as_columns(manifest: Manifest) -> Iterator[list[str]]:
    """The headings, and then each image's cells. `decided_by_model` is always there, and marks it as ours."""
    own = own_cells(manifest)
    own.setdefault(DECIDED, [""] * len(manifest))
    yield [*(as_text(heading_of(label)) for label in manifest.labels), *own]
    for targets, *cells in zip(manifest.targets, *own.values(), strict=True):
        yield [*_MARKS[targets].tolist(), *map(as_text, cells)]


def _as_lists(manifest: Manifest) -> Iterator[list[str]]:
    """For more cells than a table may have. A list cannot say unknown, or who decided."""
    if manifest.origins is not None or manifest.targets.min() == UNKNOWN:
        raise LabelwiseError(
            f"{len(manifest):,} images × {len(manifest.labels):,} labels are past a table's limit of "
            f"{MAX_CELLS:,} cells. Convert a part of the images, or choose labels with data.labels=[a,b]."
        )
    paths = paths_by_label(manifest.labels, manifest.keyword_paths)
    names = np.array([paths.get(label, label) for label in manifest.labels], object)
    yield ["labels", PATHS]
    for targets in manifest.targets:
        yield [json.dumps(names[targets == PRESENT].tolist(), ensure_ascii=False), ""]


def _names_from(folder: Path, manifest: Manifest) -> list[str]:
    """A name that is absolute stays so."""
    root, folder = manifest.root.resolve(), folder.resolve()
    start = Path(os.path.relpath(root, folder) if root.drive == folder.drive else root).as_posix()
    return [name if start == "." else Path(start, name).as_posix() for name in manifest.images.tolist()]
