"""`labelwise score`: the field's figures for any model's scores, against a label table or an export."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labelwise import console
from labelwise.data.exports.export import Export
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.table.addresses import as_listed
from labelwise.data.table.scores import ScoreTable, read_scores
from labelwise.metrics.precision_recall import ALL_FIGURES, precision_recall
from labelwise.metrics.ranking import ranking_metrics

_ROUNDING = 1e-6  # A probability that was averaged may end just outside [0, 1].


def score(labels_path: Path, scores_path: Path, **options: Any) -> dict[str, Any]:
    """The figures over what both tables have, and under `left_out` what only one has."""
    table = read_label_file(labels_path, find_images=False, **options)
    table.require_labels()
    scored = read_scores(scores_path, table.manifest.labels)
    if isinstance(table, Export):
        scored = replace(scored, images=as_listed(scored.images, table.manifest.images.tolist()))
    for file in (table, scored.sheet):
        console.note(f"{file.path}: {' '.join(file.remarks.notes)}")
        for warning in file.remarks.warnings:
            console.warn(f"{file.path}: {warning}")
    cells, truth, left_out = scored.lined_up_with(table)
    scores, threshold = scored.scores[cells], None
    metrics = ranking_metrics(scores, truth.targets, truth.labels) | dict.fromkeys(ALL_FIGURES, math.nan)
    if scored.is_yes is not None:
        console.note(f"{scores_path}: In CP to OF1, a label is predicted where its decision is yes.")
        metrics |= precision_recall(
            np.where(scored.is_yes[cells], scores, -np.inf), truth.targets, scores.min()
        )
    elif (threshold := _even_odds(scored)) is not None:
        metrics |= precision_recall(scores, truth.targets, threshold)
    return metrics | {"threshold": threshold, "by_decision": scored.is_yes is not None, "left_out": left_out}


def _even_odds(scored: ScoreTable) -> float | None:
    """The score that stands for probability 0.5, if the scores are probabilities or logits."""
    low, high = scored.scores.min(), scored.scores.max()
    span = f"{scored.sheet.path}: The scores run from {low:.4g} to {high:.4g}"
    if low < -_ROUNDING:
        console.note(f"{span}, so they are read as logits: probability 0.5 is a score of 0.")
        return 0.0
    if high > 1 + _ROUNDING:
        console.warn(
            f"{span}, like neither probabilities nor logits, so CP to OF1 are not given. "
            "Scale them to probabilities, or subtract your threshold from them."
        )
        return None
    return 0.5
