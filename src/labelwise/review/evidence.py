"""What the review page is made from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import Manifest

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Evidence:
    """N images by K labels, each image judged by a model that did not train on it."""

    labels: tuple[str, ...]

    names: NDArray[np.str_]  # As the page shows them
    paths: NDArray[np.str_]  # Absolute
    splits: NDArray[
        np.str_
    ]  # train, val or test; for images that were named to review, train or "not trained on"
    targets: NDArray[np.int8]

    probability: Floats
    calibrated: Floats
    a: Floats  # NaN where there is no Beta
    b: Floats
    familiarity: Floats
    is_ood: NDArray[np.bool_]
    by_stand_in: NDArray[np.bool_]  # Judged by another network than the run's, so not its prediction

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in cls._arrays()}
        return cls(parts[0].labels, **columns)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self._arrays()})

    @classmethod
    def _arrays(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name != "labels"]

    def __len__(self) -> int:
        return len(self.names)


def absolute_paths(manifest: Manifest) -> NDArray[np.str_]:
    """One spelling for each file, however its folder was reached."""
    real_folder = cache(lambda folder: os.path.realpath(manifest.root / folder))
    parts = map(os.path.split, manifest.images.tolist())
    return np.array([f"{real_folder(folder)}{os.sep}{name}" for folder, name in parts], dtype=np.str_)
