"""`labelwise check`: how a table is read, and everything that is wrong with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table import problems
from labelwise.data.table.problems import Problem
from labelwise.data.table.remarks import Remarks
from labelwise.data.table.splits import Tables, lacks_negatives
from labelwise.errors import LabelwiseError

FORMAT = 1


@dataclass(frozen=True)
class Checked:
    """The fields of `check --json`. Counts are over all the splits."""

    format: int
    images: int
    labels: list[str]
    positives: dict[str, int]
    negatives: dict[str, int]
    unknown: int
    splits: dict[str, int]
    reading: dict[str, list[str]]
    problems: list[Problem]

    @property
    def has_bad_images(self) -> bool:
        return any(problem.kind in ("missing_images", "broken_images") for problem in self.problems)


def check(path: Path, *, images: bool = True, **options: Any) -> Checked:
    tables = Tables.read(path, find_images=images, **options)
    first, remarks, found = tables.first, Remarks(), []
    manifests = tables.given_splits(remarks)
    try:
        first.require_labels()
        manifests |= tables.held_out(remarks)
    except LabelwiseError as error:
        found.append(Problem("cannot_train", str(error)))
    if message := lacks_negatives(first, manifests["train"]):
        found.append(Problem("cannot_train", message))

    found += problems.bad_images(manifests) if images else problems.unread_formats(manifests)
    found += [Problem("reading", warning) for warning in (*tables.warnings(), *remarks.warnings)]
    found += [Problem("leak", warning) for warning in tables.leaks(manifests)]
    for table in tables.all():
        found += problems.repeated_rows(table)
    if images:
        found += problems.identical_files(manifests)
    found += problems.rare_labels(manifests)
    found += problems.similar_names([label for table in tables.all() for label in table.manifest.labels])

    labels = first.manifest.labels
    targets = np.concatenate([manifest.targets for manifest in manifests.values()])
    reading = {str(table.sheet.path): table.remarks.notes for table in tables.all()}
    reading[str(first.sheet.path)] = [*first.remarks.notes, *remarks.notes]
    return Checked(
        format=FORMAT,
        images=len(targets),
        labels=list(labels),
        positives=dict(zip(labels, (targets == PRESENT).sum(axis=0).tolist(), strict=True)),
        negatives=dict(zip(labels, (targets == ABSENT).sum(axis=0).tolist(), strict=True)),
        unknown=int(np.count_nonzero(targets == UNKNOWN)),
        splits={name: len(manifest) for name, manifest in manifests.items()},
        reading=reading,
        problems=found,
    )
