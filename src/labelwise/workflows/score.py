"""`labelwise score`: average precision for any model's scores, against a label table."""

from pathlib import Path
from typing import Any

from labelwise import console
from labelwise.data.table import read_label_table
from labelwise.data.table.scores import read_scores
from labelwise.metrics.ranking import ranking_metrics


def score(labels_path: Path, scores_path: Path, **options: Any) -> dict[str, Any]:
    """The ranking metrics over what both tables have, and under `left_out` what only one has."""
    table = read_label_table(labels_path, find_images=False, **options)
    table.require_labels()
    scored = read_scores(scores_path, table.manifest.labels)
    for sheet in (table.sheet, scored.sheet):
        console.note(f"{sheet.path}: {' '.join(sheet.remarks.notes)}")
        for warning in sheet.remarks.warnings:
            console.warn(f"{sheet.path}: {warning}")
    scores, truth, left_out = scored.lined_up_with(table)
    return ranking_metrics(scores, truth.targets, truth.labels) | {"left_out": left_out}
