"""Heat maps laid over their pictures."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from labelwise.drawing.style import BLACK, GREY, new_figure, plain, shortened, styled
from labelwise.metrics.ranking import Array

OVERLAY_PIXELS = 512

_DIMMED, _TINT = 0.45, 0.45


def relative_heat(heat: Array) -> Array:
    """0 at the map's median, and 1 at its peak."""
    above: Array = heat - np.median(heat)
    return above / (above.max() or 1)


def overlay(picture: Image.Image, heat: Array) -> Image.Image:
    """Dim up to the map's median, and brighter and yellower from there to its peak."""
    picture = picture.copy()
    picture.thumbnail((OVERLAY_PIXELS, OVERLAY_PIXELS))
    relative = Image.fromarray(relative_heat(heat).astype(np.float32))
    # Squared, since a map is a logit: half its peak is far less than half the evidence.
    strength = np.asarray(relative.resize(picture.size, Image.Resampling.BICUBIC)).clip(0, 1) ** 2
    colour, weight = 255 * mpl.colormaps["autumn"](strength)[..., :3], strength[..., None]
    lit = np.asarray(picture) * (_DIMMED + (1 - _DIMMED) * np.sqrt(weight))
    return Image.fromarray((lit + _TINT * weight * (colour - lit)).round().astype(np.uint8))


@styled()
def heat_figure(
    pictures: Sequence[Image.Image], labels: Sequence[str], probability: Array, maps: Array, is_true: Array
) -> Figure:
    """Each picture, then the maps of its likeliest labels. Two pictures share a line."""
    shown = min(2, len(labels))
    figure, axes = new_figure(-(-len(pictures) // 2), 2 * (shown + 1), row_height=1.2)
    for each in axes.flat:
        each.set_axis_off()
    for row, (picture, (first, *rest)) in enumerate(zip(pictures, axes.reshape(-1, shown + 1), strict=False)):
        first.imshow(picture)
        for panel, label in zip(rest, np.argsort(-probability[row]), strict=False):
            panel.imshow(overlay(picture, maps[row, label]))
            title = f"{plain(shortened(labels[label], 16))} {probability[row, label]:.2f}"
            panel.set_title(title, fontsize=6.5, pad=2, color=BLACK if is_true[row, label] else GREY)
    return figure
