"""What `model.predict` accepts, brought to one form: a named file or a named PIL image."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from labelwise.data.images import Decoding, array_as_rgb, as_rgb, bytes_as_rgb
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles
from labelwise.model.preprocessing import Picture, Preprocessing

_ENCODED = bytes | bytearray | memoryview
_CHANNELS = (1, 3, 4)
# Resampling overshoots [0, 1] a little. A normalised image lies much further out.
_OVERSHOOT = 0.25


def named_pictures(images: Any, steps: Preprocessing) -> list[tuple[str, Picture]]:
    """A file is named by its path, and a picture in memory, which is decoded here, by its position."""
    found: list[tuple[str, Picture]] = []
    decoding = steps.decoding
    for item in _items(images):
        position = str(len(found))
        if isinstance(item, str | os.PathLike):
            found += [(file.name, file.path) for file in ImageFiles([Path(item)])]
        elif isinstance(item, _ENCODED):
            found.append((position, bytes_as_rgb(bytes(item), steps.least_side, decoding, position)))
        elif isinstance(item, Image.Image):
            found.append((position, as_rgb(item, decoding, position)))
        else:
            found.append((position, _from_array(item, position, decoding)))
    if not found:
        raise LabelwiseError("There are no images to predict.")
    return found


def _items(images: Any) -> Iterator[Any]:
    if isinstance(images, Tensor | np.ndarray) and not _holds_objects(images):
        yield from images if images.ndim == 4 else [images]
    elif isinstance(images, str | os.PathLike | Image.Image | _ENCODED):
        yield images
    elif isinstance(images, Iterable):
        for item in images:
            yield from _items(item)
    else:
        raise LabelwiseError(
            f"Expected paths, bytes, PIL images, tensors or arrays, not {type(images).__name__}."
        )


def _holds_objects(array: Tensor | np.ndarray) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in "OUT"


def _from_array(array: Tensor | np.ndarray, name: str, decoding: Decoding) -> Image.Image:
    """Through PIL, so that pixels are resized exactly as the file that holds them would be."""
    is_tensor = isinstance(array, Tensor)
    pixels = array.detach().cpu() if isinstance(array, Tensor) else torch.from_numpy(array.copy())
    pixels = _channels_last(pixels, name, prefer_first=is_tensor, any_count=bool(decoding.bands))
    if pixels.dtype != torch.uint16:
        pixels = _as_bytes(pixels, name)
    return array_as_rgb(np.ascontiguousarray(pixels.numpy()), decoding, name)


def _channels_last(pixels: Tensor, name: str, *, prefer_first: bool, any_count: bool) -> Tensor:
    if pixels.numel() and pixels.ndim == 2:
        return pixels[..., None]
    if pixels.numel() and pixels.ndim == 3:
        counts = (min(pixels.shape[0], pixels.shape[-1]),) if any_count else _CHANNELS
        first, last = pixels.shape[0] in counts, pixels.shape[-1] in counts
        if first or last:
            return pixels.permute(1, 2, 0) if first and (prefer_first or not last) else pixels
    raise LabelwiseError(
        f"Image {name} has shape {tuple(pixels.shape)}. Give C×H×W or H×W×C with 1, 3 or 4 channels, "
        "or a batch of those."
    )


def _as_bytes(pixels: Tensor, name: str) -> Tensor:
    if pixels.dtype == torch.uint8:
        return pixels
    cure = "Give uint8, or floats in [0, 1]; the model normalises them itself."
    if not pixels.is_floating_point():
        raise LabelwiseError(f"Image {name} has type {pixels.dtype}. {cure}")
    low, high = float(pixels.min()), float(pixels.max())
    if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
        raise LabelwiseError(f"Image {name} has values from {low:.3g} to {high:.3g}. {cure}")
    return (pixels.float().clamp(0, 1) * 255).round().to(torch.uint8)
