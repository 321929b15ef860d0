"""Which cells of a pool may be asked about: those that a run has no answer for, under any name."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.copies import contents, originals
from labelwise.data.label_files.answers import read_answers
from labelwise.data.label_files.splits import Tables
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import Predictions

Mask = NDArray[np.bool_]


def open_cells(run: RunFolder, pool: Manifest) -> Mask:
    """(N, K). Of several copies in the pool, only the first has open cells."""
    stored = stored_splits(run, features=False)
    labels = stored["train"].labels
    parts = [(pool, contents(pool), np.zeros((len(pool), len(labels)), bool))]
    for name, split in stored.items():
        digests = contents(split.manifest) if split.digests is None else split.digests.astype(str).tolist()
        parts.append((split.manifest, digests, settled_cells(name, split)))
    try:
        parts += [(images, contents(images), cells) for images, cells in _in_tables_now(run, labels)]
    except LabelwiseError as error:
        console.warn(f"{error} Going by the labels that the run stored.")

    manifests, contents_of, cells = zip(*parts, strict=True)
    paths = [str(Path(path).resolve()) for manifest in manifests for path in manifest.paths()]
    picture_of = joined(paths, [digest for each in contents_of for digest in each], originals(paths))
    settled = np.zeros((picture_of.max() + 1, len(labels)), bool)
    rows, columns = np.nonzero(np.concatenate(cells))
    settled[picture_of[rows], columns] = True
    pictures, first = np.unique(picture_of[: len(pool)], return_index=True)
    is_open = np.zeros((len(pool), len(labels)), bool)
    is_open[first] = ~settled[pictures]
    return is_open


def stored_splits(run: RunFolder, *, features: bool) -> dict[str, Predictions]:
    names = ("train", "val", "test") if run.in_distribution_split == "test" else ("train", "val")
    return {name: run.predictions(name, features=features) for name in names}


def settled_cells(name: str, split: Predictions) -> Mask:
    """The known cells of the training images, and all of an image that the run is measured on."""
    return np.asarray((split.targets != UNKNOWN) | (name != "train"))


def _in_tables_now(run: RunFolder, labels: tuple[str, ...]) -> Iterator[tuple[Manifest, Mask]]:
    """The tables may have grown since training. Whoever could not tell is not asked again."""
    if not (data := run.settings().data).is_table:
        return
    arguments = dict(data.arguments)
    answers = arguments.pop("answers", None)
    # Rows that are still blank have no answer yet.
    arguments |= {"blank_images": arguments.get("blank") or "unknown"}
    tables = Tables.read(**arguments)
    for table in tables.all() + (read_answers(answers, tables.first, uncertain="absent") if answers else []):
        yield table.manifest, table.targets_for(labels) != UNKNOWN
