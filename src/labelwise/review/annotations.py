"""The label tables behind a review: the run's own, or those named on the command line."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest
from labelwise.data.table import LabelTable, read_label_table
from labelwise.data.table.options import Options
from labelwise.errors import LabelwiseError, listed
from labelwise.review.corrections import TableEditor
from labelwise.review.evidence import absolute_paths
from labelwise.runs.folder import Config


@dataclass(frozen=True, eq=False)
class Annotations:
    """A table as it is now, and what it says of the run's labels."""

    table: LabelTable
    manifest: Manifest

    @classmethod
    def of(cls, table: LabelTable, labels: tuple[str, ...]) -> "Annotations":
        if {name.casefold() for name in labels}.isdisjoint(name.casefold() for name in table.manifest.labels):
            raise LabelwiseError(f"{table.sheet.path} has none of the run's labels ({listed(labels)}).")
        manifest = replace(table.manifest, labels=labels, targets=table.targets_for(labels).copy())
        # A fix that the table could not hold is never suggested.
        editor = TableEditor(table)
        manifest.targets[:, [not editor.can_write(label) for label in labels]] = UNKNOWN
        # As in training, test rows that name no label at all are unlabelled.
        if table.splits is not None and not (manifest.targets[table.splits == "test"] == PRESENT).any():
            manifest.targets[table.splits == "test"] = UNKNOWN
        return cls(table, manifest)

    def targets_for(self, paths: NDArray[np.str_]) -> NDArray[np.int8]:
        """Unknown for an image that the table does not name."""
        row_of = {path: row for row, path in enumerate(absolute_paths(self.manifest).tolist())}
        rows = np.array([row_of.get(path, -1) for path in paths.tolist()], np.intp)
        return np.where(rows[:, None] >= 0, self.manifest.targets[rows], UNKNOWN).astype(np.int8)


def run_tables(config: Config, labels: tuple[str, ...]) -> dict[str, Annotations]:
    """The tables of a `data=table` run, by the split that they were given for."""
    data = config["data"]
    if data["name"] != "table":
        return {}
    options = {option.name: data.get(option.name) for option in fields(Options)}
    first = read_label_table(data["train"], **options)
    others = {
        split: read_label_table(data[split], like=first) for split in ("val", "test") if data.get(split)
    }
    tables = {"train": first} | {split: table for split, table in others.items() if _has_positives(table)}
    return {split: Annotations.of(table, labels) for split, table in tables.items()}


def given_table(
    path: Path, root: Path, like: LabelTable | None, labels: tuple[str, ...]
) -> Annotations | None:
    """A table from the command line, read as the run's training table was. None if it has no labels."""
    if like is not None:
        like = replace(like, settled=replace(like.settled, root=root))
    try:
        table = read_label_table(path, like=like, root=root)
        if not _has_positives(table):
            return None
        annotations = Annotations.of(table, labels)
    except LabelwiseError as error:
        console.warn(f"{error} Its images are reviewed without their annotations.")
        return None
    console.note(f"{path}: {' '.join(table.remarks.notes)}")
    for warning in table.remarks.warnings:
        console.warn(f"{path}: {warning}")
    known = {name.casefold() for name in labels}
    if others := [name for name in table.manifest.labels if name.casefold() not in known]:
        console.warn(f"{path} has labels that the run lacks, which are kept unreviewed: {listed(others)}.")
    return annotations


def _has_positives(table: LabelTable) -> bool:
    """A table of nothing but zeros is a form to be filled in, not a set of annotations."""
    return bool((table.manifest.targets == PRESENT).any())
