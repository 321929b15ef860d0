"""The benchmark for uncertainty: each estimator against refits, generated data and the model's errors."""

from collections.abc import Sequence

from labelwise.paper.studies import uncertainty_figures
from labelwise.paper.studies.findings import CONTROL, Studied, find_studied, shown
from labelwise.report.runs import Group
from labelwise.report.section import Cell, Number, Row, Section, Table

_INTRODUCTION = (
    "Every estimator keeps the model's probability p and chooses only a + b, so all have the same AP. "
    f"The control takes {CONTROL}, which needs no Beta, for the epistemic uncertainty. The constants of "
    "blend and delta were chosen on a sample of COCO and on generated data."
)
_KINDS = {"probability": "As trained", "calibrated": "Calibrated"}
_SCORES = {"ece": "ECE", "brier": "Brier"}
_RHO, _SIZE = "ρ at equal p", "Size ÷ refits'"
_AGAINST_REFITS = {
    "rank_correlation": _RHO,
    "size": f"{_SIZE}: All cells",
    "size_middle": f"{_SIZE}: 0.1 < p < 0.9",
    "size_tail": f"{_SIZE}: p < 0.1",
    "size_median": f"{_SIZE}: Median",
}
_RESPONSES = {
    ("flipped", "aleatoric"): "10 % of labels flipped: Aleatoric",
    ("flipped", "epistemic"): "10 % of labels flipped: Epistemic",
    ("region_removed", "inside"): "A region removed: epistemic: There",
    ("region_removed", "outside"): "A region removed: epistemic: Elsewhere",
}


def section(groups: Sequence[Group]) -> Section:
    models = find_studied(groups, "uncertainty")
    builders = (_refits, _by_frequency, _by_fraction, _coverage, _responses, _noise, _errors, _calibration)
    tables = [build(model) for build in (*builders, _priors, _label_calibration) for model in models]
    tables = [table for table in tables if table.rows]
    plots = [plot for model in models for plot in uncertainty_figures.plots(model)]
    return Section("Does the uncertainty mean anything?", _INTRODUCTION, tables=tables, plots=plots)


def _groups_note(model: Studied) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in model.each("labels")[0].items() if name != "all")
    return f"A label is rare on under 1 % of the training images, and common from 5 %. Labels: {counts}."


def _refits(model: Studied) -> Table:
    rows: list[Row] = [
        {"Estimator": shown(name)}
        | {column: found.mean("all", key) for key, column in _AGAINST_REFITS.items()}
        for name, found in model.under("refits", "estimators").items()
    ]
    count, halves = model.each("refits", "count")[0], model.mean("refits", "split_half")
    notes = [
        f"The reference is the variance of p over {count} heads, each trained on a bootstrap resample. "
        f"It is noisy itself: its two halves correlate at {halves}.",
        "ρ is Spearman's, averaged over ten bins of the cells with 0.1 < p < 0.9. A size is the ratio of the "
        "means; Median is the median of the cells' own ratios, which cells with a tiny p decide.",
    ]
    return model.table("-refits", "Epistemic uncertainty against refits of the head", rows, *notes)


def _by_frequency(model: Studied) -> Table:
    groups = [group for group in model.under("labels") if group != "all"]
    measures = {"rank_correlation": _RHO, "size": _SIZE}
    rows: list[Row] = [
        {"Estimator": shown(name)}
        | {f"{title}: {group}": found.mean(group, key) for key, title in measures.items() for group in groups}
        for name, found in model.under("refits", "estimators").items()
    ]
    return model.table("-frequency", "Against refits, by label frequency", rows, _groups_note(model))


def _by_fraction(model: Studied) -> Table:
    shares = {f"{float(fraction):.0%}": found for fraction, found in model.under("epistemic_share").items()}
    least, most = (list(shares.values())[end] for end in (0, -1))
    rows: list[Row] = []
    for name in most.under():
        means = {
            f"Mean epistemic share: {part} of the data": found.mean(name, digits=4)
            for part, found in shares.items()
        }
        falls = (1 - after / before for before, after in zip(least.each(name), most.each(name), strict=True))
        rows.append({"Estimator": name, **means, "Fall (%)": Number.over_seeds(falls, 0, 100)})
    subject = "The epistemic share, 1 / (a + b + 1), against the amount of data"
    note = "Under a fixed ridge, refits on less data shrink more, so their spread alone need not be wider."
    return model.table("-fractions", subject, rows, note)


