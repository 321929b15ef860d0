"""The layout of the gallery and the comparison: each picture beside its labels, then columns of bars."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from numpy.typing import ArrayLike
from PIL.Image import Image
from scipy.special import betainc

from labelwise.data.manifest import PRESENT
from labelwise.drawing.style import BLACK, GREY, PALE, PURPLE, plain, shortened
from labelwise.metrics.ranking import Array

BARS, DENSITIES, WORDS = 0.8, 0.55, 0.55  # The widths of the columns. Every length here is in inches.
PICTURE_PIXELS = 400

_LABELS_SHOWN, _NAME_LENGTH, _FONT_SIZE = 5, 32, 6.5
_PICTURE, _ROW, _GAP, _GUTTER = 1.15, 0.19, 0.16, 0.3
_PANEL = _LABELS_SHOWN * _ROW
_BAR_POINTS = 7.2
_BINS = 80


class Panels:
    """A panel for each image, `across` to a line, with `width` left free for columns.

    `interest` and `targets` are N×K, and choose each image's labels. True labels are black and the others
    grey; with no targets, all are black. One axes holds everything, which is far quicker than an axes a bar.
    """

    def __init__(
        self,
        images: Sequence[Image],
        labels: Sequence[str],
        interest: ArrayLike,
        targets: ArrayLike | None,
        *,
        width: float,
        across: int = 1,
        top: float = 0.4,
    ) -> None:
        is_true = np.full(np.shape(interest), True) if targets is None else np.asarray(targets) == PRESENT
        self._labels = np.array([_chosen(*row) for row in zip(np.asarray(interest), is_true, strict=True)])
        names = {k: shortened(" ".join(labels[k].split()), _NAME_LENGTH) for k in self._labels.flat}
        start = _PICTURE + max(map(_text_width, names.values())) + 0.18
        lines, places = np.divmod(np.arange(len(images)), across)
        lefts, tops = places * (start + width + _GUTTER) + _GUTTER / 2, top + lines * (_PANEL + _GAP)
        size = across * (start + width + _GUTTER), tops[-1] + _PANEL + _GAP

        self.figure = Figure(figsize=size)
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(size[1], 0))
        self._axes.set_axis_off()
        self._starts, self._top = lefts[:across] + start, top
        # Where the columns start, and the middle of the row, for each label of each image.
        self._x = np.repeat(lefts + start, self._labels.shape[1])
        self._y = np.add.outer(tops, (np.arange(self._labels.shape[1]) + 0.5) * _ROW).ravel()

        self._axes.hlines(tops - _GAP / 2, lefts, lefts + start + width, PALE, linewidth=0.8)
        for x, y, image in zip(lefts, tops, images, strict=True):
            self._picture(x, y, image)
        for x, y, k, true in zip(self._x, self._y, self._labels.flat, self.shown(is_true).flat, strict=True):
            self._text(x - 0.05, y, plain(names[k]), ha="right", color=BLACK if true else GREY)

    def shown(self, values: ArrayLike) -> Array:
        """From N×K values, those of the labels that are shown: what a column takes."""
        return np.take_along_axis(np.asarray(values, np.float64), self._labels, 1)

    def heading(self, left: float, text: str, colour: str, *, rise: float = 0.24, **style: Any) -> None:
        for start in self._starts:
            self._text(start + left, self._top - rise, text, color=colour, **style)

    def bars(
        self, left: float, name: str, values: Array, colour: str, scale: float = 0, width: float = BARS
    ) -> None:
        """Bars from 0 to `scale`, or else to a round number, each with its value at its right."""
        scale = scale or _round_up(values.max())
        digits = max(2, 1 - math.floor(math.log10(scale)) + (scale < 1))
        track, starts = width - 0.07 - 0.056 * (digits + 1.5), self._x + left
        self.heading(left, f"{name}\n0 to {scale:g}", colour)
        for lengths, fill in ((track, PALE), (track * values.ravel() / scale, colour)):
            self._axes.hlines(self._y, starts, starts + lengths, fill, linewidth=_BAR_POINTS)
        for x, y, value in zip(starts, self._y, values.flat, strict=True):
            self._text(x + track + 0.025, y, f"{value:.{digits}f}", fontsize=5.5, color=BLACK)

    def words(self, left: float, name: str, words: Array) -> None:
        """From N×K short words, those of the labels that are shown."""
        self.heading(left, name, BLACK)
        for x, y, word in zip(self._x, self._y, np.take_along_axis(words, self._labels, 1).flat, strict=True):
            self._text(x + left, y, str(word), color=BLACK)

    def densities(self, left: float, a: Array, b: Array) -> None:
        """Each Beta's density over [0, 1], scaled to its row."""
        # Averaged over bins, since a density may be infinite at an end or narrower than any grid.
        edges = np.linspace(0, 1, _BINS + 1)[:, None]
        density = np.nan_to_num(np.diff(betainc(a.ravel(), b.ravel(), edges), axis=0)) * _BINS
        # A spike at an end is cut off, so that it does not flatten the rest.
        peak = np.maximum(density[2:-2].max(0), 3)
        heights = np.pad(np.minimum(density / peak, 1), [(1, 1), (0, 0)])
        xs = np.add.outer(DENSITIES * np.array([0, *np.linspace(0, 1, _BINS), 1]), self._x + left)
        ys = self._y + (0.38 - 0.8 * heights) * _ROW
        self._axes.fill(xs, ys, facecolor=(PURPLE, 0.35), edgecolor=PURPLE, linewidth=0.5)
        self.heading(left, "Beta\ndensity", PURPLE)

    def _text(self, x: float, y: float, text: str, **style: Any) -> None:
        self._axes.text(x, y, text, {"va": "center", "fontsize": _FONT_SIZE} | style)

    def _picture(self, x: float, y: float, image: Image) -> None:
        small = image.convert("RGB")
        small.thumbnail((PICTURE_PIXELS, PICTURE_PIXELS))
        width, height = np.array(small.size) * min(_PICTURE / small.width, _PANEL / small.height)
        left, top = x + (_PICTURE - width) / 2, y + (_PANEL - height) / 2
        self._axes.imshow(small, extent=(left, left + width, top + height, top), aspect="auto")


def _chosen(interest: Array, is_true: Array) -> Array:
    """The labels of most interest, in that order. True labels come in first, but leave one place."""
    order = np.argsort(-interest, kind="stable")
    true = order[is_true[order]][: _LABELS_SHOWN - 1]
    others = order[~np.isin(order, true)][: _LABELS_SHOWN - len(true)]
    return order[np.isin(order, [*true, *others])]


def _round_up(value: float) -> float:
    """The next of 1, 2.5 and 5 times a power of ten: the end of a scale."""
    value = max(value, 1e-6)
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2.5, 5, 10) if step * power >= value * (1 - 1e-6))


def _text_width(text: str) -> float:
    font = FontProperties(size=_FONT_SIZE)
    with warnings.catch_warnings(action="ignore"):  # A missing glyph is reported once, when it is drawn.
        return text_to_path.get_text_width_height_descent(text, font, False)[0] / 72
