"""Figure 9: precision, risk and uncertainty against the amount of training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from labelwise.drawing.style import GREY, new_figure, plain
from labelwise.paper import protocol
from labelwise.report import titles
from labelwise.report.runs import DIVERGED, UNCERTAINTIES, Group
from labelwise.report.section import Cell, Number, Plot, Section, Table
from labelwise.report.settings import Settings, differences, named, partition, without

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

INTRODUCTION = (
    "Uncertainties are means over the validation images and labels, from the trained a and b. Model "
    "bias is total uncertainty times the epistemic share, 1 / (a + b + 1), so only the share shows "
    "whether the Betas narrow at a given probability. More data also means more steps; the control, "
    "recipe.equal_steps=true, holds the steps equal."
)


@dataclass(frozen=True)
class Curve:
    """Groups that differ in `data.fraction` alone, from the least data to the most."""

    settings: Settings
    points: Sequence[Group]

    @property
    def training(self) -> str:
        return "equal steps" if self.settings.get(_CONTROL) else "equal epochs"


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


def section(groups: Sequence[Group]) -> Section:
    def shared(curve: Curve) -> Settings:
        return without(curve.settings, _CONTROL, "loss.*")

    found = Section("More data (Figure 9)", INTRODUCTION)
    for curves, title, suffix in named(partition(find_curves(groups), shared), lambda part: shared(part[0])):
        runs = [run for curve in curves for group in curve.points for run in group.runs]
        departures = protocol.FIGURE_9.sentence(run for run in runs if not run.settings.get(_CONTROL))
        caption = f"Figure 9. More training data: {title}. Mean ± standard deviation over seeds, where there "
        name = f"figure9{suffix}"
        found.plots.append(Plot(name, f"{caption}are several. {departures}".strip(), _figure(curves)))
        found.tables.append(_table(name, f"The values of those curves: {title}.", curves))
    return found


def _measure(group: Group, key: str) -> Number:
    if key in UNCERTAINTIES:
        values = [run.per_image[key].mean() for run in group.finished if key in run.per_image]
    else:
        values = [run.metric("val", key) for run in group.finished]
    return Number.over_seeds(values, _MEASURES[key][1])


def _with_losses(curves: Sequence[Curve]) -> Iterator[tuple[Curve, str]]:
    variants = differences([without(curve.settings, _CONTROL) for curve in curves])
    for curve, variant in zip(curves, variants, strict=True):
        yield curve, titles.loss_title(curve.points[0].loss, variant)


def _table(name: str, caption: str, curves: Sequence[Curve]) -> Table:
    rows = []
    for curve, loss in _with_losses(curves):
        for group in curve.points:
            row: dict[str, Cell] = {"Loss": loss, "Training": curve.training}
            row |= {"Fraction": Number(fraction(group), 2), "Seeds": group.seeds}
            for key, (heading, _) in _MEASURES.items():
                row[heading] = _measure(group, key) if group.finished else DIVERGED
            rows.append(row | {"Protocol": protocol.FIGURE_9.mark(group.runs)})
    return Table(name, caption, rows, blocks=[(row["Loss"], row["Training"]) for row in rows])


def _figure(curves: Sequence[Curve]) -> Figure:
    figure, grid = new_figure(2, 3, row_height=2.0, sharex=True)
    fractions = sorted({fraction(group) for curve in curves for group in curve.points})
    for axes, letter, (key, (heading, _)) in zip(grid.flat, "abcdef", _MEASURES.items(), strict=True):
        for curve in curves:
            x, numbers = [*map(fraction, curve.points)], [_measure(group, key) for group in curve.points]
            means, deviations = np.array([(n.value, n.deviation) for n in numbers], float).T
            style = "s--" if curve.settings.get(_CONTROL) else "o-"
            axes.errorbar(x, means, deviations, fmt=style, capsize=2, elinewidth=0.8)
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
    names = [plain(f"{loss}, {curve.training}") for curve, loss in _with_losses(curves)]
    figure.legend(grid[0, 0].containers, names, loc="outside upper center", ncols=min(len(names), 3))
    return figure
