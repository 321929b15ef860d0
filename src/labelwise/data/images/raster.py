"""A file's own numbers, and the picture that they make."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from labelwise.data.images.decoding import Decoding
from labelwise.data.images.depth import Span, bits_in_use, eight_bit, likely_span
from labelwise.data.images.refusals import RefusedError
from labelwise.data.images.transparency import can_be_transparency


@dataclass(frozen=True, eq=False)
class Raster:
    """H × W × bands of any type, and what the file says of them."""

    values: NDArray[Any]
    is_rgb: bool = False  # The first three bands are marked as colours
    alpha: Literal["straight", "premultiplied"] | None = None  # How the band after the colours is marked
    measured: bool = False  # In a format that sensors write
    span: Span | None = None  # The values of black and white
    inverted: bool = False
    no_data: float | None = None
    orientation: int = 1  # As in EXIF

    def picture(self, decoding: Decoding) -> Image.Image:
        """Grey or RGB, with any transparency laid over white. It is not yet upright."""
        shown = self._shown(decoding.bands)
        colours = _levels(shown, self.span, decoding.bits)
        if self.inverted:
            colours = 255 - colours
        if self.alpha and not decoding.bands and self.values.shape[2] > shown.shape[2]:
            alpha = _levels(self.values[..., shown.shape[2]], self.span, None)
            if alpha.min() < 255 and can_be_transparency(
                alpha, colours, measured=self.measured, version=decoding.version
            ):
                return _over_white(colours, alpha, premultiplied=self.alpha == "premultiplied")
        return _image(colours)

    def bits(self, bands: tuple[int, ...] | None) -> int | None:
        """The depth in use, where it has to be told from the values."""
        return None if self.span or self.values.dtype == np.uint8 else bits_in_use(self._shown(bands))

    def _shown(self, bands: tuple[int, ...] | None) -> NDArray[Any]:
        count = self.values.shape[2]
        if bands and max(bands) > count:
            raise RefusedError(
                f"it has {count} band{'s' * (count > 1)}, and data.bands asks for band {max(bands)}; "
                "bands are counted from 1, and a model keeps those that it was trained with"
            )
        if not bands and count > 4 and not self.is_rgb:
            raise RefusedError(
                f"it has {count} bands, and does not say which to show; "
                "train with one or three of them, as in data.bands=[4,3,2]"
            )
        shown = self.values[..., [band - 1 for band in bands] if bands else slice(3 if count >= 3 else 1)]
        if self.no_data is None or shown.dtype == np.uint8:
            return shown
        return np.where(shown == self.no_data, np.nan if shown.dtype.kind == "f" else 0, shown)


def _levels(values: NDArray[Any], span: Span | None, trained_bits: int | None) -> NDArray[np.uint8]:
    if values.dtype == np.uint8 and span is None:
        return values
    return eight_bit(values, span or likely_span(values, trained_bits))


def _image(colours: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(colours[..., 0] if colours.shape[2] == 1 else colours)


def _over_white(colours: NDArray[np.uint8], alpha: NDArray[np.uint8], *, premultiplied: bool) -> Image.Image:
    if premultiplied:
        return _image(np.minimum(colours, alpha[..., None]) + (255 - alpha[..., None]))
    picture = _image(colours).convert("RGB")
    picture.putalpha(Image.fromarray(alpha))
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