def _coverage(model: Studied) -> Table:
    rows: dict[str, dict[str, Cell]] = {}
    for world, name, found in _in_each_world(model, "estimators"):
        for group in ("common", "rare") if name != "control" else ():
            row = rows.setdefault(name, {"Estimator": name})
            row[f"{world.capitalize()}: {group}"] = found.mean("coverage", group, digits=1, scale=100)
    subject = "How often the 90 % interval holds the true probability of generated data, in %"
    note = (
        "Narrow has 32 features of equal variance, and wide has 512 of falling variance. Common labels "
        "are on 10–40 % of the images and rare ones on 0.5–2 %. The head is trained as the run's is, so the "
        "backbone plays no part."
    )
    return model.table("-coverage", subject, rows.values(), note)


def _in_each_world(model: Studied, key: str) -> list[tuple[str, str, Studied]]:
    worlds = model.under("generated").items()
    return [(world, name, found) for world, findings in worlds for name, found in findings.under(key).items()]


def _responses(model: Studied) -> Table:
    rows: list[Row] = [
        {"Data": world, "Estimator": shown(name)}
        | {column: found.mean(*keys) for keys, column in _RESPONSES.items()}
        for world, name, found in _in_each_world(model, "estimators")
    ]
    subject = "Mean uncertainty after a change to the generated training data, over that before"
    return model.table("-responses", subject, rows)


def _noise(model: Studied) -> Table:
    rows: list[Row] = [
        {
            "Data": world,
            "Labels": group,
            "True noise": found.mean("true", digits=4),
            "Cross-fitted Brier score": found.mean("bound", digits=4),
            "Labels bounded (%)": found.mean("labels_bounded", digits=0, scale=100),
        }
        for world, group, found in _in_each_world(model, "noise")
    ]
    note = "The bound holds in expectation. One label's estimate scatters, and a rare label's most."
    return model.table("-noise", "The noise bound on generated data", rows, note)


def _errors(model: Studied) -> Table:
    rows: list[Row] = [
        {"Estimator": shown(name)}
        | {f"AUPR: {group}": found.mean("aupr", group, digits=3) for group in model.under("labels")}
        | {"AURC": found.mean("aurc", digits=4)}
        for name, found in model.under("errors", "estimators").items()
    ]
    rate = model.mean("errors", "rate", digits=4)
    note = (
        f"An error is a cell on the wrong side of p = 0.5; their share, {rate}, is the AUPR of chance. "
        f"Errors come from noise too, which {CONTROL} includes. AURC is the area under the risk–coverage "
        "curve, and lower is better."
    )
    return model.table("-errors", "Finding the model's errors by epistemic uncertainty", rows, note)


def _scores(model: Studied, *keys: str) -> dict[str, Cell]:
    return {
        f"{title}: {heading}": model.mean("calibration", *keys, kind, score, digits=4)
        for score, title in _SCORES.items()
        for kind, heading in _KINDS.items()
    }


def _calibration(model: Studied) -> Table:
    rows = [{"Labels": group, **_scores(model, "groups", group)} for group in model.under("labels")]
    subject = "Calibration by label frequency, cross-fitted on the validation images"
    return model.table("-calibration", subject, rows, _groups_note(model))


def _priors(model: Studied) -> Table:
    rows: list[Row] = [
        {"Prior × the default": name, "Log loss": model.mean("calibration_prior", name, digits=5)}
        for name in model.under("calibration_prior")
    ]
    note = (
        "A small multiple calibrates each label on its own, and a large one all alike. None is uncalibrated."
    )
    return model.table(
        "-priors", "The calibration's prior, cross-fitted on the validation images", rows, note
    )


def _label_calibration(model: Studied) -> Table:
    rows = [
        {"Label": label, "Positives": entry["positives"], **_scores(model, "per_label", label)}
        for label, entry in model.each("calibration", "per_label")[0].items()
    ]
    return model.table("-label-calibration", "Calibration of each label", rows)
