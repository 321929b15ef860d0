"""Histograms and ROC curves of the OOD scores."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from labelwise.drawing.style import BLACK, BLUE, GREY, SERIES, new_figure, plain
from labelwise.errors import LabelwiseError
from labelwise.metrics.ranking import Array
from labelwise.paper.ood_results import Benchmark
from labelwise.report import titles
from labelwise.report.runs import Run
from labelwise.report.section import Plot
from labelwise.report.settings import partition

# For each row's title, its scores in distribution and on each OOD set.
Scores = dict[str, tuple[Array, dict[str, Array]]]

_FAINT = ("maxlogit", "msp", "odin", "mahalanobis", "lof", "isolation_forest")


def plots(suffix: str, title: str, benchmark: Benchmark) -> list[Plot]:
    read = cache(Run.ood_scores)
    scores: Scores = {}
    faint = []
    # Each score once: on the paper's model where that is there.
    for row, *_ in partition((r for r in benchmark.rows if r.group.finished), lambda r: {"score": r.score}):
        run, score, name = row.group.finished[0], row.score, f"{titles.score_title(row.score)} ({row.model})"
        faint += [name] if score in _FAINT else []
        if sets := [each for each in benchmark.sets if run.metric("ood", each, score, "auroc") is not None]:
            if any(score not in read(run, each) for each in (None, *sets)):
                raise LabelwiseError(
                    f"{run.folder.path} does not hold its {score} scores. Evaluate it again."
                )
            scores[name] = read(run, None)[score], {each: read(run, each)[score] for each in sets}
    if not scores:
        return []
    histograms = f"OOD scores of each model's first seed: {title}. The end bins also hold the tails."
    curves = f"ROC curves of each model's first seed: {title}. FPR95 is where a curve meets the dotted line."
    return [
        Plot(f"ood_histograms{suffix}", histograms, _histograms(scores, benchmark.sets)),
        Plot(f"ood_roc{suffix}", curves, _roc_curves(scores, benchmark.sets, faint)),
    ]


def _grid(panels: int, columns: int, row_height: float) -> tuple[Figure, Array]:
    figure, grid = new_figure(math.ceil(panels / columns), columns, row_height=row_height)
    for spare in grid.flat[panels:]:
        spare.remove()
    return figure, grid.ravel()[:panels]


def _histograms(scores: Scores, sets: Sequence[str]) -> Figure:
    figure, panels = _grid(len(scores), min(len(scores), 4), 1.45 if len(scores) > 4 else 2.0)
    colours = {name: SERIES[1 + i % (len(SERIES) - 1)] for i, name in enumerate(sets)}
    handles = {}
    for axes, (title, (inside, outside)) in zip(panels, scores.items(), strict=True):
        pooled = np.concatenate([inside, *outside.values()]).astype(np.float64)
        ends = np.quantile(pooled[np.isfinite(pooled)], [0.01, 0.99])
        edges = np.histogram_bin_edges(pooled, 30, tuple(ends))
        for name, values in [(None, inside), *outside.items()]:
            shares = np.histogram(values.astype(np.float64).clip(edges[0], edges[-1]), edges)[0] / len(values)
            style = {"color": BLUE, "fill": True, "alpha": 0.35} if name is None else {"color": colours[name]}
            handles[name] = axes.stairs(shares, edges, **style)
        axes.set_title(plain(title, 28), fontsize=7.5)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=4)
    names = ["In distribution" if name is None else plain(name, 30) for name in handles]
    figure.legend(list(handles.values()), names, loc="outside upper center", ncols=min(len(names), 5))
    return figure


def _roc_curves(scores: Scores, sets: Sequence[str], faint: Sequence[str]) -> Figure:
    figure, panels = _grid(len(sets), min(len(sets), 3), 2.6 if len(sets) < 3 else 1.9)
    figure.set_figwidth(min(figure.get_figwidth(), 1.9 + 2.55 * len(sets)))
    bold = [title for title in scores if title not in faint]
    handles = {}
    for axes, name in zip(panels, sets, strict=True):
        for title, (inside, outside) in scores.items():
            if name not in outside:
                continue
            is_inside = np.arange(len(inside) + len(outside[name])) < len(inside)
            false, true, _ = roc_curve(is_inside, np.nan_to_num(np.concatenate([inside, outside[name]])))
            family, style = (faint, {"linestyle": "--", "linewidth": 0.7}) if title in faint else (bold, {})
            colour = SERIES[family.index(title) % len(SERIES)]
            (handles[title],) = axes.plot(false, true, color=colour, **style)
        axes.axhline(0.95, color=BLACK, linewidth=0.6, linestyle=":")
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.4, zorder=0)
        axes.set(xlim=(-0.01, 1), ylim=(0, 1.01), title=plain(name, 24))
        axes.set(xlabel="False positive rate", ylabel="True positive rate")
    figure.legend(list(handles.values()), [plain(title, 30) for title in handles], loc="outside right center")
    return figure
