"""`labelwise score`: average precision for any model's scores, against a label table or an export."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from labelwise import console
from labelwise.data.exports.addresses import as_listed
from labelwise.data.exports.export import Export
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.table.scores import read_scores
from labelwise.metrics.ranking import ranking_metrics


def score(labels_path: Path, scores_path: Path, **options: Any) -> dict[str, Any]:
    """The ranking metrics over what both tables have, and under `left_out` what only one has."""
    table = read_label_file(labels_path, find_images=False, **options)
    table.require_labels()
    scored = read_scores(scores_path, table.manifest.labels)
    if isinstance(table, Export):
        scored = replace(scored, images=as_listed(scored.images, table.manifest.images.tolist()))
    for file in (table, scored.sheet):
        console.note(f"{file.path}: {' '.join(file.remarks.notes)}")
        for warning in file.remarks.warnings:
            console.warn(f"{file.path}: {warning}")
    scores, truth, left_out = scored.lined_up_with(table)
    return ranking_metrics(scores, truth.targets, truth.labels) | {"left_out": left_out}
