"""What every reader returns. Nothing after this knows which data set it came from."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

PRESENT, ABSENT, UNKNOWN = 1, 0, -1
MAX_LABELS = 30_000


@dataclass(frozen=True, eq=False)
class Manifest:
    """Images, label names, and the N×K matrix of PRESENT, ABSENT or UNKNOWN."""

    root: Path
    images: NDArray[np.str_]  # Relative to `root`, with forward slashes, or absolute
    labels: tuple[str, ...]
    targets: NDArray[np.int8]

    @classmethod
    def of(
        cls,
        root: Path | str,
        images: ArrayLike,
        labels: tuple[str, ...] | list[str] = (),
        targets: ArrayLike | None = None,
    ) -> Self:
        """A manifest from plain lists. With no `targets`, every cell is unknown."""
        names = np.asarray(images, dtype=np.str_)
        shape = (len(names), len(labels))
        cells = np.full(shape, UNKNOWN, np.int8) if targets is None else np.asarray(targets, np.int8)
        return cls(Path(root).absolute(), names, tuple(labels), cells.reshape(shape))

    def path(self, row: int) -> Path:
        return self.root / str(self.images[row])

    def paths(self) -> list[str]:
        """Every image's path as text, which for a large data set is much quicker than `path`."""
        return [os.path.join(self.root, name) for name in self.images.tolist()]  # noqa: PTH118

    def take(self, rows: NDArray[Any] | slice) -> Self:
        return replace(self, images=self.images[rows], targets=self.targets[rows])

    def __len__(self) -> int:
        return len(self.images)


@dataclass(frozen=True, eq=False)
class Splits:
    """A data set. The splits share their labels, and `test` may be unlabelled."""

    train: Manifest
    val: Manifest
    test: Manifest | None = None
    notes: tuple[str, ...] = ()  # How the files were read; training prints these
    skipped: dict[str, int] = field(default_factory=dict)  # Images left out by data.missing=skip

    def named(self) -> dict[str, Manifest]:
        splits = {"train": self.train, "val": self.val, "test": self.test}
        return {name: manifest for name, manifest in splits.items() if manifest is not None}
