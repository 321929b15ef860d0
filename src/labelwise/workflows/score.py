"""`labelwise score`: average precision for any model's scores, against a label table."""

from pathlib import Path
from typing import Any

import numpy as np

from labelwise import console
from labelwise.data.manifest import PRESENT
from labelwise.data.table import LabelTable, read_label_table
from labelwise.data.table.matching import AmbiguousNameError, match_labels, match_names
from labelwise.data.table.remarks import counted
from labelwise.data.table.scores import ScoreTable, read_scores
from labelwise.errors import LabelwiseError, listed
from labelwise.metrics.ranking import ranking_metrics


def score(labels_path: Path, scores_path: Path, **options: Any) -> dict[str, Any]:
    """The ranking metrics over what both tables have, and under `left_out` what only one has."""
    table = read_label_table(labels_path, find_images=False, **options)
    table.require_labels()
    scored = read_scores(scores_path, table.manifest.labels)
    for path, remarks in ((labels_path, table.remarks), (scores_path, scored.remarks)):
        if remarks.notes:
            console.note(f"{path}: {' '.join(remarks.notes)}")
        for warning in remarks.warnings:
            console.warn(f"{path}: {warning}")

    images, labels = table.manifest.images.tolist(), list(table.manifest.labels)
    rows = _matched_rows(table, scored, scores_path)
    columns = match_labels(labels, scored.labels)
    _require_some(rows, "images", labels_path, images, scores_path, scored.images)
    _require_some(columns, "labels", labels_path, labels, scores_path, scored.labels)
    # A list of names that never mentions a label says that no image has it, and that counts in per-image AP.
    chosen_by_hand = options.get("labels") or options.get("ignore")
    if table.lists_every_positive and not chosen_by_hand and (unnamed := _unmatched(scored.labels, columns)):
        console.note(f"{labels_path} never names {listed(unnamed)}: absent from every image.")
        labels += unnamed
        columns = match_labels(labels, scored.labels)

    left_out = {
        "images_without_scores": _lone("image", _unscored(images, rows), labels_path),
        "images_without_labels": _lone("image", _unmatched(scored.images, rows), scores_path),
        "labels_without_scores": _lone("label", _unscored(labels, columns), labels_path),
        "scores_without_labels": _lone("label", _unmatched(scored.labels, columns), scores_path),
    }
    kept = tuple(label for label, column in zip(labels, columns, strict=True) if column is not None)
    targets = table.targets_for(kept)[[row is not None for row in rows]]
    if not (targets == PRESENT).any():
        raise LabelwiseError(f"{labels_path} has no label present in the images that {scores_path} scores.")
    scores = scored.scores[np.ix_(_found(rows), _found(columns))]
    return ranking_metrics(scores, targets, kept) | {"left_out": left_out}


def _matched_rows(table: LabelTable, scored: ScoreTable, scores_path: Path) -> list[int | None]:
    images = table.manifest.images.tolist()
    try:
        return match_names(images, scored.images)
    except AmbiguousNameError as error:
        raise LabelwiseError(
            f"{table.sheet.at(table.first_positions[error.names[-1]])}: the image name is ambiguous. "
            f"{listed(images[row] for row in error.names)} could be "
            f"{listed(scored.images[row] for row in error.candidates)} in {scores_path}. "
            "Write enough of each path, in both tables, to tell the images apart."
        ) from None


def _require_some(
    matches: list[int | None], what: str, one: Path, own: list[str], other: Path, theirs: list[str]
) -> None:
    if not _found(matches):
        raise LabelwiseError(
            f"The tables have no {what} in common: {one} has {listed(own, 3)}, "
            f"and {other} has {listed(theirs, 3)}. Name them the same way in both."
        )


def _lone(noun: str, names: list[str], path: Path) -> list[str]:
    if names:
        console.warn(f"Left out {counted(len(names), noun)} that only {path} has: {listed(names)}.")
    return names


def _unscored(names: list[str], matches: list[int | None]) -> list[str]:
    return [name for name, match in zip(names, matches, strict=True) if match is None]


def _found(matches: list[int | None]) -> list[int]:
    return [match for match in matches if match is not None]


def _unmatched(names: list[str], matches: list[int | None]) -> list[str]:
    found = set(matches)
    return [name for position, name in enumerate(names) if position not in found]
