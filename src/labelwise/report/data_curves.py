"""Figure 9: precision, risk and uncertainty against the amount of training data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from labelwise.drawing.style import GREY, SERIES, new_figure, plain
from labelwise.report import paper, protocol
from labelwise.report.runs import DIVERGED, UNCERTAINTIES, Group
from labelwise.report.section import Cell, Number, Plot, Section, Table
from labelwise.report.settings import Settings, differences, file_names, partition, titles, without

_FRACTION, _CONTROL = "data.fraction", "recipe.equal_steps"

# The first three are the paper's panels.
_MEASURES = {
    "image_ap": ("Per-image AP", 3),
    "epistemic": ("Model bias (epistemic)", 5),
    "nll": ("Risk (validation NLL)", 4),
    "total": ("Total uncertainty", 5),
    "epistemic_share": ("Epistemic share", 3),
    "map": ("mAP", 3),
}


@dataclass(frozen=True)
class Curve:
    """Groups that differ in `data.fraction` alone, from the least data to the most."""

    settings: Settings
    points: Sequence[Group]

    @property
    def is_control(self) -> bool:
        return bool(self.settings.get(_CONTROL))


def fraction(group: Group) -> float:
    return float(group.settings.get(_FRACTION, 1))


def find_curves(groups: Sequence[Group]) -> list[Curve]:
    curves = []
    for family in partition(groups, lambda group: without(group.settings, _FRACTION, _CONTROL)):
        for control in (False, True):
            # The run on all the data ends both curves.
            points = [g for g in family if bool(g.settings.get(_CONTROL)) == control or fraction(g) == 1]
            if len(points) > 1:
                points.sort(key=fraction)
                curves.append(Curve(without(points[0].settings, _FRACTION), points))
    return curves


def section(groups: Sequence[Group]) -> Section | None:
    def shared(curve: Curve) -> Settings:
        return without(curve.settings, _CONTROL, "loss.*")

    figures = partition(find_curves(groups), shared)
    if not figures:
        return None
    contexts = [shared(curves[0]) for curves in figures]
    tables, plots = [], []
    for curves, name, title in zip(figures, file_names("figure9", contexts), titles(contexts), strict=True):
        runs = [run for curve in curves for group in curve.points for run in group.runs]
        departures = protocol.FIGURE_9.sentence(run for run in runs if not run.settings.get(_CONTROL))
        caption = f"Figure 9. More training data: {title}. Mean ± standard deviation over seeds, where there "
        plots.append(Plot(name, f"{caption}are several. {departures}".strip(), _figure(curves)))
        tables.append(_table(name, f"The values of Figure 9: {title}.", curves))
    paragraph = (
        "Uncertainties are means over the validation images and labels, from the trained a and b. Model "
        "bias is total uncertainty times the epistemic share, 1 / (a + b + 1), so only the share shows "
        "whether the Betas narrow at a given probability. More data also means more steps; the control, "
        "recipe.equal_steps=true, holds the steps equal."
    )
    return Section("More data (Figure 9)", [paragraph], tables, plots)


def _measure(group: Group, key: str) -> Number:
    digits = _MEASURES[key][1]
    if key not in UNCERTAINTIES:
        return Number.over_seeds((run.metric("val", key) for run in group.finished), digits)
    return Number.over_seeds(
        (run.per_image[key].mean() for run in group.finished if key in run.per_image), digits
    )


def _losses(curves: Sequence[Curve]) -> list[str]:
    variants = differences([without(curve.settings, _CONTROL) for curve in curves])
    names = [paper.loss_title(curve.points[0].loss) for curve in curves]
    return [", ".join(filter(None, parts)) for parts in zip(names, variants, strict=True)]


def _steps(curve: Curve) -> str:
    return "equal steps" if curve.is_control else "equal epochs"


def _table(name: str, caption: str, curves: Sequence[Curve]) -> Table:
    rows: list[list[Cell]] = []
    rules = []
    for curve, loss in zip(curves, _losses(curves), strict=True):
        rules.append(len(rows))
        for group in curve.points:
            measures = [_measure(group, key) if group.finished else DIVERGED for key in _MEASURES]
            mark = protocol.FIGURE_9.mark(group.runs)
            rows.append([loss, _steps(curve), Number(fraction(group), 2), group.seeds, *measures, mark])
    headings = [heading for heading, _ in _MEASURES.values()]
    return Table(
        name, caption, ["Loss", "Training", "Fraction", "Seeds", *headings, "Protocol"], rows, rules=rules[1:]
    )


def _figure(curves: Sequence[Curve]) -> Figure:
    figure, grid = new_figure(2, 3, row_height=2.0, sharex=True)
    losses = _losses(curves)
    fractions = sorted({fraction(group) for curve in curves for group in curve.points})
    for axes, letter, (key, (heading, _)) in zip(grid.flat, "abcdef", _MEASURES.items(), strict=True):
        handles = []
        for i, curve in enumerate(curves):
            numbers = [_measure(group, key) for group in curve.points]
            means, deviations = np.array([(n.value, n.deviation) for n in numbers], float).T
            handles.append(
                axes.errorbar(
                    [fraction(group) for group in curve.points],
                    means,
                    deviations,
                    fmt="s--" if curve.is_control else "o-",
                    color=SERIES[i % len(SERIES)],
                    capsize=2,
                    elinewidth=0.8,
                )
            )
        if not np.isfinite(axes.dataLim.intervaly).all():
            axes.set_yticks([])
            axes.text(0.5, 0.5, "No trained a and b", ha="center", color=GREY, transform=axes.transAxes)
        axes.set_title(f"({letter}) {heading}", loc="left")
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.grid(alpha=0.25, linewidth=0.5)
        if np.diff(fractions).min() > 0.12 * np.ptp(fractions):
            axes.set_xticks(fractions)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in grid[-1]:
        axes.set_xlabel("Training data")
    names = [plain(f"{loss}, {_steps(curve)}") for loss, curve in zip(losses, curves, strict=True)]
    figure.legend(handles, names, loc="outside upper center", ncols=min(len(names), 3))
    return figure
