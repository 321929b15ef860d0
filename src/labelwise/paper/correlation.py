"""One label an image: which classes a Dirichlet model trades against each other (Duan et al.)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from labelwise.drawing.style import BLACK, PALE, new_figure, plain, shortened
from labelwise.metrics.ranking import Array
from labelwise.model.assessment import Assessment
from labelwise.report.runs import Group
from labelwise.report.section import Plot, Section
from labelwise.report.settings import named
from labelwise.uncertainty.dirichlet import Dirichlet

_CLASSES_SHOWN = 24
_CLASSES_WITH_VALUES = 10

_INTRODUCTION = (
    "The covariance of an image's one-hot label is Diag(p) − ppᵀ. Scaled to a unit diagonal, it is near "
    "−1 for two classes that the model confuses with each other, and near 0 for two that it keeps apart."
)


def section(groups: Sequence[Group]) -> Section:
    shown = [g for g in groups if g.finished and g.settings.get("loss.link", g.loss) == "dirichlet"]
    return Section("Class correlation", _INTRODUCTION, plots=[_plot(*model) for model in named(shown)])


def _plot(group: Group, title: str, suffix: str) -> Plot:
    run = group.finished[0]
    val = run.val()
    caption = f"Class correlation from the trained α, seed {run.seed}: {title}."
    if len(val.labels) > _CLASSES_SHOWN:
        caption += f" Of {len(val.labels):,} classes, the {_CLASSES_SHOWN} with the strongest correlations."
    return Plot(f"class_correlation{suffix}", caption, _figure(val))


def pooled_correlation(dirichlet: Dirichlet) -> Array:
    """The mean covariance of the images, scaled to a unit diagonal, without a matrix for each image."""
    p = dirichlet.probability.double().numpy()
    deviation = np.sqrt(dirichlet.classwise().double().numpy().mean(0)).clip(min=1e-150)
    correlation = -(p.T @ p) / len(p) / np.outer(deviation, deviation)
    np.fill_diagonal(correlation, 1)
    return np.asarray(correlation)


def _figure(val: Assessment) -> Figure:
    dirichlet = Dirichlet(val.network.a)
    doubtful = dirichlet.alpha[dirichlet.uncertainty("total").argmax()]
    panels = {
        "(a) Over the validation images": pooled_correlation(dirichlet),
        "(b) The most uncertain image": Dirichlet(doubtful).correlation.numpy(),
    }
    strongest = [np.sort(np.argsort(matrix.min(1))[:_CLASSES_SHOWN]) for matrix in panels.values()]
    floor = min(-0.01, *(float(matrix.min()) for matrix in panels.values()))
    figure, grid = new_figure(1, 2, row_height=3.3)
    for axes, classes, (title, matrix) in zip(grid.flat, strongest, panels.items(), strict=True):
        cells = np.ma.masked_array(matrix[np.ix_(classes, classes)], np.eye(len(classes), dtype=bool))
        image = axes.imshow(cells, cmap="Purples_r", vmin=floor, vmax=0, interpolation="nearest")
        names = [plain(shortened(val.labels[k], 24)) for k in classes]
        size = 7 if len(classes) <= 16 else 5.5
        axes.set_xticks(range(len(names)), names, rotation=55, ha="right", rotation_mode="anchor", size=size)
        axes.set_yticks(range(len(names)), names, size=size)
        axes.set(title=title, facecolor="#d5d8dd")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        if len(classes) <= _CLASSES_WITH_VALUES:
            for (row, column), value in np.ndenumerate(cells.filled(1)):
                text = "1" if row == column else f"{value:z.2f}".replace("-", "−").replace("0.", ".")
                colour = PALE if value < 0.62 * floor else BLACK
                axes.text(column, row, text, ha="center", va="center", fontsize=5.5, color=colour)
    figure.colorbar(image, ax=grid, shrink=0.6, label="Correlation")
    return figure
