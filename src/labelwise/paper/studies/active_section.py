"""Active learning: mAP against the number of labelled images."""

from collections.abc import Sequence

import numpy as np

from labelwise.drawing.style import BLACK, GREEN, GREY, ORANGE, PAGE_WIDTH, new_figure
from labelwise.paper.studies.findings import CONTROL, Studied, find_studied
from labelwise.report.runs import Group
from labelwise.report.section import Number, Plot, Row, Section, Table

_STRATEGIES = {"epistemic": ("Epistemic", GREEN), "control": (CONTROL, ORANGE), "random": ("Random", GREY)}

_INTRODUCTION = (
    "The training labels are hidden and then revealed in rounds, and the head is trained again after each. "
    "All three curves start from the same random tenth. Epistemic chooses as labelwise select does; "
    f"{CONTROL} does the same with total uncertainty, which needs no Beta. mAP is on the validation images."
)


def section(groups: Sequence[Group]) -> Section:
    models = find_studied(groups, "active")
    tables, plots = [_table(model) for model in models], [_plot(model) for model in models]
    return Section("Active learning", _INTRODUCTION, [_outcome(model) for model in models], tables, plots)


def _curve(model: Studied, strategy: str) -> list[Number]:
    return [Number.over_seeds(seeds) for seeds in zip(*model.each("map", strategy), strict=True)]


def _outcome(model: Studied) -> str:
    def gain(strategy: str) -> Number:
        chosen, random = (np.array(model.each("map", name), float)[:, 1:] for name in (strategy, "random"))
        return Number.over_seeds((chosen - random).mean(1))

    return (
        f"For {model.title}, mAP less that of random choice, averaged over the rounds after the first, is "
        f"{gain('epistemic')} for epistemic uncertainty and {gain('control')} for {CONTROL}."
    )


def _table(model: Studied) -> Table:
    images = [*model.each("images")[0], model.each("all_labelled", "images")[0]]
    whole = model.mean("all_labelled", "map", digits=3)
    curves = {f"mAP: {name}": [*_curve(model, key), whole] for key, (name, _) in _STRATEGIES.items()}
    rows: list[Row] = [
        {"Labelled images": count} | {name: curve[i] for name, curve in curves.items()}
        for i, count in enumerate(images)
    ]
    return model.table("", "Active learning", rows)


def _plot(model: Studied) -> Plot:
    figure, grid = new_figure(width=0.6 * PAGE_WIDTH, row_height=2.8)
    axes, images = grid[0, 0], model.each("images")[0]
    for strategy, (name, colour) in _STRATEGIES.items():
        means, deviations = np.array([(n.value, n.deviation) for n in _curve(model, strategy)], float).T
        axes.plot(images, means, "o-", color=colour, label=name)
        axes.fill_between(images, means - deviations, means + deviations, color=colour, alpha=0.15, lw=0)
    if (whole := model.mean("all_labelled", "map").value) is not None:
        axes.axhline(whole, color=BLACK, linestyle=":", linewidth=0.8, label="All images labelled")
    axes.set(xlabel="Labelled images", ylabel="mAP")
    axes.legend(loc="lower right")
    return Plot(model.stem, model.caption("mAP against the number of labelled images"), figure)
