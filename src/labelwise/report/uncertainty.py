"""The benchmark for uncertainty: each estimator against refits, generated data and the model's errors."""

from collections.abc import Sequence

from labelwise.report import uncertainty_figures
from labelwise.report.runs import Group
from labelwise.report.section import Cell, Column, Number, Section, Table
from labelwise.report.studies import CONTROL, Studied, find_studied, shown

_INTRODUCTION = (
    "Every estimator keeps the model's probability p and chooses only a + b, so all have the same AP. "
    f"The control takes {CONTROL}, which needs no Beta, for the epistemic uncertainty. The constants of "
    "blend were chosen on a sample of COCO and on generated data."
)
_KINDS = {"probability": "As trained", "calibrated": "Calibrated"}
_SCORES = {"ece": "ECE", "brier": "Brier"}
_SIZES = {
    "size": "All cells",
    "size_middle": "0.1 < p < 0.9",
    "size_tail": "p < 0.1",
    "size_median": "Median",
}


def section(groups: Sequence[Group]) -> Section | None:
    models = find_studied(groups, "uncertainty")
    if not models:
        return None
    builders = (_refits, _by_frequency, _by_fraction, _coverage, _responses, _noise, _errors, _calibration)
    tables = [build(model) for build in (*builders, _label_calibration) for model in models]
    plots = [plot for model in models for plot in uncertainty_figures.plots(model)]
    return Section(
        "Does the uncertainty mean anything?", [_INTRODUCTION], [t for t in tables if t.rows], plots
    )


def _groups_note(model: Studied) -> str:
    counts = ", ".join(
        f"{count} {group}" for group, count in model.each("labels")[0].items() if group != "all"
    )
    return f"A label is rare on under 1 % of the training images, and common from 5 %. Labels: {counts}."


def _refits(model: Studied) -> Table:
    rows: list[list[Cell]] = [
        [
            shown(name),
            *(model.mean("refits", "estimators", name, "all", k) for k in ("rank_correlation", *_SIZES)),
        ]
        for name in model.names("refits", "estimators")
    ]
    count, halves = model.each("refits", "count")[0], model.mean("refits", "split_half")
    notes = [
        f"The reference is the variance of p over {count} heads, each trained on a bootstrap resample. "
        f"It is noisy itself: its two halves correlate at {halves}.",
        "ρ is Spearman's, averaged over ten bins of the cells with 0.1 < p < 0.9. A size is the ratio of the "
        "means; Median is the median of the cells' own ratios, which cells with a tiny p decide.",
    ]
    columns: list[Column] = ["Estimator", "ρ at equal p", *(("Size ÷ refits'", s) for s in _SIZES.values())]
    caption = model.caption("Epistemic uncertainty against refits of the head")
    return Table(f"{model.stem}-refits", caption, columns, rows, notes)


def _by_frequency(model: Studied) -> Table:
    groups = [group for group in model.names("labels") if group != "all"]
    measures = {"rank_correlation": "ρ at equal p", "size": "Size ÷ refits'"}
    rows: list[list[Cell]] = [
        [shown(name), *(model.mean("refits", "estimators", name, g, key) for key in measures for g in groups)]
        for name in model.names("refits", "estimators")
    ]
    columns: list[Column] = [
        "Estimator",
        *((title, group) for title in measures.values() for group in groups),
    ]
    caption = model.caption("Against refits, by label frequency")
    return Table(f"{model.stem}-frequency", caption, columns, rows, [_groups_note(model)])


def _by_fraction(model: Studied) -> Table:
    fractions = model.names("epistemic_share")
    rows: list[list[Cell]] = []
    for name in model.names("epistemic_share", fractions[-1]):
        least, most = (model.each("epistemic_share", fractions[end], name) for end in (0, -1))
        fall = Number.over_seeds(
            (1 - after / before for before, after in zip(least, most, strict=True)), 0, 100
        )
        rows.append([name, *(model.mean("epistemic_share", f, name, digits=4) for f in fractions), fall])
    shares = [("Mean epistemic share", f"{float(fraction):.0%} of the data") for fraction in fractions]
    caption = model.caption("The epistemic share, 1 / (a + b + 1), against the amount of data")
    note = "Under a fixed ridge, refits on less data shrink more, so their spread alone need not be wider."
    return Table(f"{model.stem}-fractions", caption, ["Estimator", *shares, "Fall (%)"], rows, [note])


