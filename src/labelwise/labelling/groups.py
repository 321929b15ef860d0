"""Which images are not independent, such as a patient's or a picture's copies, and which are set aside."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.sampling import VALIDATION_SHARE

Mask = NDArray[np.bool_]
Numbers = NDArray[np.intp]


def draws(images: Iterable[str]) -> NDArray[np.uint64]:
    """A random number for each image, which is the same at every start."""
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in images)
    return np.array([int.from_bytes(digest) for digest in digests], np.uint64)


@dataclass(frozen=True, eq=False)
class Groups:
    """They are numbered in a random order, in which their sizes have no say."""

    numbers: Numbers  # For each image

    @classmethod
    def of(cls, images: Sequence[str], numbers: Numbers) -> Self:
        """A group draws by its first image. `numbers` go from 0 with no gap."""
        firsts = np.unique(numbers, return_index=True)[1]
        return cls(draws(images[row] for row in firsts.tolist()).argsort().argsort()[numbers])

    def with_more(self, images: int) -> Self:
        """Each new image is a group of its own."""
        return type(self)(np.concatenate([self.numbers, len(self.numbers) + np.arange(images)]))

    def touched_by(self, chosen: Mask) -> Mask:
        """The images whose group has one of the chosen."""
        is_touched = np.zeros(self.numbers.max(initial=0) + 1, bool)
        is_touched[self.numbers[chosen]] = True
        return is_touched[self.numbers]

    @property
    def are_shared(self) -> Mask:
        """The images whose group has others."""
        return np.asarray(np.bincount(self.numbers)[self.numbers] > 1)

    def spread(self) -> Self:
        """In an order whose first fifth is every fifth group of this one."""
        every = round(1 / VALIDATION_SHARE)
        return type(self)(
            (np.arange(self.numbers.max(initial=0) + 1) % every)
            .argsort(kind="stable")
            .argsort()[self.numbers]
        )

    def drawn(self, among: Mask, wanted: int | None = None) -> Mask:
        """About so many of these images, by default a fifth, in whole groups. Never all, and never most."""
        total = int(among.sum())
        wanted = round(VALIDATION_SHARE * total) if wanted is None else wanted
        sizes = np.bincount(self.numbers[among], minlength=self.numbers.max(initial=0) + 1)
        sizes[2 * sizes > total] = 0
        ends = sizes.cumsum()
        is_first = (ends == sizes) & (wanted > 0)
        is_taken = (sizes > 0) & (is_first | ((ends - sizes / 2 < wanted) & (ends < total)))
        return np.asarray(among & is_taken[self.numbers])
