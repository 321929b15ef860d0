"""How much two pictures differ, once a crop and a change of brightness are undone.

The crop is fitted by Gauss-Newton steps, from a blurred view to a sharp one (Lucas and Kanade 1981).
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from labelwise.data.images.sketch import Sketches, colours, greys

Floats = NDArray[np.float32]

_FITTING_SIDES = (12, 12, 16, 16, 28)
_MOST_CUT, _LONGEST_STEP = 0.15, 0.06
_SIDE, _RIM, _CELL = 28, 2, 4  # Of the view that is judged
_COLOUR_SIDE = 8
_STEPS_A_PIXEL = 32
_COLOUR_WEIGHT, _EDGE_WEIGHT = 1.2, 3.0  # So that one limit serves all three ways to differ
_BATCH = 128

# JPEG's red, green and blue from blueness and redness, and their shares of the brightness.
_TO_RGB = np.array([[0, 1.402], [-0.344, -0.714], [1.772, 0]], np.float32)
_SHARES = np.array([0.299, 0.587, 0.114], np.float32)


def differences(sketches: Sketches, pairs: NDArray[np.intp]) -> Floats:
    """For each pair, how far its worst part is off, in units of the usual step from one pixel to the next.

    The worst part and not the whole, since two frames of a fixed camera differ only where the animal is.
    """
    found = np.empty(len(pairs), np.float32)
    for start in range(0, len(pairs), _BATCH):
        first, second = sketches[pairs[start : start + _BATCH].T]
        is_darker = (greys(first).mean((1, 2)) <= greys(second).mean((1, 2)))[:, None]
        dark, bright = np.where(is_darker, first, second), np.where(is_darker, second, first)
        cuts = _fitted_cuts(greys(dark), greys(bright))
        found[start : start + _BATCH] = np.maximum(
            _in_shape(dark, bright, cuts), _in_colour(dark, bright, cuts)
        )
    return found


def _fitted_cuts(first: Floats, second: Floats) -> Floats:
    """P × 2 axes × 2 edges: the share of the first picture that the second lacks, or negative the reverse."""
    cuts = np.zeros((len(first), 2, 2), np.float32)
    for side in _FITTING_SIDES:
        one, other = _standardised(_view(first, cuts, side)), _standardised(_view(second, -cuts, side))
        down, across = np.gradient((one + other) / 2, 1 / side, axis=(1, 2))
        ramp = (np.arange(side, dtype=np.float32) + 0.5) / side
        moves = [down * (1 - ramp[:, None]), -down * ramp[:, None], across * (1 - ramp), -across * ramp]
        step = _fitted([*moves, np.ones_like(one)], other - one, rim=1)[0][:, :4].reshape(-1, 2, 2)
        cuts = np.clip(cuts + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP), -_MOST_CUT, _MOST_CUT)
    return cuts


def _in_shape(dark: Sketches, bright: Sketches, cuts: Floats) -> Floats:
    """What is left of the brighter picture when any smooth curve of the darker one's tones is taken off."""
    one, other = _view(greys(dark), cuts, _SIDE), _view(greys(bright), -cuts, _SIDE)
    shade = _standardised(one)
    terms = [np.ones_like(shade), shade, shade * shade, shade * shade * shade]
    clipped, slack = _clipping(one, other, _colour_view(dark, cuts, _SIDE))
    rest = np.abs(_fitted([*terms, clipped], other, _RIM)[1])
    rest = np.maximum(rest - slack[:, _RIM:-_RIM, _RIM:-_RIM].reshape(rest.shape), 0)
    cells = (_SIDE - 2 * _RIM) // _CELL
    worst = np.square(rest).reshape(-1, cells, _CELL, cells, _CELL).mean((2, 4)).max((1, 2))
    slopes, theirs = _slopes(one), _slopes(other)
    lengths = np.linalg.norm(slopes, axis=1), np.linalg.norm(theirs, axis=1)
    # A curve that flattens every tone would make a bare sky of any picture. Its edges still disagree.
    agreement = (slopes * theirs).sum(1) / (lengths[0] * lengths[1] + 1)
    usual_step = lengths[1] / (cells * _CELL)
    return np.asarray(np.maximum(np.sqrt(worst) / (usual_step + 1), _EDGE_WEIGHT * (1 - agreement)))


