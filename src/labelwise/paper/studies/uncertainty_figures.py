"""The figures of the benchmark for uncertainty."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from labelwise.drawing.style import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, RED, TEAL, new_figure
from labelwise.metrics.calibration import BINS
from labelwise.metrics.ranking import Array
from labelwise.paper.studies.findings import Studied, shown
from labelwise.report.section import Plot

_COLOURS = {
    "trained": RED,
    "laplace": BLUE,
    "sandwich": ORANGE,
    "ensemble": PURPLE,
    "blend": GREEN,
    "delta": TEAL,
}

# A bin with fewer cells than this, in each seed, shows mostly chance.
_LEAST_CELLS = 5


def plots(model: Studied) -> list[Plot]:
    reliability = (
        f"Reliability diagrams by label frequency: {model.title}. The seeds are pooled, and bins with under "
        f"{_LEAST_CELLS} cells a seed are left out."
    )
    return [
        Plot(f"{model.stem}-estimators", model.caption("The estimators"), _estimators(model)),
        Plot(f"{model.stem}-reliability", reliability, _reliability(model)),
    ]


def _estimators(model: Studied) -> Figure:
    figure, grid = new_figure(1, 3, row_height=2.5)
    refits, shares, risk = grid[0]
    by_fraction = model.under("epistemic_share")
    fractions = [float(fraction) for fraction in by_fraction]
    for name, found in model.under("refits", "estimators").items():
        colour = _COLOURS.get(name, GREY)
        size, rho = found.mean("all", "size"), found.mean("all", "rank_correlation")
        if size.value and rho.is_defined:
            refits.errorbar(size.value, rho.value, rho.deviation, size.deviation, "o", color=colour, ms=5)
        points = [share.mean(name) for share in by_fraction.values()]
        means, deviations = np.array([(point.value, point.deviation) for point in points], float).T
        shares.errorbar(fractions, means, deviations, fmt="o-", color=colour)
        curve = np.array(model.each("errors", "estimators", name, "risk"), float).mean(0)
        style = "--" if name == "control" else "-"
        risk.plot(model.each("errors", "coverage")[0], curve, style, color=colour, label=shown(name), lw=1)

    refits.axvline(1, color=BLACK, linestyle=":", linewidth=0.8)
    refits.set(xscale="log", xlabel="Size ÷ refits'", ylabel="ρ at equal p")
    shares.set(yscale="log", xlabel="Training data", ylabel="Epistemic share", xticks=fractions)
    risk.set(xlabel="Cells kept, most certain first", ylabel="Error rate")
    for axes in (shares, risk):
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    refits.set_title("(a) Against refits", loc="left")
    shares.set_title("(b) More data", loc="left")
    risk.set_title("(c) Risk–coverage", loc="left")
    figure.legend(*risk.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def _reliability(model: Studied) -> Figure:
    groups = model.under("labels")
    figure, grid = new_figure(1, len(groups), width=1.75 * len(groups), sharex=True, sharey=True)
    for axes, group in zip(grid[0], groups, strict=True):
        axes.plot([0, 1], [0, 1], ":", color=BLACK, linewidth=0.8)
        for kind, name, colour in (("probability", "As trained", GREY), ("calibrated", "Calibrated", BLUE)):
            axes.plot(*_pooled(model, group, kind), "o-", color=colour, label=name, ms=2.5, lw=1)
        axes.set_title(f"{group.capitalize()} labels", loc="left")
        axes.set(xlabel="Probability", xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    grid[0, 0].set_ylabel("Share present")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _pooled(model: Studied, group: str, kind: str) -> tuple[Array, Array]:
    """One reliability curve from the seeds' own, which share their bins."""
    curves = model.each("calibration", "groups", group, kind, "curve")
    probability, frequency, count = (
        np.concatenate([curve[key] for curve in curves]) for key in ("probability", "frequency", "count")
    )
    bins = np.minimum(probability * BINS, BINS - 1).astype(int)
    cells = np.bincount(bins, count)
    kept = cells >= _LEAST_CELLS * len(curves)
    x, y = (np.bincount(bins, count * values)[kept] / cells[kept] for values in (probability, frequency))
    return x, y
