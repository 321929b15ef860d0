"""Images of which a file says nothing. A few show none of the labels; many may not be labelled yet."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.options import Options
from labelwise.errors import LabelwiseError

Mask = NDArray[np.bool_]

_FEWEST = 8  # So few say nothing of how a file was filled in
_TAIL_SHARE, _LONG_TAIL = 0.05, 50
_STRAYS_AT_THE_END = 3  # Someone may have tried the last rows too
_STRETCH_SHARE = 0.2
_CHANCE = 0.01
_MAIN_RATERS_SHARE = 0.1


class UnclearBlanksError(LabelwiseError):
    """Only the user knows whether the blank images have been looked at."""


@dataclass(frozen=True, eq=False)
class BlankImages:
    """Those that would be read as lacking every label."""

    mask: Mask  # In the file's order
    splits: Sequence[str] | None
    at: Callable[[int], str]  # Where the file has an image
    lack: str  # "no tag"
    is_one_column: bool = False  # Of ticks, which are rightly few
    is_in_order_of_work: bool = True  # Unlike a folder's files
    raters: Sequence[str] = ()  # If there are several, an image is there once for each

    def unlabelled(self, options: Options, remarks: Remarks) -> Mask:
        """The images whose labels are unknown. Refuses a file that leaves that open."""
        unknown = np.zeros_like(self.mask)
        if options.blank_images == "unknown":
            # In a lone column, the blanks between its ticks are all the negatives that there are.
            stretch = self._long_stretch(self.mask) if self.is_one_column else None
            unknown[stretch or self.mask] = True
        elif not options.blank_images:
            splits = np.array(self.splits or [""] * len(self.mask))
            for split in dict.fromkeys(splits[self.mask].tolist()):
                rows = np.flatnonzero(splits == split)
                if self.mask[rows if split == "test" else slice(None)].all():  # Nothing but a list of images
                    unknown[rows] = len(rows) >= _FEWEST
                else:
                    self._require_few(rows, f"{split} images" if len(rows) < len(splits) else "images")
            self._require_few_by_each_rater(~unknown)
        for meaning, images in (("unknown", unknown), ("absent", self.mask & ~unknown)):
            if count := int(images.sum()):
                remarks.note(f"{counted(count, 'image')} with {self.lack}: all {meaning} (data.blank).")
        return unknown

    def _require_few_by_each_rater(self, is_labelled: Mask) -> None:
        """One may have stopped early, between the rows of another who went on."""
        for rater, count in Counter(self.raters).items():
            if count >= _MAIN_RATERS_SHARE * len(self.raters):
                self._require_few(
                    np.flatnonzero((np.array(self.raters) == rater) & is_labelled), f"images of {rater}"
                )

    def _require_few(self, rows: NDArray[np.intp], noun: str) -> None:
        blank = self.mask[rows]
        count, whole = int(blank.sum()), f"of the {len(rows):,} {noun}"
        if count < _FEWEST:
            return
        if stretch := self._long_stretch(blank):
            first, found = (
                stretch.start,
                f"{len(stretch):,} {whole} have {self.lack}, one after another from here on",
            )
        elif count > len(rows) / 2 and not self.is_one_column:
            first, found = int(blank.argmax()), f"{count:,} {whole} have {self.lack}, and this is the first"
        else:
            return
        raise UnclearBlanksError(
            f"{self.at(rows[first])}: {found}. If they are not labelled yet, pass data.blank=unknown. "
            "If they show none of the labels, pass data.blank=absent."
        )

    def _long_stretch(self, blank: Mask) -> range | None:
        """Blanks in a row that the share of blanks elsewhere does not explain. At the end it takes fewer."""
        starts, stops = np.flatnonzero(np.diff(blank, prepend=False, append=False)).reshape(-1, 2).T
        lengths, images = stops - starts, len(blank)
        is_tail = (stops >= images - _STRAYS_AT_THE_END) & self.is_in_order_of_work
        least = np.where(is_tail, min(_TAIL_SHARE * images, _LONG_TAIL), _STRETCH_SHARE * images)
        elsewhere = (lengths.sum() - lengths + 1) / (images - lengths + 2)
        chance = elsewhere**lengths * np.where(is_tail, 1, images)
        found = np.flatnonzero((lengths >= np.maximum(least, _FEWEST)) & (chance < _CHANCE))
        return range(starts[found[-1]], stops[found[-1]]) if len(found) else None
