"""Which of a run's images its gallery shows."""

from contextlib import suppress

import numpy as np
from matplotlib.figure import Figure
from PIL.Image import Image
from scipy.special import expit

from labelwise.data.images import BrokenImageError, Decoding, open_image
from labelwise.data.manifest import PRESENT
from labelwise.drawing.gallery import gallery_figure
from labelwise.drawing.heat import heat_figure
from labelwise.drawing.panels import PICTURE_PIXELS
from labelwise.inference.predictor import Predictor
from labelwise.metrics.ranking import Array
from labelwise.model.assessment import Assessment
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.runs.replaced_images import replaced_rows

IMAGES_SHOWN = 8

KEY = (
    "Blue is the probability, green the model bias (epistemic uncertainty), and purple the Beta density over "
    "0 to 1. True labels are black, and the others grey."
)
HEAT_KEY = (
    "The same images, with where the model finds their likeliest labels: bright and yellow is more evidence. "
    "Each map is scaled to its own peak, so read it with its probability. True labels are black."
)
SELECTION = "The validation images stand at evenly spaced ranks of total uncertainty, surest first."


def pictures(predictions: Assessment, count: int, decoding: Decoding) -> dict[int, Image]:
    """By row, the images at evenly spaced ranks of total uncertainty: a rule, so that none is hand-picked.

    The surest comes first. Those that were moved or replaced since are left out.
    """
    tail = np.exp(-np.abs(predictions.logits))
    order = np.argsort((tail / (1 + tail) ** 2).sum(1), kind="stable")
    count = min(count, len(order))
    rows = order[((np.arange(count) + 0.5) / count * len(order)).astype(int)].tolist()
    replaced, found = replaced_rows(predictions, rows), {}
    for row in (row for row in rows if row not in replaced):
        with suppress(BrokenImageError):
            found[row] = open_image(predictions.manifest.path(row), PICTURE_PIXELS, decoding)
    return found


def trained_evidence(predictions: Assessment) -> tuple[Array | None, Array | None]:
    """a and b as the head gives them, whatever the run's estimator."""
    a, b = predictions.network.a, predictions.network.b
    return (None, None) if a is None or b is None else (a.numpy(), b.numpy())


def images_gone(run: RunFolder, predictions: Assessment) -> str:
    folder = predictions.manifest.root.name
    return f"{run.path} has no pictures here: its images are no longer in the folder {folder}."


def split_gallery(
    predictions: Assessment, a: Array | None, b: Array | None, decoding: Decoding
) -> Figure | None:
    """A gallery of a stored split with the given Betas, or None if its images are gone."""
    found = pictures(predictions, IMAGES_SHOWN, decoding)
    if not found:
        return None
    rows = list(found)
    a, b = (None if values is None else values[rows] for values in (a, b))
    targets = predictions.targets[rows] if predictions.is_labelled else None
    return gallery_figure(
        [*found.values()], predictions.labels, expit(predictions.logits[rows]), a, b, targets
    )


def heat_gallery(run: RunFolder) -> Figure | None:
    """The gallery's images with the heat maps of their likeliest labels, or None if they are gone."""
    val = run.predictions("val", features=False)
    if not (found := pictures(val, IMAGES_SHOWN, run.decoding())):
        return None
    rows = list(found)
    maps = Predictor(*load_model(run.path)).heatmaps([val.manifest.path(row) for row in rows])
    is_true = val.targets[rows] == PRESENT
    return heat_figure([*found.values()], val.labels, expit(val.logits[rows]), maps, is_true)


def run_gallery(run: RunFolder) -> Figure | None:
    """Validation images with the Betas of the run's estimator, or None if the images are gone."""
    val = run.predictions("val", features=False)
    a, b = trained_evidence(val) if val.a is None else (val.a, val.b)
    return split_gallery(val, a, b, run.decoding())
