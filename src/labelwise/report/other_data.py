"""What `labelwise evaluate` measured on other data, and the field's usual figures on every split."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from labelwise.report.names import short_names
from labelwise.report.runs import Group, Run
from labelwise.report.section import Row, Section, Table
from labelwise.report.settings import DATA_PATHS
from labelwise.report.titles import PRECISIONS, score_title

_SPLITS = {"val": "Validation", "test": "Test"}
_OOD = {"fpr95": "FPR95 ↓", "auroc": "AUROC ↑", "aupr": "AUPR ↑"}
_FIELD = {
    f"{heading}: {key.upper()}": key + ending
    for heading, ending in (("All", ""), ("Top 3", "_top3"))
    for key in ("cp", "cr", "cf1", "op", "or", "of1")
}
_SPREAD = "Mean ± standard deviation over seeds."


def evaluated_splits(run: Run) -> list[tuple[str, Run, str]]:
    """Each labelled split that a run was measured on, its own first: a name, the results and their key."""
    found = [(name, run, split) for split, name in _SPLITS.items()]
    names = [_data_name(other) for other in run.evaluations]
    for name, other in zip(names, run.evaluations, strict=True):
        if names.count(name) > 1:  # The same files, since edited or with another estimator
            name += f" ({other.folder.path.name})"
        found += [(name, other, "val"), (f"{name}, test", other, "test")]
    return [(name, results, split) for name, results, split in found if results.metric(split)]


def _data_name(evaluation: Run) -> str:
    paths = (evaluation.config.get(key) for key in ("data.val", *DATA_PATHS))
    path = next(filter(None, paths), None)
    return "/".join(PurePath(path).parts[-2:]) if path else str(evaluation.config["data.name"])


def _measured(groups: Sequence[Group]) -> Iterator[tuple[Row, Group, str]]:
    """For each model and split: the cells that name them, the seeds' results, and the split's key."""
    for group, model in zip(groups, short_names([group.settings for group in groups]), strict=True):
        found: dict[tuple[str, str], dict[int, tuple[str, Run]]] = {}
        for run in (*group.runs, *group.copies):
            for name, results, split in evaluated_splits(run):
                # An evaluation's folder is named by a digest of its data, and so alike for every seed.
                data = "" if results is run else results.folder.path.name
                found.setdefault((data, split), {}).setdefault(run.seed, (name, results))
        for (_, split), by_seed in found.items():
            names, runs = zip(*by_seed.values(), strict=True)
            cells = {"Model": model if len(groups) > 1 else "", "Measured on": names[0], "Seeds": len(runs)}
            yield cells, replace(group, runs=runs), split


def section(groups: Sequence[Group]) -> Section:
    groups = [group for group in groups if any(run.evaluations for run in (*group.runs, *group.copies))]
    rows, ood_rows = [], []
    for names, results, split in _measured(groups):
        first = results.runs[0]
        labels = sum(bool(entry["positives"]) for entry in first.metric(split, "per_label").values())
        rows.append(
            {**names, "Images": first.metric(split, "images"), "Labels": labels}
            | {heading: results.mean(split, key) for key, heading in PRECISIONS.items()}
            | {
                "F1": results.mean(split, "calibrated", "f1"),
                "ECE": results.mean(split, "calibrated", "ece", digits=4),
            }
        )
        if not first.folder.exists and split == first.folder.in_distribution_split:
            ood_rows += [
                {**names, "OOD set": ood_set, "Score": score_title(score)}
                | {
                    heading: results.mean("ood", ood_set, score, key, digits=2, scale=100)
                    for key, heading in _OOD.items()
                }
                for ood_set, scores in (first.metric("ood") or {}).items()
                for score in scores
            ]
    note = (
        "Labels counts those that these images show, which mAP averages. F1 is over all cells at the fitted "
        "thresholds, and ECE is the expected calibration error."
    )
    tables = [
        Table("other_data", f"Each set beside the run's own. {_SPREAD}", rows, [note]),
        Table(
            "other_data_ood",
            f"OOD detection in per cent, with the other data as the familiar images. {_SPREAD}",
            ood_rows,
            sortable=True,
        ),
    ]
    introduction = (
        "What labelwise evaluate measured, without any image that the model trained on. The calibration and "
        "thresholds are still those of the run's own validation images."
    )
    return Section("On other data", introduction, tables=[table for table in tables if table.rows])


def field_section(groups: Sequence[Group]) -> Section:
    rows = [
        {**names, "mAP": results.mean(split, "map", digits=1, scale=100)}
        | {heading: results.mean(split, key, digits=1, scale=100) for heading, key in _FIELD.items()}
        for names, results, split in _measured(groups)
        if any("cf1" in run.metric(split) for run in results.runs)
    ]
    introduction = (
        "As papers on multi-label classification report them: precision, recall and F1 at an uncalibrated "
        "probability of 0.5, averaged over the labels (C) and over all cells (O). Top 3 keeps at most an "
        "image's three likeliest labels."
    )
    table = Table("precision_recall", f"In per cent. {_SPREAD}", rows, sortable=len(rows) > 1)
    return Section("The field's figures", introduction, tables=[table] if rows else [])
