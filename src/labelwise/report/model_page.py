"""One model by itself: a summary, each label's results, and a gallery with its own estimator's Betas."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from statistics import fmean

from labelwise.errors import LabelwiseError
from labelwise.report.gallery import HEAT_KEY, KEY, SELECTION, heat_gallery, images_gone, run_gallery
from labelwise.report.runs import Group, Run, grouped
from labelwise.report.section import Cell, Number, Plot, Row, Section, Table
from labelwise.report.titles import PRECISIONS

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


def in_detail(groups: Sequence[Group]) -> list[Group]:
    """The finished models, apart by estimator: the figures here depend on it, unlike the paper's."""
    if len(groups) > MODELS_IN_DETAIL:
        return []
    runs = [run for group in groups for run in (*group.runs, *group.copies) if run.finished]
    return grouped(runs, lambda run: run.settings | {"estimator": run.config.get("estimator")})


def section(group: Group, suffix: str, *, with_gallery: bool) -> Section:
    run = group.runs[0]
    estimator = run.config.get("estimator")
    sizes = ", ".join(f"{count:,} {split}" for split, count in (run.record.get("sizes") or {}).items())
    seeds = ", ".join(str(run.seed) for run in group.runs)
    introduction = (
        f"For specialists. Images: {sizes}. Seed{'s' * (len(group.runs) > 1)}: {seeds}. Uncertainties come "
        f"from estimator={estimator}. From here on, calibration and thresholds are cross-fitted on the "
        "validation images."
    )
    notes = list(run.record.get("notes") or ())
    found = Section(
        "In detail", introduction, notes, [_summary(group, suffix), *_label_tables(group, suffix)]
    )
    source = "the trained a and b" if estimator == "trained" else f"a and b from estimator={estimator}"
    key = "This model has no Beta." if run.metric("val", "epistemic") is None else f"With {source}. {KEY}"
    try:
        if with_gallery and (figure := run_gallery(run.folder)):
            found.plots.append(Plot(f"model_gallery{suffix}", f"Seed {run.seed}. {key} {SELECTION}", figure))
            _add_heat_maps(found, run, suffix)
        elif with_gallery:
            found.paragraphs.append(images_gone(run.folder, run.val()))
    except LabelwiseError as error:
        found.paragraphs.append(f"No gallery: {error}")
    return found


def _add_heat_maps(section: Section, run: Run, suffix: str) -> None:
    try:
        if figure := heat_gallery(run.folder):
            section.plots.append(Plot(f"model_heatmaps{suffix}", HEAT_KEY, figure))
    except LabelwiseError as error:
        section.paragraphs.append(f"No heat maps: {error}")


def _summary(group: Group, suffix: str) -> Table:
    run = group.runs[0]
    splits = {split: name for split, name in (("val", "Validation"), ("test", "Test")) if run.metric(split)}
    rows = [
        {"Measure": measure}
        | {name: group.mean(split, *keys, digits=digits) for split, name in splits.items()}
        for keys, measure, digits in _SUMMARY
        if run.metric("val", *keys) is not None
    ]
    return Table(f"summary{suffix}", "The last epoch's model.", rows)


def _label_tables(group: Group, suffix: str) -> list[Table]:
    entries = group.runs[0].metric("val", "per_label") or {}
    positives = Counter({label: entry["positives"] for label, entry in entries.items()})
    bands: list[Row] = []
    for band, (low, high) in _FREQUENCIES.items():
        if labels := [label for label, count in positives.items() if low <= count < high]:
            bands.append({"Positives": band, "Labels": len(labels), **_means(group, labels)})
    rows = [
        {"Label": label, "Positives": n, **_means(group, [label])} for label, n in positives.most_common()
    ]
    tables = []
    if len(bands) > 1:
        caption = "Means over the labels, by their number of validation positives."
        tables.append(Table(f"label_frequency{suffix}", caption, bands))
    if rows:
        caption = "Each label on the validation images, commonest first."
        note = "The bound on the label's noise is the cross-fitted Brier score of the calibrated probability."
        tables.append(Table(f"labels{suffix}", caption, rows, [note], sortable=True))
    return tables


def _means(group: Group, labels: Sequence[str]) -> dict[str, Cell]:
    """Each measure's mean over those of the labels that have it, and then over the seeds."""

    def mean(run: Run, key: str) -> float | None:
        values = [run.metric("val", "per_label", label, key) for label in labels]
        defined = [value for value in values if value is not None]
        return fmean(defined) if defined else None

    return {
        name: Number.over_seeds((mean(run, key) for run in group.runs), digits)
        for key, (name, digits) in _PER_LABEL.items()
    }
