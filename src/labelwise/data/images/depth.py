"""Which values are black and white, where a file holds more than eight bits and does not say."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Span = tuple[float, float]

_USUAL_BITS = (8, 10, 12, 14, 16)
# Reflectances and resampled pictures overshoot: a little below black, and highlights well above 1.
_UNDERSHOOT, _BRIGHTEST_FRACTION = 0.05, 2
# Under a sixteenth of the range, a picture is nearly black.
_NEARLY_BLACK = 16


def bits_in_use(values: NDArray[Any]) -> int | None:
    """The least usual depth that holds the values, or None if they are no sensor's counts."""
    low, high = own_span(values)
    if values.dtype.kind == "f":
        if high < _NEARLY_BLACK or low < -_UNDERSHOOT * high:
            return None
    elif low < 0:
        return None
    elif 0 < high < 2**14 and high % 257 == 0 and not (values % np.uint16(257)).any():
        return 16  # Eight bits widened to sixteen: the picture really is dim
    return next((bits for bits in _USUAL_BITS if high < 2**bits), None)


def likely_span(values: NDArray[Any], trained_bits: int | None = None) -> Span:
    """Black and white. A dark picture among the training images' kind stays dark, short of nearly black."""
    low, high = own_span(values)
    if (bits := bits_in_use(values)) is None:
        return (0, 1) if low >= -_UNDERSHOOT * high and high <= _BRIGHTEST_FRACTION else (low, high)
    if trained_bits and high * _NEARLY_BLACK >= 2**trained_bits:
        bits = max(bits, trained_bits)
    step = 2 ** (bits - 8)
    is_shifted_bytes = values.dtype.kind != "f" and not np.bitwise_or.reduce(values, axis=None).item() % step
    return 0, 255 * step if is_shifted_bytes else 2**bits - 1


def own_span(values: NDArray[Any]) -> Span:
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def eight_bit(values: NDArray[Any], span: Span) -> NDArray[np.uint8]:
    """`span` becomes 0–255, and NaN black."""
    black, white = span
    with np.errstate(over="ignore"):
        scaled = np.nan_to_num((values.astype(np.float32) - black) * (255 / (white - black or 1)), copy=False)
    levels: NDArray[np.uint8] = scaled.clip(0, 255).round().astype(np.uint8)
    return levels
