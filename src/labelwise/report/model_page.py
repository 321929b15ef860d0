"""One model by itself: a summary, each label's results, and a gallery with its own estimator's Betas."""

from collections.abc import Iterator, Sequence
from math import inf
from statistics import fmean

from labelwise.errors import LabelwiseError
from labelwise.report.classification import PRECISIONS
from labelwise.report.gallery import KEY, SELECTION, images_gone, run_gallery
from labelwise.report.runs import Group, grouped
from labelwise.report.section import Cell, Number, Plot, Section, Table

# With more models than this, sections for each would bury the comparison.
MODELS_IN_DETAIL = 3

# The keys under a split in metrics.json, the name, and the decimals.
_SUMMARY = (
    *(((key,), name, 3) for key, name in PRECISIONS.items()),
    (("f1",), "Micro F1 at 0.5", 3),
    (("calibrated", "f1"), "Micro F1 at the fitted thresholds", 3),
    (("calibrated", "macro_f1"), "Macro F1 at the fitted thresholds", 3),
    (("nll",), "Negative log-likelihood", 4),
    (("calibrated", "nll"), "Negative log-likelihood, calibrated", 4),
    (("calibrated", "ece"), "Expected calibration error, calibrated", 4),
    (("total",), "Total uncertainty", 5),
    (("aleatoric",), "Aleatoric uncertainty (model variance)", 5),
    (("epistemic",), "Epistemic uncertainty (model bias)", 5),
    (("epistemic_share",), "Epistemic share", 3),
)
_PER_LABEL = {
    "ap": ("AP", 3),
    "auroc": ("AUROC", 3),
    "brier": ("Brier", 4),
    "noise_bound": ("Noise, at most", 4),
}
_FREQUENCIES = {"1 to 9": (1, 10), "10 to 99": (10, 100), "100 or more": (100, inf)}


def by_estimator(groups: Sequence[Group]) -> list[Group]:
    """The finished models, apart by estimator: the figures here depend on it, unlike the paper's."""
    runs = [run for group in groups for run in (*group.runs, *group.copies) if run.finished]
    return grouped(runs, lambda run: run.settings | {"estimator": run.config.get("estimator")})


def section(group: Group, title: str, suffix: str, *, with_gallery: bool) -> Section:
    run = group.finished[0]
    estimator = run.config.get("estimator")
    sizes = ", ".join(f"{count:,} {split}" for split, count in (run.record.get("sizes") or {}).items())
    seeds = ", ".join(str(run.seed) for run in group.finished)
    paragraphs = [
        f"Images: {sizes}. Seed{'s' * (len(group.finished) > 1)}: {seeds}. Uncertainties come from "
        f"estimator={estimator}. Calibration and thresholds are cross-fitted on the validation images.",
        *(run.record.get("notes") or ()),
    ]
    plots = []
    try:
        figure = run_gallery(run.folder) if with_gallery else None
        if figure is not None:
            source = (
                "the trained a and b" if estimator == "trained" else f"a and b from estimator={estimator}"
            )
            key = (
                f"With {source}. {KEY}"
                if run.metric("val", "epistemic") is not None
                else "This model has no Beta."
            )
            plots.append(Plot(f"model_gallery{suffix}", f"Seed {run.seed}. {key} {SELECTION}", figure))
        elif with_gallery:
            paragraphs.append(images_gone(run.folder, run.val()))
    except LabelwiseError as error:
        paragraphs.append(f"No gallery: {error}")
    return Section(f"Model: {title}", paragraphs, [_summary(group, suffix)], plots)


def label_section(group: Group, title: str, suffix: str) -> Section:
    tables = [_by_frequency(group, suffix), _per_label(group, suffix)]
    return Section(f"Labels: {title}", tables=[table for table in tables if table.rows])


def _summary(group: Group, suffix: str) -> Table:
    run = group.finished[0]
    splits = {split: name for split, name in (("val", "Validation"), ("test", "Test")) if run.metric(split)}
    rows = [
        [name, *(group.mean(split, *keys, digits=digits) for split in splits)]
        for keys, name, digits in _SUMMARY
        if run.metric("val", *keys) is not None
    ]
    return Table(f"summary{suffix}", "The last epoch's model.", ["Measure", *splits.values()], rows)


def _positives(group: Group) -> dict[str, int]:
    entries = group.finished[0].metric("val", "per_label") or {}
    return {label: entry["positives"] for label, entry in entries.items()}


def _per_label(group: Group, suffix: str) -> Table:
    rows = [
        [
            label,
            count,
            *(group.mean("val", "per_label", label, k, digits=d) for k, (_, d) in _PER_LABEL.items()),
        ]
        for label, count in sorted(_positives(group).items(), key=lambda entry: -entry[1])
    ]
    return Table(
        f"labels{suffix}",
        "Each label on the validation images, commonest first.",
        ["Label", "Positives", *(name for name, _ in _PER_LABEL.values())],
        rows,
        ["The bound on the label's noise is the cross-fitted Brier score of the calibrated probability."],
    )


def _by_frequency(group: Group, suffix: str) -> Table:
    def means(labels: list[str], key: str) -> Iterator[float | None]:
        for run in group.finished:
            values = [run.metric("val", "per_label", label, key) for label in labels]
            defined = [value for value in values if value is not None]
            yield fmean(defined) if defined else None

    rows: list[list[Cell]] = []
    for band, (low, high) in _FREQUENCIES.items():
        if labels := [label for label, count in _positives(group).items() if low <= count < high]:
            figures = [
                Number.over_seeds(means(labels, key), digits) for key, (_, digits) in _PER_LABEL.items()
            ]
            rows.append([band, len(labels), *figures])
    return Table(
        f"label_frequency{suffix}",
        "Means over the labels, by their number of validation positives.",
        ["Positives", "Labels", *(name for name, _ in _PER_LABEL.values())],
        rows if len(rows) > 1 else [],
    )
