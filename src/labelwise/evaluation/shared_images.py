"""What two runs can be compared on: the images that both predicted and neither trained on, row by row."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.leaks import share_a_group
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.matching import Matches, match_labels, match_names, unmatched
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError, listed
from labelwise.evaluation.other_data import without_lookalikes
from labelwise.model.assessment import Assessment, Floats
from labelwise.runs.folder import RunFolder
from labelwise.runs.migrations import lookalikes


@dataclass(frozen=True, eq=False)
class Unseen:
    """One run's predictions for images that it did not train on."""

    labels: tuple[str, ...]
    paths: list[str]
    digests: list[bytes]  # Blank for an image that is gone, if the run stored none
    logits: Floats
    targets: NDArray[np.int8]
    groups: list[tuple[int, int]]  # The split, and the group's number in it

    @classmethod
    def of(cls, run: RunFolder, results: RunFolder, splits: Iterable[str]) -> "Unseen":
        """From these splits of `results`: the run itself, or one of its evaluations."""
        train = run.predictions("train", features=False)
        by_features = lookalikes.needs_features(train)
        stored = {split: results.predictions(split, features=by_features) for split in splits}
        if by_features:
            stored = without_lookalikes(stored, run)
        trained, kept = train.pictures, []
        for each in stored.values():
            each = each.with_columns(digests=np.array(each.pictures.digests, np.bytes_))
            kept.append(_without_groups_of(train, each.take(~each.pictures.copies_of(trained)), run))
        return cls(
            train.labels,
            [os.path.normpath(path) for each in kept for path in each.manifest.paths()],
            [digest for each in kept for digest in each.columns["digests"].tolist()],
            np.concatenate([each.logits for each in kept]),
            np.concatenate([each.targets for each in kept]),
            [(split, unit) for split, each in enumerate(kept) for unit in each.units.tolist()],
        )


@dataclass(frozen=True, eq=False)
class Shared:
    labels: tuple[str, ...]
    targets: NDArray[np.int8]
    a: Floats  # Logits
    b: Floats
    units: NDArray[np.intp]  # Images are of one group if either run says so
    left_out: dict[str, int | list[str]]


def shared(a: Unseen, b: Unseen) -> Shared:
    """A cell that one run's table leaves unknown takes the other's word. A disputed one is unknown."""
    if not (columns := match_labels(a.labels, b.labels)):
        raise LabelwiseError(
            f"The runs share no label: A has {listed(a.labels)}, and B has {listed(b.labels)}. "
            "Labels are matched by name."
        )
    rows = _by_bytes(a, b)
    rows |= _by_names(a, b, rows, columns)
    if not rows:
        raise LabelwiseError(
            f"The runs share no image that neither trained on: A holds out {len(a.paths):,} images, and B "
            f"{len(b.paths):,} others. Measure both on the same new images, with `labelwise evaluate RUN "
            "data=table data.val=TABLE`, and compare the two folders that it names."
        )
    # In an order that neither run decides, so that B against A draws the same resamples.
    rows = dict(sorted(rows.items(), key=lambda pair: _order(a, b, *pair)))
    in_a, in_b = _cells(rows, columns)
    first, second = a.targets[in_a], b.targets[in_b]
    disputed = (np.minimum(first, second) == ABSENT) & (np.maximum(first, second) == PRESENT)
    targets = np.where(disputed, UNKNOWN, np.maximum(first, second))
    if not (targets == PRESENT).any():
        raise LabelwiseError(
            f"None of the {len(rows):,} images that neither run trained on has a shared label that the "
            "tables agree is present, so there is nothing to measure. Evaluate both on one labelled table."
        )
    left_out: dict[str, int | list[str]] = {
        "images_only_in_a": len(a.paths) - len(rows),
        "images_only_in_b": len(b.paths) - len(rows),
        "labels_only_in_a": unmatched(a.labels, columns),
        "labels_only_in_b": unmatched(b.labels, columns.values()),
        "disputed_cells": int(disputed.sum()),
    }
    units = joined([a.groups[row] for row in rows], [b.groups[row] for row in rows.values()])
    labels = tuple(a.labels[k] for k in columns)
    return Shared(labels, targets, a.logits[in_a], b.logits[in_b], units, left_out)


def _without_groups_of(train: Assessment, images: Assessment, run: RunFolder) -> Assessment:
    """An earlier release split without regard to the groups, so none may be left to compare on."""
    is_known = share_a_group(images.manifest, train.manifest)
    if len(images) and is_known.all():
        console.warn(f"{run} trained on the group of each of its held-out images, which flatters it.")
        return images
    return images.take(~is_known)


def _order(a: Unseen, b: Unseen, row: int, other: int) -> tuple[bytes, int]:
    return max(a.digests[row], b.digests[other]), row + other


def _cells(rows: Matches, columns: Matches) -> list[tuple[NDArray[np.intp], ...]]:
    return [np.ix_([*rows], [*columns]), np.ix_([*rows.values()], [*columns.values()])]


def _by_bytes(a: Unseen, b: Unseen) -> Matches:
    """Copies within a split pair off one by one, in the order of their names."""
    waiting: dict[Hashable, list[int]] = defaultdict(list)
    for row in sorted(range(len(b.paths)), key=b.paths.__getitem__, reverse=True):
        waiting[b.digests[row]].append(row)
    waiting.pop(b"", None)
    rows = sorted(range(len(a.paths)), key=a.paths.__getitem__)
    return {row: twins.pop() for row in rows if (twins := waiting.get(a.digests[row]))}


def _by_names(a: Unseen, b: Unseen, paired: Matches, columns: Matches) -> Matches:
    """For images whose bytes are not known. The labels must bear the names out: many sets have a `1.jpg`."""
    if all(a.digests) and all(b.digests):
        return {}
    own, theirs = (
        sorted(set(range(len(run.paths))).difference(taken))
        for run, taken in ((a, paired), (b, paired.values()))
    )
    ending = "in B. Name their new place with `labelwise evaluate RUN data.root=DIR`."
    named = match_names([a.paths[i] for i in own], [b.paths[i] for i in theirs], lambda _: "A", ending)
    rows = {own[i]: theirs[j] for i, j in named.items() if not (a.digests[own[i]] and b.digests[theirs[j]])}
    in_a, in_b = _cells(rows, columns)
    first, second = a.targets[in_a], b.targets[in_b]
    either = (np.maximum(first, second) == PRESENT) & (np.minimum(first, second) != UNKNOWN)
    if not rows or (first != second)[either].sum() > either.sum() / 4:
        return {}
    console.note(f"{len(rows):,} images are no longer where a run saw them, so they are matched by name.")
    return rows
