"""What every reader returns. Nothing after this knows which data set it came from."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelwise.data.matrix import only_rows

PRESENT, ABSENT, UNKNOWN = 1, 0, -1
MAX_LABELS = 30_000

_SURVEYED = 32


@dataclass(frozen=True, eq=False)
class Manifest:
    """N images, K labels, and what is known of each label in each image. `Manifest.of` builds one.

    Args:
        root: The absolute folder that the image names start from.
        images: N names, relative to `root` with forward slashes, or absolute.
        labels: K names.
        targets: N × K, each 1 (present), 0 (absent) or -1 (unknown).
        groups: N names of where the images come from, such as a patient. A blank ties an image to no other.

    Examples:
        >>> pets = Manifest.of("photos", ["a.jpg", "b.jpg"], ["cat", "dog"], [[1, 0], [-1, 1]])
        >>> len(pets), pets.path(1).name, pets.take(slice(1, None)).targets.tolist()
        (2, 'b.jpg', [[-1, 1]])
    """

    root: Path
    images: NDArray[np.str_]
    labels: tuple[str, ...]
    targets: NDArray[np.int8]
    groups: NDArray[np.str_] | None = None

    @classmethod
    def of(
        cls,
        root: Path | str,
        images: ArrayLike,
        labels: tuple[str, ...] | list[str] = (),
        targets: ArrayLike | None = None,
    ) -> Self:
        """A manifest from plain lists. No file is opened.

        Args:
            root: The folder that the image names start from.
            images: N names.
            labels: K names.
            targets: N × K of 1, 0 or -1. With none, every cell is unknown.

        Examples:
            >>> Manifest.of("photos", ["a.jpg"], ["cat", "dog"]).targets.tolist()
            [[-1, -1]]
        """
        names = np.asarray(images, dtype=np.str_)
        shape = (len(names), len(labels))
        cells = np.full(shape, UNKNOWN, np.int8) if targets is None else np.asarray(targets, np.int8)
        return cls(Path(root).absolute(), names, tuple(labels), cells.reshape(shape))

    def path(self, row: int) -> Path:
        """An image's file.

        Args:
            row: Its number.
        """
        return self.root / str(self.images[row])

    def paths(self) -> list[str]:
        """Every image's path as text, which for a large data set is much quicker than `path`."""
        return [os.path.join(self.root, name) for name in self.images.tolist()]  # noqa: PTH118

    def surveyed(self) -> "Manifest":
        """A few images from all over the list, to learn what its files are like."""
        return self.take(slice(None, None, -(-len(self) // _SURVEYED) or 1))

    def take(self, rows: NDArray[Any] | slice) -> Self:
        """Some of the images.

        Args:
            rows: Their numbers, a mask (N,) or a slice.
        """
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, images=self.images[rows], targets=only_rows(self.targets, rows), groups=groups)

    def train_and_val(self, is_held_out: NDArray[np.bool_]) -> dict[str, "Manifest"]:
        """The two sides of a mask of N, by their names."""
        return {"train": self.take(~is_held_out), "val": self.take(is_held_out)}

    def followed_by(self, other: "Manifest") -> Self:
        """The images of both, which have the same labels."""
        names = other.images if other.root == self.root else np.array(other.paths(), np.str_)
        has_groups = self.groups is not None or other.groups is not None
        return replace(
            self,
            images=np.concatenate([self.images, names]),
            targets=np.concatenate([self.targets, other.targets]),
            groups=np.array(self.group_names() + other.group_names(), np.str_) if has_groups else None,
        )

    def group_names(self) -> list[str]:
        return [""] * len(self) if self.groups is None else list(self.groups.tolist())

    def __len__(self) -> int:
        return len(self.images)


@dataclass(frozen=True, eq=False)
class Splits:
    """A data set, as a reader returns it. The splits have the same K labels, in the same order.

    Args:
        train: The images to learn from.
        val: The images to measure on.
        test: More images, which may be unlabelled.
        notes: How the files were read. Training prints these.
        skipped: For each split, how many images `data.missing=skip` left out.
        is_held_out: Whether `val` was taken from the training images, for want of a given one.

    Examples:
        >>> cats = Manifest.of("photos", ["a.jpg", "b.jpg", "c.jpg"], ["cat"], [[1], [0], [1]])
        >>> splits = Splits(train=cats.take(slice(2)), val=cats.take(slice(2, None)))
        >>> {name: split.targets.shape for name, split in splits.named().items()}
        {'train': (2, 1), 'val': (1, 1)}
    """

    train: Manifest
    val: Manifest
    test: Manifest | None = None
    notes: tuple[str, ...] = ()
    skipped: dict[str, int] = field(default_factory=dict)
    is_held_out: bool = False

    @classmethod
    def of(cls, named: dict[str, Manifest], notes: list[str], is_held_out: bool) -> Self:
        """The inverse of `named`."""
        return cls(named["train"], named["val"], named.get("test"), tuple(notes), is_held_out=is_held_out)

    def named(self) -> dict[str, Manifest]:
        splits = {"train": self.train, "val": self.val, "test": self.test}
        return {name: manifest for name, manifest in splits.items() if manifest is not None}
