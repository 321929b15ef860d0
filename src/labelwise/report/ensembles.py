"""Deep ensembles: the mean probability of the runs that differ by their seed alone."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from labelwise.metrics.calibration import expected_calibration_error
from labelwise.metrics.ood import fpr95
from labelwise.metrics.probability import negative_log_likelihood
from labelwise.metrics.ranking import Array, average_precision, average_precisions
from labelwise.report.runs import IMAGE_IDS, Group
from labelwise.report.section import Cell, Number, Row, Section, Table
from labelwise.report.settings import named

_FIGURES = {"map": "mAP", "image_ap": "Per-image AP", "nll": "Log loss", "ece": "ECE"}
_NOTES = (
    "Members that share a frozen backbone differ in their heads alone, and gain less than fine-tuned ones.",
    "An error is a cell on the wrong side of 0.5. Disagreement is the variance of p over the members.",
)


def section(groups: Sequence[Group]) -> Section:
    rows = [{"Model": title, **row} for group, title, _ in named(groups) if (row := _row(group))]
    columns = dict.fromkeys(column for row in rows for column in row)
    caption = "Each model's seeds as one ensemble, beside the mean of its members, on the validation images."
    table = Table("ensembles", caption, [columns | row for row in rows], _NOTES)
    return Section("Deep ensembles", tables=[table] if rows else [])


def _row(group: Group) -> Row:
    """Empty unless two or more seeds were measured on the same images and labels."""
    members = [run.val() for run in group.finished]
    if len(members) < 2 or len({(each.images.tobytes(), each.labels) for each in members}) > 1:
        return {}
    targets, probabilities = (
        members[0].targets,
        expit(np.stack([each.logits for each in members], dtype=float)),
    )
    mean = probabilities.mean(0)
    logits = logit(mean.clip(1e-300, 1 - 1e-15))
    figures = average_precisions(logits, targets) | {
        "nll": negative_log_likelihood(logits, targets),
        "ece": expected_calibration_error(mean, targets),
    }
    row: dict[str, Cell] = {"Members": len(members)}
    for key, title in _FIGURES.items():
        row[f"{title}: One"] = group.mean("val", key, digits=4)
        row[f"{title}: Ensemble"] = Number(figures[key], 4)
    errors = np.where(targets >= 0, (mean > 0.5) != (targets == 1), -1)
    for title, doubt in {"p(1 − p)": mean * (1 - mean), "Disagreement": probabilities.var(0)}.items():
        row[f"AUPR of errors: {title}"] = Number(average_precision(doubt, errors))
    return row | _ood_cells(group)


def _ood_cells(group: Group) -> dict[str, Cell]:
    def mean_energy(ood_set: str | None) -> Array | None:
        scores = [run.ood_scores(ood_set) for run in group.finished]
        same_images = len({each[IMAGE_IDS].tobytes() for each in scores}) == 1
        return np.stack([each["jointenergy"] for each in scores]).mean(0) if same_images else None

    cells: dict[str, Cell] = {}
    for name in group.finished[0].metric("ood") or {}:
        if all(run.metric("ood", name, "jointenergy") for run in group.finished):
            inside, outside = mean_energy(None), mean_energy(name)
            if inside is not None and outside is not None:
                title = f"JointEnergy's FPR95 on {name}"
                cells[f"{title}: One"] = group.mean("ood", name, "jointenergy", "fpr95", digits=1, scale=100)
                cells[f"{title}: Ensemble"] = Number(100 * fpr95(inside, outside), 1)
    return cells
