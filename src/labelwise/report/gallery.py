"""Which of a run's images its gallery shows."""

from collections.abc import Iterable

import numpy as np
from matplotlib.figure import Figure
from PIL.Image import Image
from scipy.special import expit

from labelwise.data.images import BrokenImageError, open_image
from labelwise.drawing.gallery import gallery_figure
from labelwise.metrics.ranking import Array
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import Predictions

IMAGES_SHOWN = 8

KEY = (
    "Blue is the probability, green the model bias (epistemic uncertainty), and purple the Beta density over "
    "0 to 1. True labels are black, and the others grey."
)
SELECTION = "The validation images stand at evenly spaced ranks of total uncertainty, surest first."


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
