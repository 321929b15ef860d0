"""The gallery of the paper's Figures 1 and 12: each image with its probabilities, model biases and Betas."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL.Image import Image
from scipy.special import expit

from labelwise.data.images import BrokenImageError, open_image
from labelwise.data.predictions import Predictions
from labelwise.data.run_folder import RunFolder
from labelwise.errors import LabelwiseError
from labelwise.metrics.ranking import Array
from labelwise.report.label_bars import Canvas, names_width, round_up, shown_labels
from labelwise.report.style import BLUE, GREEN, PURPLE, styled
from labelwise.uncertainty.beta import Beta

IMAGES_SHOWN = 8

KEY = (
    "Blue is the probability, green the model bias (epistemic uncertainty), and purple the Beta density over "
    "0 to 1. True labels are black, and the others grey."
)
SELECTION = "The validation images stand at evenly spaced ranks of total uncertainty, surest first."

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


def spread_rows(predictions: Predictions, count: int) -> list[int]:
    """Rows at evenly spaced ranks of total uncertainty, surest first: a rule, so that none is hand-picked."""
    tail = np.exp(-np.abs(predictions.logits))
    order = np.argsort((tail / (1 + tail) ** 2).sum(1), kind="stable")
    count = min(count, len(order))
    return [int(row) for row in order[((np.arange(count) + 0.5) / count * len(order)).astype(int)]]


def pictures(predictions: Predictions, rows: Iterable[int]) -> dict[int, Image]:
    """The images of those rows that are still where the run found them."""
    found = {}
    for row in rows:
        try:
            found[row] = open_image(predictions.manifest.path(row), at_least=400)
        except BrokenImageError:
            continue
    return found


def images_gone(run: RunFolder, predictions: Predictions) -> str:
    return f"{run.path} has no pictures here: its images are no longer in {predictions.root}."


def split_gallery(predictions: Predictions, a: Array | None, b: Array | None) -> Figure | None:
    """A gallery of a stored split with the given Betas, or None if its images are gone."""
    found = pictures(predictions, spread_rows(predictions, IMAGES_SHOWN))
    if not found:
        return None
    rows = list(found)
    return gallery_figure(
        list(found.values()),
        predictions.labels,
        expit(predictions.logits[rows]),
        None if a is None else a[rows],
        None if b is None else b[rows],
        predictions.targets[rows] if predictions.is_labelled else None,
    )


def run_gallery(run: RunFolder) -> Figure | None:
    """Validation images with the Betas of the run's estimator, or None if the images are gone."""
    val = run.predictions("val", features=False)
    if val.estimated_a is None:
        return split_gallery(val, val.a, val.b)
    return split_gallery(val, val.estimated_a, val.estimated_b)
