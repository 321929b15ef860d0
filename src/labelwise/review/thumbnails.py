"""Pictures and heat maps as text, small enough to lie inside a page."""

import base64
import io
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL import Image

from labelwise import console
from labelwise.data.images import BrokenImageError, Decoding, open_image
from labelwise.drawing.heat import relative_heat
from labelwise.model.assessment import Floats


def thumbnails(paths: Mapping[int, str], side: int, decoding: Decoding, whose: str) -> dict[int, str]:
    """A data URL for each image that can be read. One warning tells of the others."""
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(lambda path: _thumbnail(path, side, decoding), paths.values())
        urls = list(console.progress(made, f"Thumbnails of {whose}", len(paths)))
    if lost := [path for path, url in zip(paths.values(), urls, strict=True) if url is None]:
        console.warn(
            f"{len(lost):,} of {whose} can no longer be read, such as {lost[0]}. The page only names them."
        )
    return {row: url for row, url in zip(paths, urls, strict=True) if url}


def _thumbnail(path: str, side: int, decoding: Decoding) -> str | None:
    try:
        image = open_image(path, side, decoding)
    except BrokenImageError:
        return None
    # A tiny image is shown enlarged, and its compression artefacts would be too.
    is_tiny = max(image.size) <= 64
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    encoded = io.BytesIO()
    image.save(encoded, "WEBP", quality=70, method=1, lossless=is_tiny, exif=b"", icc_profile=b"")
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()


def packed_heat(heat: Floats) -> dict[str, Any] | None:
    """As components/picture.js draws it: a byte a place, row by row. None for a map that points nowhere."""
    levels = (255 * np.nan_to_num(relative_heat(heat)).clip(0, 1)).round().astype(np.uint8)
    packed = {"columns": heat.shape[1], "levels": base64.b64encode(levels.tobytes()).decode()}
    return packed if levels.any() else None
