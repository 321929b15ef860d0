"""Predictions from several splits and folders, with what a review must know beside them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from labelwise.data.manifest import Manifest
from labelwise.runs.predictions import Floats, Predictions


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence(Manifest):
    """Each image as judged by a model that did not train on it. `images` are absolute paths."""

    names: NDArray[np.str_]  # As the page shows them
    splits: NDArray[np.str_]  # train, val or test; for images named to review, train or "not trained on"
    is_ood: NDArray[np.bool_]
    by_stand_in: NDArray[np.bool_]  # Judged by another network than the run's, so not its prediction
    logits: Floats
    estimated_a: Floats  # NaN where there is no Beta
    estimated_b: Floats
    calibrated: Floats
    familiarity: Floats

    @classmethod
    def from_predictions(
        cls, judged: Predictions, split: str, false_alarm_rate: float, by_stand_in: bool = False
    ) -> Self:
        assert judged.calibrated is not None
        assert judged.familiarity is not None
        no_beta = np.broadcast_to(np.float32(np.nan), judged.logits.shape)
        return cls(
            **vars(replace(judged.manifest, images=absolute_paths(judged.manifest), groups=None)),
            logits=judged.logits,
            estimated_a=no_beta if judged.estimated_a is None else judged.estimated_a,
            estimated_b=no_beta if judged.estimated_b is None else judged.estimated_b,
            calibrated=judged.calibrated,
            familiarity=judged.familiarity,
            names=judged.images,
            splits=np.full(len(judged), split),
            is_ood=judged.familiarity < false_alarm_rate,
            by_stand_in=np.full(len(judged), by_stand_in),
        )

    @cached_property
    def probability(self) -> Floats:
        return np.asarray(expit(self.logits))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        each = [part._arrays() for part in parts]
        arrays: dict[str, Any] = {name: np.concatenate([part[name] for part in each]) for name in each[0]}
        return replace(parts[0], **arrays)

    def take(self, rows: NDArray[Any] | slice) -> Self:
        return replace(self, **{name: array[rows] for name, array in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def absolute_paths(manifest: Manifest) -> NDArray[np.str_]:
    """One spelling for each file, however its folder was reached."""
    real_folder = cache(lambda folder: os.path.realpath(manifest.root / folder))
    parts = map(os.path.split, manifest.images.tolist())
    return np.array([f"{real_folder(folder)}{os.sep}{name}" for folder, name in parts], dtype=np.str_)


def rows_among(known: Manifest, wanted: Manifest) -> NDArray[np.intp]:
    """For each wanted image, the row of `known` that is the same file, or −1."""
    row_of = {path: row for row, path in enumerate(absolute_paths(known).tolist())}
    return np.array([row_of.get(path, -1) for path in absolute_paths(wanted).tolist()], np.intp)
