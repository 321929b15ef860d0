"""The few images that each one looks most like, in time that grows with their number and not its square."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from labelwise.data.images.sketch import SIDE, Sketches, greys

_WAVES = 7  # A side. Finer ones would not outlast a crop
_LEAST_LIKENESS = 0.65
_NEIGHBOURS = 6
_ORDERS, _BLOCK, _BITS = 24, 256, 24
_BATCH = 4096


def likely_pairs(sketches: Sketches) -> NDArray[np.intp]:
    """P × 2 rows, with at most six pairs for each image.

    Images are sorted by a random hash of their outlines (Charikar 2002), and compared in blocks of that
    order. Several orders make up for the pairs that one of them parts.
    """
    count = len(sketches)
    outlines = np.concatenate([_outlines(sketches[at : at + _BATCH]) for at in range(0, count, _BATCH)])
    partners, likeness = np.full((count, _NEIGHBOURS), -1), np.zeros((count, _NEIGHBOURS), np.float32)
    planes = _random_planes(outlines.shape[1])
    centred = outlines - outlines.mean(0)  # Or look-alikes would all have one hash
    for turn in planes if count > _BLOCK else planes[:1]:
        order = np.argsort((centred @ turn > 0) @ (1 << np.arange(_BITS)), kind="stable")
        for rows in np.array_split(order, -(-count // _BLOCK)):
            _keep_best(rows, outlines[rows] @ outlines[rows].T, partners, likeness)
    rows, places = np.nonzero(likeness > _LEAST_LIKENESS)
    return np.unique(np.sort(np.column_stack([rows, partners[rows, places]])), axis=0)


def _random_planes(size: int) -> NDArray[np.float32]:
    """From a hash, since NumPy's generators may change between releases and a run's split may not."""
    noise = np.frombuffer(hashlib.shake_128().digest(_ORDERS * size * _BITS), np.uint8)
    return noise.reshape(_ORDERS, size, _BITS).astype(np.float32) - np.float32(127.5)


def _outlines(sketches: Sketches) -> NDArray[np.float32]:
    """Unit vectors of the slowest cosine waves, as in a perceptual hash. The edges count for little."""
    places = (np.arange(SIDE) + 0.5) / SIDE
    window = np.sin(np.pi * places)
    waves = np.cos(np.pi * np.outer(np.arange(_WAVES), places)) * window
    pictures = np.sqrt(greys(sketches) + 16)  # So that bright parts, which are clipped first, count for less
    pictures -= (window @ pictures @ window)[:, None, None] / window.sum() ** 2
    # Most pictures have far more of the slowest waves, which alone would make them alike.
    speed = np.hypot(*np.indices((_WAVES, _WAVES)))
    vectors = (waves @ pictures @ waves.T * np.sqrt(speed)).reshape(len(sketches), -1)
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-3), np.float32)


def _keep_best(
    rows: NDArray[np.intp],
    found: NDArray[np.float32],
    partners: NDArray[np.intp],
    likeness: NDArray[np.float32],
) -> None:
    """Merge a block's likenesses into each of its rows' best so far."""
    np.fill_diagonal(found, 0)
    gains = found.max(1) > np.maximum(likeness[rows].min(1), _LEAST_LIKENESS)
    own, found = rows[gains], found[gains]
    names = np.hstack([partners[own], np.broadcast_to(rows, found.shape)])
    is_known = (rows[:, None, None] == partners[own].T).any(1).T
    values = np.hstack([likeness[own], np.where(is_known, 0, found)])
    best = np.argpartition(-values, _NEIGHBOURS - 1)[:, :_NEIGHBOURS]
    partners[own], likeness[own] = np.take_along_axis(names, best, 1), np.take_along_axis(values, best, 1)
