"""The panel that the gallery and the comparison share: a picture, then a row of bars for each label."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from PIL.Image import Image
from scipy.special import betainc

from labelwise.data.manifest import PRESENT
from labelwise.drawing.style import BLACK, GREY, PALE, PURPLE, plain, shortened
from labelwise.metrics.ranking import Array

LABELS_SHOWN = 5
_NAME_LENGTH = 32
_FONT_SIZE = 6.5
_BINS = 80
_PICTURE_PIXELS = 400


def shown_labels(interest: Array, targets: Array | None) -> Array:
    """The labels of most interest, in that order. True labels come in first, but leave one place."""
    order = np.argsort(-interest, kind="stable")
    if targets is None:
        return order[:LABELS_SHOWN]
    true = order[targets[order] == PRESENT][: LABELS_SHOWN - 1]
    others = order[~np.isin(order, true)][: LABELS_SHOWN - len(true)]
    return order[np.isin(order, [*true, *others])]


def round_up(value: float) -> float:
    """The next of 1, 2.5 and 5 times a power of ten: the end of a scale."""
    value = max(value, 1e-6)
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2.5, 5, 10) if step * power >= value * (1 - 1e-6))


def names_width(names: Iterable[str]) -> float:
    """The inches that a column of these names needs."""
    font = FontProperties(size=_FONT_SIZE)
    with warnings.catch_warnings(action="ignore"):  # A missing glyph is reported once, when it is drawn.
        points = [text_to_path.get_text_width_height_descent(_short(name), font, False)[0] for name in names]
    return max(points) / 72 + 0.18


def _short(name: str) -> str:
    return shortened(" ".join(name.split()), _NAME_LENGTH)


class Canvas:
    """A figure that is drawn on in inches from its top left corner. Far quicker than an axes a bar."""

    ROW = 0.19
    PANEL = LABELS_SHOWN * ROW

    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure(figsize=(width, height))
        self.axes: Axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.set_axis_off()

    def rule(self, x: float, y: float, width: float) -> None:
        self.axes.plot([x, x + width], [y, y], color=PALE, linewidth=0.8)

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.axes.text(x, y, text, {"va": "center", "fontsize": _FONT_SIZE} | style)

    def picture(self, x: float, y: float, width: float, image: Image) -> None:
        small = image.convert("RGB")
        small.thumbnail((_PICTURE_PIXELS, _PICTURE_PIXELS))
        scale = min(width / small.width, self.PANEL / small.height)
        left, top = x + (width - scale * small.width) / 2, y + (self.PANEL - scale * small.height) / 2
        extent = (left, left + scale * small.width, top + scale * small.height, top)
        self.axes.imshow(np.asarray(small), extent=extent, aspect="auto")

    def names(self, right: float, y: float, names: Sequence[str], targets: Array | None) -> None:
        """True labels are black and the others grey; with no targets, all are black."""
        for row, name in enumerate(names):
            colour = BLACK if targets is None or targets[row] == PRESENT else GREY
            self.text(
                right,
                y + (row + 0.5) * self.ROW,
                plain(_short(name)),
                ha="right",
                color=colour,
            )

    def bars(self, x: float, y: float, width: float, values: Array, scale: float, colour: str) -> None:
        """Bars from 0 to `scale`, each with its value at the right of the `width` that they take."""
        digits = max(2, 1 - math.floor(math.log10(scale)) + (scale < 1))
        track = width - 0.07 - 0.056 * (digits + 1.5)
        middles = y + (np.arange(len(values)) + 0.5) * self.ROW
        for lengths, fill in ((np.full(len(values), track), PALE), (track * values / scale, colour)):
            boxes = [
                [(x, m - 0.05), (x + length, m - 0.05), (x + length, m + 0.05), (x, m + 0.05)]
                for m, length in zip(middles, lengths, strict=True)
            ]
            self._polygons(boxes, facecolors=fill, linewidths=0)
        for middle, value in zip(middles, values, strict=True):
            self.text(x + track + 0.025, middle, f"{value:.{digits}f}", fontsize=5.5, color=BLACK)

    def densities(self, x: float, y: float, width: float, a: Array, b: Array) -> None:
        """Each Beta's density over [0, 1], scaled to its row."""
        # Averaged over bins, since a density may be infinite at an end or narrower than any grid.
        edges = np.linspace(0, 1, _BINS + 1)
        density = np.nan_to_num(np.diff(betainc(a[:, None], b[:, None], edges), axis=1)) * _BINS
        # A spike at an end is cut off, so that it does not flatten the rest.
        peak = np.maximum(density[:, 2:-2].max(1, keepdims=True), 3)
        heights = np.minimum(density / peak, 1) * 0.8 * self.ROW
        xs = x + width * np.array([0, *np.linspace(0, 1, _BINS), 1])
        shapes = [
            np.column_stack([xs, y + (row + 0.88) * self.ROW - np.pad(height, 1)])
            for row, height in enumerate(heights)
        ]
        self._polygons(shapes, facecolors=(PURPLE, 0.35), edgecolors=PURPLE, linewidths=0.5)

    def _polygons(self, shapes: Sequence[Any], **style: Any) -> None:
        self.axes.add_collection(PolyCollection(shapes, **style), autolim=False)
