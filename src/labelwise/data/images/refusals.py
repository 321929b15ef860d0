"""Why an image is not read."""

from pathlib import Path

from labelwise.errors import LabelwiseError

MAX_PIXELS = 300_000_000
MISSING = "no such file"
TOO_LARGE = f"it is over the limit of {MAX_PIXELS:,} pixels; shrink it or cut it into tiles"


class BrokenImageError(LabelwiseError):
    """An image that is missing, damaged, too large, or in a format that is not read."""

    def __init__(self, path: Path | str, reason: str = "") -> None:
        # A DataLoader rebuilds its worker's error from the message alone.
        super().__init__(f"Cannot read the image {path}: {reason}." if reason else path)
        self.reason = reason


class RefusedError(Exception):
    """A reader's cause and cure. `opening` adds the image's name."""


def require_within_limit(height: int, width: int, bands: int = 1) -> None:
    """Called on a header, before any pixel is decoded. Four bands count as one pixel."""
    if height * width * max(bands, 4) > 4 * MAX_PIXELS:
        raise RefusedError(TOO_LARGE)
