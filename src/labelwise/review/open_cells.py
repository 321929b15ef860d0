"""Which cells of a pool may be asked about: those that a run has no answer for, under any name."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.copies import Pictures, numbered
from labelwise.data.label_files.answers import read_answers
from labelwise.data.label_files.splits import Tables
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.errors import LabelwiseError
from labelwise.model.assessment import Assessment
from labelwise.runs.folder import RunFolder

Mask = NDArray[np.bool_]


def open_cells(run: RunFolder, pool: Manifest) -> Mask:
    """(N, K). Of several copies in the pool, only the first has open cells."""
    stored = _stored_splits(run)
    labels = stored["train"].labels
    parts = [(Pictures.of(pool), np.zeros((len(pool), len(labels)), bool))]
    parts += [(split.pictures, _settled_cells(name, split)) for name, split in stored.items()]
    try:
        parts += [(Pictures.of(images), cells) for images, cells in _in_tables_now(run, labels)]
    except LabelwiseError as error:
        console.warn(f"{error} Going by the labels that the run stored.")

    pictures, cells = zip(*parts, strict=True)
    picture_of = numbered(pictures)
    settled = np.zeros((picture_of.max() + 1, len(labels)), bool)
    rows, columns = np.nonzero(np.concatenate(cells))
    settled[picture_of[rows], columns] = True
    own, first = np.unique(picture_of[: len(pool)], return_index=True)
    is_open = np.zeros((len(pool), len(labels)), bool)
    is_open[first] = ~settled[own]
    return is_open


def _stored_splits(run: RunFolder) -> dict[str, Assessment]:
    names = ("train", "val", "test") if run.in_distribution_split == "test" else ("train", "val")
    return {name: run.predictions(name, features=False) for name in names}


def _settled_cells(name: str, split: Assessment) -> Mask:
    """What people said of the training images, and all of an image that the run is measured on."""
    return np.asarray((split.manifest.by_people().targets != UNKNOWN) | (name != "train"))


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
        yield table.manifest, table.in_labels(labels).by_people().targets != UNKNOWN
