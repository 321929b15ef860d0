"""The gallery of the paper's Figures 1 and 12: each image with its probabilities, model biases and Betas."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from PIL.Image import Image

from labelwise.drawing.panels import BARS, DENSITIES, WORDS, Panels
from labelwise.drawing.style import BLUE, GREEN, styled
from labelwise.errors import LabelwiseError
from labelwise.uncertainty.beta import Beta


@styled()
def gallery_figure(
    images: Sequence[Image],
    labels: Sequence[str],
    probability: ArrayLike,
    a: ArrayLike | None,
    b: ArrayLike | None,
    targets: ArrayLike | None = None,
    decision: NDArray[np.str_] | None = None,
) -> Figure:
    """Each image beside its likeliest labels. The arrays are N×K; with no `a` and `b`, only blue bars.

    With a `decision`, the labels that are yes lead and are black, and those that are ask come next.
    """
    if not len(images):
        raise LabelwiseError("A gallery needs at least one image.")
    bias_width = BARS + 0.1  # A model bias has more digits.
    width = BARS if a is None or b is None else BARS + bias_width + DENSITIES
    interest = np.asarray(probability)
    if decision is not None:
        targets = decision == "yes"
        interest = interest + 2 * targets + (decision == "ask")
    room = width if decision is None else width + WORDS
    panels = Panels(images, labels, interest, targets, width=room, across=min(len(images), 2))
    if decision is not None:
        panels.words(width + 0.1, "Decision", decision)
    panels.bars(0, "Probability", panels.shown(probability), BLUE, scale=1)
    if a is not None and b is not None:
        a, b = panels.shown(a), panels.shown(b)
        panels.bars(BARS, "Model bias", Beta(a, b).epistemic.numpy(), GREEN, width=bias_width)
        panels.densities(BARS + bias_width, a, b)
    return panels.figure
