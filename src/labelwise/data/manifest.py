"""What every reader returns. Nothing after this knows which data set it came from."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelwise.data.matrix import all_absent, only_rows

PRESENT, ABSENT, UNKNOWN = 1, 0, -1
# Where a cell's value comes from: a person, a person whom a model chose to ask, or a model.
GIVEN, ASKED, BY_MODEL = 0, 1, 2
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
        origins: N × K, each 0 (a person gave it), 1 (a person answered what a model chose to ask) or
            2 (a model decided it). With none, a person gave them all.
        keyword_paths: Such as `Animals|Birds|kite`, for the labels that were read with one.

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
    origins: NDArray[np.int8] | None = None
    keyword_paths: tuple[str, ...] = ()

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
        origins = None if self.origins is None else only_rows(self.origins, rows)
        images, targets = self.images[rows], only_rows(self.targets, rows)
        return replace(self, images=images, targets=targets, groups=groups, origins=origins)

    def in_labels(
        self, labels: tuple[str, ...], targets: NDArray[np.int8], column_of: dict[int, int]
    ) -> Self:
        """The same images with other columns.

        Args:
            labels: K names.
            targets: N × K.
            column_of: For each of these that the manifest has, its column so far. Any other is a model's
                wherever the image has a model's cell.
        """
        if self.origins is None:
            return replace(self, labels=labels, targets=targets)
        origins = np.repeat(self.origins.max(1, keepdims=True, initial=GIVEN), len(labels), axis=1)
        origins[:, list(column_of)] = self.origins[:, list(column_of.values())]
        return replace(self, labels=labels, targets=targets, origins=origins)

    def measurable(self) -> NDArray[np.bool_]:
        """The images that may validate, calibrate or promise: no model decided or chose a cell of them."""
        return np.ones(len(self), bool) if self.origins is None else np.asarray(~self.origins.any(1))

    def by_people(self) -> Self:
        """With what a model decided unknown."""
        if self.origins is None:
            return self
        return replace(self, targets=np.where(self.origins == BY_MODEL, np.int8(UNKNOWN), self.targets))

    def all_origins(self) -> NDArray[np.int8]:
        """`origins`, written out even where a person gave every cell."""
        return all_absent(*self.targets.shape) if self.origins is None else self.origins

    def train_and_val(self, is_held_out: NDArray[np.bool_]) -> dict[str, "Manifest"]:
        """The two sides of a mask of N, by their names."""
        return {"train": self.take(~is_held_out), "val": self.take(is_held_out)}

    def followed_by(self, other: "Manifest") -> Self:
        """The images of both, which have the same labels."""
        names = other.images if other.root == self.root else np.array(other.paths(), np.str_)
        has_groups = self.groups is not None or other.groups is not None
        has_origins = self.origins is not None or other.origins is not None
        return replace(
            self,
            images=np.concatenate([self.images, names]),
            targets=np.concatenate([self.targets, other.targets]),
            groups=np.array(self.group_names() + other.group_names(), np.str_) if has_groups else None,
            origins=np.concatenate([self.all_origins(), other.all_origins()]) if has_origins else None,
            keyword_paths=tuple(dict.fromkeys(self.keyword_paths + other.keyword_paths)),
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
