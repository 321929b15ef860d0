"""All that decides which pixels a file gives. A model keeps the one that it was trained with."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from labelwise.data.images.formats import may_have_alpha

# Raise it when a file would give other pixels, and keep the earlier rules for the models that have them.
VERSION = 3


@dataclass(frozen=True)
class Decoding:
    """How a file becomes 8-bit RGB.

    Args:
        bands: One band to show as grey, or three as red, green and blue, counted from 1.
        bits: The depth that the deep training images really use, if there were any.
        version: Of the rules. Version 1 has Pillow alone, no bands, and every 16-bit file at its full range.
            In version 2, one opaque pixel makes a PNG's fourth band transparency.

    Examples:
        >>> Decoding(bands=(4, 3, 2))
        Decoding(bands=(4, 3, 2), bits=None, version=3)
    """

    bands: tuple[int, ...] | None = None
    bits: int | None = None
    version: int = VERSION

    @classmethod
    def of(cls, bands: list[int] | None) -> Self:
        return cls(tuple(bands) if bands else None)

    def earliest_for(self, paths: Iterable[str]) -> Self:
        """The same pixels for these files by the earliest rules, so that their cached features serve."""
        return replace(self, version=2) if self.version == 3 and not any(map(may_have_alpha, paths)) else self

    @property
    def is_pillow_alone(self) -> bool:
        return self.version == 1


DEFAULT_DECODING, FIRST_DECODING = Decoding(), Decoding(version=1)
