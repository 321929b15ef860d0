"""The images under review, from several splits and folders."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise.data.manifest import Manifest
from labelwise.model.assessment import Assessment
from labelwise.uncertainty.outputs import Outputs


class Evidence(Assessment):
    """Each image as assessed by a model that did not train on it. `images` are absolute paths.

    The `logits` alone are the run's own model's, as `predict` has them, or NaN where those are not known.
    """

    @classmethod
    def on(cls, judged: Assessment, split: str, false_alarm_rate: float, by_stand_in: bool = False) -> Self:
        columns = {name: judged.columns[name] for name in ("a", "b") if name in judged.columns} | {
            "probability": judged.probability,
            "calibrated": judged.calibrated,
            "familiarity": judged.familiarity,
            "is_ood": judged.familiarity < false_alarm_rate,
            "names": judged.images,
            "splits": np.full(len(judged), split),
            "by_stand_in": np.full(len(judged), by_stand_in),
        }
        manifest = replace(judged.manifest, images=absolute_paths(judged.manifest), groups=None, origins=None)
        return cls(manifest, _without_features(judged.network.logits), columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        images, targets = (
            np.concatenate([getattr(it, name) for it in parts]) for name in ("images", "targets")
        )
        columns = {name: np.concatenate([it.columns[name] for it in parts]) for name in parts[0].columns}
        network = _without_features(torch.cat([it.network.logits for it in parts]))
        return cls(replace(parts[0].manifest, images=images, targets=targets), network, columns)

    @property
    def names(self) -> NDArray[np.str_]:
        """As their table or the command line gave them."""
        return self.columns["names"]

    @property
    def splits(self) -> NDArray[np.str_]:
        """train, val or test; for images named to review, train or "not trained on"."""
        return self.columns["splits"]

    @property
    def by_stand_in(self) -> NDArray[np.bool_]:
        """Judged by another network than the run's, so not its prediction."""
        return self.columns["by_stand_in"]

    def annotated(self, targets: NDArray[Any]) -> Self:
        return replace(self, manifest=replace(self.manifest, targets=targets))


def _without_features(logits: torch.Tensor) -> Outputs:
    return Outputs(logits, torch.empty(len(logits), 0))


def absolute_paths(manifest: Manifest) -> NDArray[np.str_]:
    """One spelling for each file, however its folder was reached."""
    real_folder = cache(lambda folder: os.path.realpath(manifest.root / folder))
    parts = map(os.path.split, manifest.images.tolist())
    return np.array([f"{real_folder(folder)}{os.sep}{name}" for folder, name in parts], dtype=np.str_)


def rows_among(known: Manifest, wanted: Manifest) -> NDArray[np.intp]:
    """For each wanted image, the row of `known` that is the same file, or −1."""
    row_of = {path: row for row, path in enumerate(absolute_paths(known).tolist())}
    return np.array([row_of.get(path, -1) for path in absolute_paths(wanted).tolist()], np.intp)
