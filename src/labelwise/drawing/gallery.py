"""The gallery of the paper's Figures 1 and 12: each image with its probabilities, model biases and Betas."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL.Image import Image

from labelwise.drawing.label_bars import Canvas, names_width, round_up, shown_labels
from labelwise.drawing.style import BLUE, GREEN, PURPLE, styled
from labelwise.errors import LabelwiseError
from labelwise.metrics.ranking import Array
from labelwise.uncertainty.beta import Beta

# Inches.
_PICTURE, _BARS, _DENSITY = 1.15, 0.8, 0.55
_HEADING, _GAP, _GUTTER = 0.4, 0.16, 0.3


def model_bias(a: Array, b: Array) -> Array:
    return Beta(a, b).epistemic.numpy()


@styled()
def gallery_figure(
    images: Sequence[Image],
    labels: Sequence[str],
    probability: ArrayLike,
    a: ArrayLike | None,
    b: ArrayLike | None,
    targets: ArrayLike | None = None,
) -> Figure:
    """Each image beside its likeliest labels. The arrays are N×K; with no `a` and `b`, only blue bars."""
    if not len(images):
        raise LabelwiseError("A gallery needs at least one image.")
    likely = np.asarray(probability)
    truth = [None] * len(images) if targets is None else list(np.asarray(targets))
    shown = np.array([shown_labels(*cells) for cells in zip(likely, truth, strict=True)])
    beta = None
    if a is not None and b is not None:
        beta = [np.take_along_axis(np.asarray(values, np.float64), shown, 1) for values in (a, b)]
        bias = model_bias(*beta)
        scale = round_up(bias.max())

    names = names_width(labels[k] for k in np.unique(shown))
    width = _PICTURE + names + _BARS + (_BARS + 0.1 + _DENSITY if beta else 0) + _GUTTER
    columns = min(len(images), 2)
    canvas = Canvas(columns * width, _HEADING + math.ceil(len(images) / columns) * (Canvas.PANEL + _GAP))
    for i, (image, cells, true) in enumerate(zip(images, shown, truth, strict=True)):
        left, top = i % columns * width + _GUTTER / 2, _HEADING + i // columns * (Canvas.PANEL + _GAP)
        blue = left + _PICTURE + names
        green, purple = blue + _BARS, blue + 2 * _BARS + 0.1
        canvas.rule(left, top - _GAP / 2, width - _GUTTER)
        canvas.picture(left, top, _PICTURE, image)
        canvas.names(blue - 0.05, top, [labels[k] for k in cells], None if true is None else true[cells])
        canvas.bars(blue, top, _BARS, likely[i, cells], 1, BLUE)
        headings = [(blue, "Probability\n0 to 1", BLUE)]
        if beta:
            canvas.bars(green, top, _BARS + 0.1, bias[i], scale, GREEN)
            canvas.densities(purple, top, _DENSITY, beta[0][i], beta[1][i])
            headings += [(green, f"Model bias\n0 to {scale:g}", GREEN), (purple, "Beta\ndensity", PURPLE)]
        for x, heading, colour in headings if i < columns else ():
            canvas.text(x, (_HEADING - _GAP / 2) / 2, heading, color=colour)
    return canvas.figure