def _clipping(dark: Floats, bright: Floats, colour: Floats) -> tuple[Floats, Floats]:
    """The brightness that is lost where one channel of a vivid colour clips, and how far that may be off."""
    gain = np.median((bright + 1) / (dark + 1), axis=(1, 2))[:, None, None, None]
    tints = colour @ _TO_RGB.T
    lost = np.maximum(gain * (dark[..., None] + tints) - 255, 0) @ _SHARES
    return lost, (np.clip(gain - 1, 0, 0.5) * np.abs(tints)).max(3)


def _slopes(views: Floats) -> Floats:
    slopes = np.stack([np.gradient(views, axis=axis) for axis in (1, 2)], 1)
    return slopes[..., _RIM:-_RIM, _RIM:-_RIM].reshape(len(views), -1)


def _in_colour(dark: Sketches, bright: Sketches, cuts: Floats) -> Floats:
    """The largest difference in colour, against the strongest colour. One may be up to twice as vivid."""
    one, other = (
        _colour_view(each, cut, _COLOUR_SIDE).reshape(len(cuts), -1, 2)
        for each, cut in ((dark, cuts), (bright, -cuts))
    )
    gain = np.clip((one * other).sum((1, 2)) / (np.square(one).sum((1, 2)) + 1), 0.5, 2)
    off, strongest = (np.linalg.norm(x, axis=2).max(1) for x in (other - gain[:, None, None] * one, other))
    return np.asarray(_COLOUR_WEIGHT * off / (strongest + 15))


def _colour_view(sketches: Sketches, cuts: Floats, side: int) -> Floats:
    return np.stack([_view(plane, cuts, side) for plane in colours(sketches).swapaxes(0, 1)], -1)


def _view(pictures: Floats, cuts: Floats, side: int) -> Floats:
    """What is left of each picture inside its positive `cuts`, at side × side."""
    size = pictures.shape[-1]
    start, end = np.maximum(cuts[..., :1], 0), 1 - np.maximum(cuts[..., 1:], 0)
    places = start + (end - start) * (np.arange(side) + 0.5) / side
    weights = _weights(size, side)[np.rint(places * size * _STEPS_A_PIXEL).astype(np.intp)]
    return np.asarray(weights[:, 0] @ pictures @ weights[:, 1].swapaxes(1, 2))


@cache
def _weights(size: int, side: int) -> Floats:
    """For each place along a row of `size` pixels, a bell around it, about a pixel of the view wide."""
    places = np.arange(size * _STEPS_A_PIXEL + 1) / _STEPS_A_PIXEL
    bells = np.exp(-0.5 * ((places[:, None] - np.arange(size) - 0.5) / (0.6 * max(1, size / side))) ** 2)
    bells[bells < 1e-6] = 0  # Subnormal numbers are slow
    return np.asarray(bells / bells.sum(1, keepdims=True), np.float32)


def _standardised(pictures: Floats) -> Floats:
    centred = pictures - pictures.mean((1, 2), keepdims=True)
    return np.asarray(centred / (pictures.std((1, 2), keepdims=True) + 1))


def _fitted(terms: list[Floats], target: Floats, rim: int) -> tuple[Floats, Floats]:
    """Each pair's least squares, and what they leave. The rim is left out: its blur reaches past the crop."""
    inner = np.stack([*terms, target], 1)[..., rim:-rim, rim:-rim].reshape(len(target), len(terms) + 1, -1)
    design, wanted = inner[:, :-1], inner[:, -1:]
    gram = (design @ design.swapaxes(1, 2)).astype(np.float64)
    gram += np.eye(len(terms)) * (1e-5 * gram + 1e-2)  # A stripe says nothing of a crop along it
    fit = np.linalg.solve(gram, design @ wanted.swapaxes(1, 2)).astype(np.float32)
    return fit[..., 0], (wanted - fit.swapaxes(1, 2) @ design)[:, 0]
