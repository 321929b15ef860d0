"""Figures 6 to 8, which follow from the formulas and need no run."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from labelwise.drawing.style import BLACK, BLUE, PAGE_WIDTH, PURPLE, new_figure
from labelwise.report.section import Plot, Section
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.dirichlet import Dirichlet

_PROBABILITY = 0.8
_SHAPES = {"U shape": 0.5, "J shape": 2.5, "Bell shape": 10, "Narrow bell": 50}  # a + b

# Figure 7's contours, each with the point (a, b) where its label stands.
_PROBABILITY_MARKS = {0.1: (0.4, 3.6), 0.3: (1.5, 3.5), 0.5: (2.8, 2.8), 0.7: (3.5, 1.5), 0.9: (3.6, 0.4)}
_BIAS_MARKS = {0.02: (4, 0.6), 0.03: (3.7, 3.7), 0.05: (2, 2), 0.1: (0.75, 0.75)}


def section() -> Section:
    contrast = (
        "Figure 8. Entropy is fixed by the probability. Model bias is not: along the black line the "
        "probability is 0.5 throughout."
    )
    plots = [
        Plot("figure6", "Figure 6. Four Betas with the same probability, 0.8 (dotted).", _shapes()),
        Plot("figure7", "Figure 7. The probability and the model bias of Beta(a, b).", _heat_maps()),
        Plot("figure8", contrast, _entropy_and_bias()),
    ]
    return Section(
        "The Beta distribution (Figures 6–8)", "These follow from the formulas alone.", plots=plots
    )


def _shapes() -> Figure:
    figure, grid = new_figure(1, len(_SHAPES), row_height=1.9, sharey=True)
    x = np.linspace(0.001, 0.999, 500)
    for axes, (shape, strength) in zip(grid.flat, _SHAPES.items(), strict=True):
        a, b = _PROBABILITY * strength, (1 - _PROBABILITY) * strength
        beta = Beta(a, b)
        density = beta.density(x).numpy()
        axes.plot(x, density, color=PURPLE)
        axes.fill_between(x, density, color=PURPLE, alpha=0.25, linewidth=0)
        axes.axvline(_PROBABILITY, color=BLACK, linewidth=0.7, linestyle=":")
        label = f"a = {a:.3g}, b = {b:.3g}\nmodel bias {beta.epistemic:.3f}"
        axes.text(0.1, 7.6, label, va="top", fontsize=7)
        axes.set(title=shape, xlabel="μ", xlim=(-0.02, 1.02), ylim=(0, 8), xticks=[0, 0.5, 1])
    grid[0, 0].set_ylabel("Density")
    return figure


def _heat_maps() -> Figure:
    figure, grid = new_figure(1, 2, row_height=2.9)
    values = np.linspace(0.025, 4.975, 100)
    beta = Beta(*np.meshgrid(values, values))
    panels = (
        (r"(a) Probability, $a\,/\,(a+b)$", "probability", "Blues", 1, _PROBABILITY_MARKS),
        (r"(b) Model bias, $ab\,/\,((a+b)^2(a+b+1))$", "epistemic", "Greens", 0.25, _BIAS_MARKS),
    )
    for axes, (title, quantity, colours, top, marks) in zip(grid.flat, panels, strict=True):
        heights = getattr(beta, quantity).numpy()
        image = axes.imshow(heights, origin="lower", extent=(0, 5, 0, 5), cmap=colours, vmin=0, vmax=top)
        inks = ["white" if level > 0.75 * top else BLACK for level in marks]
        lines = axes.contour(values, values, heights, list(marks), colors=inks, linewidths=0.4)
        axes.clabel(lines, manual=list(marks.values()), fontsize=6)
        axes.set(title=title, xlabel="$a$", ylabel="$b$")
        figure.colorbar(image, ax=axes, shrink=0.9)
    return figure


def _entropy_and_bias() -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 2.9))
    left = figure.add_axes((0.08, 0.15, 0.36, 0.74))
    p = torch.linspace(1e-4, 1 - 1e-4, 301)
    left.plot(p, Dirichlet(torch.stack([p, 1 - p], -1)).entropy() / np.log(2), color=BLUE)
    left.set(xlabel="Probability", ylabel="Entropy (bits)", xlim=(0, 1), ylim=(0, 1.05))

    right: Any = figure.add_axes((0.5, 0.04, 0.46, 0.94), projection="3d", computed_zorder=False)
    values = np.geomspace(0.1, 5, 30)
    a, b = np.meshgrid(values, values)
    bias = Beta(a, b).epistemic.numpy()
    right.plot_surface(a, b, bias, cmap="Greens", vmin=-0.06, edgecolor="white", linewidth=0.1)
    right.plot(values, values, bias.diagonal(), color=BLACK, linewidth=1)
    right.view_init(elev=22, azim=20)
    right.set(xlabel="$a$", ylabel="$b$", zticks=[0, 0.1, 0.2])
    right.tick_params(pad=0)
    right.grid(False)
    for x, title in ((0.26, "(a) Entropy"), (0.74, "(b) Model bias")):
        figure.text(x, 0.93, title, ha="center", fontsize=8.5)
    return figure