def _coverage(model: Studied) -> Table:
    cases = [(world, group) for world in model.names("generated") for group in ("common", "rare")]
    rows: list[list[Cell]] = [
        [
            name,
            *(
                model.mean("generated", w, "estimators", name, "coverage", g, digits=1, scale=100)
                for w, g in cases
            ),
        ]
        for name in model.names("generated", "narrow", "estimators")
        if name != "control"
    ]
    columns: list[Column] = ["Estimator", *((world.capitalize(), group) for world, group in cases)]
    note = (
        "Narrow has 32 features of equal variance, and wide has 512 of falling variance. Common labels "
        "are on 10–40 % of the images and rare ones on 0.5–2 %. The head is trained as the run's is, so the "
        "backbone plays no part."
    )
    caption = model.caption("How often the 90 % interval holds the true probability of generated data, in %")
    return Table(f"{model.stem}-coverage", caption, columns, rows, [note])


def _responses(model: Studied) -> Table:
    changes = {
        ("flipped", "aleatoric"): ("10 % of labels flipped", "Aleatoric"),
        ("flipped", "epistemic"): ("10 % of labels flipped", "Epistemic"),
        ("region_removed", "inside"): ("A region removed: epistemic", "There"),
        ("region_removed", "outside"): ("A region removed: epistemic", "Elsewhere"),
    }
    rows: list[list[Cell]] = [
        [world, shown(name), *(model.mean("generated", world, "estimators", name, *keys) for keys in changes)]
        for world in model.names("generated")
        for name in model.names("generated", world, "estimators")
    ]
    caption = model.caption(
        "Mean uncertainty after a change to the generated training data, over that before"
    )
    return Table(f"{model.stem}-responses", caption, ["Data", "Estimator", *changes.values()], rows)


def _noise(model: Studied) -> Table:
    rows: list[list[Cell]] = [
        [
            world,
            group,
            *(model.mean("generated", world, "noise", group, key, digits=4) for key in ("true", "bound")),
            model.mean("generated", world, "noise", group, "labels_bounded", digits=0, scale=100),
        ]
        for world in model.names("generated")
        for group in model.names("generated", world, "noise")
    ]
    columns = ["Data", "Labels", "True noise", "Cross-fitted Brier score", "Labels bounded (%)"]
    note = "The bound holds in expectation. One label's estimate scatters, and a rare label's most."
    return Table(
        f"{model.stem}-noise", model.caption("The noise bound on generated data"), columns, rows, [note]
    )


def _errors(model: Studied) -> Table:
    groups, rate = model.names("labels"), model.mean("errors", "rate", digits=4)
    rows: list[list[Cell]] = [
        [
            shown(name),
            *(model.mean("errors", "estimators", name, "aupr", group, digits=3) for group in groups),
            model.mean("errors", "estimators", name, "aurc", digits=4),
        ]
        for name in model.names("errors", "estimators")
    ]
    note = (
        f"An error is a cell on the wrong side of p = 0.5; their share, {rate}, is the AUPR of chance. "
        f"Errors come from noise too, which {CONTROL} includes. AURC is the area under the risk–coverage "
        "curve, and lower is better."
    )
    columns: list[Column] = ["Estimator", *(("AUPR", group) for group in groups), "AURC"]
    caption = model.caption("Finding the model's errors by epistemic uncertainty")
    return Table(f"{model.stem}-errors", caption, columns, rows, [note])


def _scores(model: Studied, *keys: str) -> list[Cell]:
    return [model.mean("calibration", *keys, kind, score, digits=4) for score in _SCORES for kind in _KINDS]


def _score_columns() -> list[Column]:
    return [(score, kind) for score in _SCORES.values() for kind in _KINDS.values()]


def _calibration(model: Studied) -> Table:
    rows: list[list[Cell]] = [[group, *_scores(model, "groups", group)] for group in model.names("labels")]
    caption = model.caption("Calibration by label frequency, cross-fitted on the validation images")
    return Table(
        f"{model.stem}-calibration", caption, ["Labels", *_score_columns()], rows, [_groups_note(model)]
    )


def _label_calibration(model: Studied) -> Table:
    rows: list[list[Cell]] = [
        [label, entry["positives"], *_scores(model, "per_label", label)]
        for label, entry in model.each("calibration", "per_label")[0].items()
    ]
    columns = ["Label", "Positives", *_score_columns()]
    return Table(f"{model.stem}-label-calibration", model.caption("Calibration of each label"), columns, rows)
