"""Questions: mAP against the cells answered and the images looked at."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from numpy.typing import NDArray

from labelwise.drawing.style import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, new_figure
from labelwise.paper.studies.findings import CONTROL, Studied, find_studied
from labelwise.report.runs import Group
from labelwise.report.section import Number, Plot, Row, Section, Table

_WHOLE = "whole_images"
_STRATEGIES = {
    "share": ("Epistemic share", GREEN),
    "control": (CONTROL, ORANGE),
    "mixture": ("Their product", BLUE),
    "random": ("Random cells", GREY),
    _WHOLE: ("Random whole images", PURPLE),
}
_COSTS = {"cells": "Cells known", "images": "Images looked at"}

_INTRODUCTION = (
    "All but a few random training images lose their labels. Each round then asks the same number of "
    "questions for each label, and fits the run's own head again. The product of the "
    f"epistemic share and {CONTROL} is the epistemic variance. mAP is on the validation images."
)


def section(groups: Sequence[Group]) -> Section:
    models = find_studied(groups, "questions")
    tables, plots = [_table(model) for model in models], [_plot(model) for model in models]
    return Section("Questions", _INTRODUCTION, [], tables, plots)


def _curve(model: Studied, strategy: str, figure: str) -> NDArray[np.float64]:
    """Seeds × rounds."""
    return np.array([[point[figure] for point in curve] for curve in model.each("curves", strategy)], float)


def _table(model: Studied) -> Table:
    rounds, whole = _curve(model, "control", "map").shape[1], _curve(model, _WHOLE, "map")
    rows: list[Row] = []
    for strategy, (name, _) in _STRATEGIES.items():
        cells, images, maps = (_curve(model, strategy, key)[:, :rounds] for key in (*_COSTS, "map"))
        gains = (maps - _curve(model, "control", "map")[:, : maps.shape[1]])[:, 1:]
        rows.append(
            {
                "Asked by": name,
                "At the end: answers": round((cells[:, -1] - cells[:, 0]).mean()),
                "At the end: images looked at": round(images[:, -1].mean()),
                "At the end: mAP": Number.over_seeds(maps[:, -1]),
                "At the end: ÷ all labelled": Number.over_seeds(maps[:, -1] / whole[:, -1]),
                f"mAP less that of {CONTROL}, over the rounds": Number.over_seeds(gains.mean(1)),
            }
        )
    note = (
        f"mAP starts at {Number.over_seeds(whole[:, 0])}, and is {whole[:, -1].mean():.3f} with all labels."
    )
    return model.table("", "What to ask", rows, note)


def _plot(model: Studied) -> Plot:
    figure, grid = new_figure(1, 2, row_height=2.6, sharey=True)
    for axes, (cost, title) in zip(grid.flat, _COSTS.items(), strict=True):
        for strategy, (name, colour) in _STRATEGIES.items():
            x, maps = _curve(model, strategy, cost).mean(0), _curve(model, strategy, "map")
            axes.plot(x, maps.mean(0), "o-", color=colour, label=name, markersize=2.5)
            axes.fill_between(x, maps.min(0), maps.max(0), color=colour, alpha=0.15, lw=0)
        axes.axhline(_curve(model, _WHOLE, "map")[:, -1].mean(), color=BLACK, linestyle=":", linewidth=0.8)
        axes.set(xlabel=title, xscale="log")
        axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    grid[0, 0].set_ylabel("mAP")
    grid[0, 0].legend(loc="lower right")
    caption = f"mAP against both costs: {model.title}. Bands span the seeds; dots, all images labelled."
    return Plot(model.stem, caption, figure)
