"""From an image to the pixels that a classifier takes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from labelwise.data.images import DEFAULT_DECODING, Decoding, as_rgb, open_image

Picture = Path | str | Image.Image  # A file, or a picture whose bands have been picked already


def to_pixels(image: Image.Image) -> Tensor:
    """uint8, 3×H×W, laid out channels last."""
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def stack_pixels(images: list[Tensor]) -> Tensor:
    return torch.stack([image.permute(1, 2, 0) for image in images]).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Preprocessing:
    """Decode, squash to `resize`, crop `size` from the centre (and corners, with `five_crop`), normalise."""

    size: int
    resize: int
    five_crop: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]
    decoding: Decoding = DEFAULT_DECODING

    @property
    def least_side(self) -> int:
        """To decode a JPEG at. The margin keeps its reduced decoding close to the full one."""
        return self.resize * 3 // 2

    def pixels(self, image: Picture) -> Tensor:
        """The squashed image. The classifier crops and normalises, on its own device."""
        least = self.least_side
        picture = as_rgb(image) if isinstance(image, Image.Image) else open_image(image, least, self.decoding)
        return to_pixels(picture.resize((self.resize, self.resize), Image.Resampling.BILINEAR))

    def crops(self, pixels: Tensor) -> list[Tensor]:
        """Views of the squashed images: the centre, then any corners."""
        size, slack = self.size, self.resize - self.size
        corners = [(0, 0), (0, slack), (slack, 0), (slack, slack)] if self.five_crop and slack else []
        return [pixels[..., y : y + size, x : x + size] for y, x in [(slack // 2, slack // 2), *corners]]
