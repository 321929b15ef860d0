"""Gathering the evidence for a review, so that no image is judged by a model that trained on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labelwise.data.images import image_problems
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.errors import LabelwiseError, listed
from labelwise.evaluation.other_data import SAME_PICTURE
from labelwise.inference.features import predict_splits
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.predictor import Predictor
from labelwise.review.cross_fit import cross_fit, frozen_run_features, unbiased_features
from labelwise.review.evidence import Evidence, absolute_paths, rows_among
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.runs.predictions import Predictions
from labelwise.runs.replaced_images import replaced_rows
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.outputs import ROWS_AT_ONCE

# Stored and new features may differ in number format. On the samples that moves them by up to 0.05,
# and different pictures are at least 0.2 apart.
_SAME_PICTURE_ROUNDED = 0.1


class Judge:
    """A run's model for images that it never trained on, and cross-fitted heads for those it did."""

    def __init__(self, run: RunFolder) -> None:
        self.run, self.settings = run, run.settings()
        self.runtime = Runtime.in_precision_of(self.settings.trainer)
        self._classifier, self._posthoc = load_model(run.path)
        self.labels, self.false_alarm_rate = self._classifier.labels, self._posthoc.false_alarm_rate
        self._reach = _SAME_PICTURE_ROUNDED if self._classifier.source.takes_bfloat16 else SAME_PICTURE
        self.notes: list[str] = []
        self._splits: dict[str, Predictions] = {}

    @cached_property
    def train(self) -> Predictions:
        return self.split("train")

    def split(self, name: str) -> Predictions:
        """What the run stored, with the model's present word on each image that was replaced since."""
        if name not in self._splits:
            self._splits[name] = stored = self.run.predictions(name)
            if replaced := self._renew(stored):
                names = listed(stored.images[replaced])
                self.notes.append(f"Replaced since training, and so judged anew: {names} ({name}).")
        return self._splits[name]

    def _renew(self, stored: Predictions) -> list[int]:
        """Overwrite the replaced images' rows, and return them. With no digests, features tell which."""
        rows = np.array(range(len(stored)) if stored.digests is None else replaced_rows(stored), np.intp)
        unreadable = image_problems(stored.manifest.take(rows), self._classifier.preprocessing.decoding)
        if not len(rows := np.delete(rows, list(unreadable))):
            return []
        images = {"replaced": stored.manifest.take(rows)}
        (fresh,) = predict_splits(
            self._classifier, images, self.runtime, frozen=self.settings.recipe.frozen
        ).values()
        if stored.digests is None:
            spread = np.sqrt(stored.features.var(0).sum())
            has_moved = np.linalg.norm(fresh.features - stored.features[rows], axis=1) >= self._reach * spread
            rows, fresh = rows[has_moved], fresh.take(has_moved)
        if len(rows):
            fresh = fresh.assessed(self._posthoc.assess(fresh.outputs))
            for name, values in vars(fresh).items():
                if isinstance(values, np.ndarray) and (old := getattr(stored, name)) is not None:
                    old[rows] = values
        return list(rows.tolist())

    def training_images(self, targets: NDArray[np.int8]) -> Evidence:
        if frozen := self.settings.recipe.frozen:
            features, note = frozen_run_features(self.run, self._classifier, self.train)
        else:
            features, note = unbiased_features(
                self.settings.backbone, self._classifier, self.train, self.runtime
            )
        self.notes.append(note)
        images = replace(self.train.manifest, targets=targets)
        judged = cross_fit(images, features, self.train.outputs.units, self.settings.seed)
        return Evidence.from_predictions(judged, "train", self.false_alarm_rate, by_stand_in=not frozen)

    def stored_images(self, split: str) -> Evidence:
        stored = self.split(split)
        if stored.calibrated is None or stored.familiarity is None:
            raise LabelwiseError(
                f"{self.run.split_path(split)} is incomplete. Run labelwise evaluate on the run."
            )
        return Evidence.from_predictions(stored, split, self.false_alarm_rate)

    def given_images(self, manifests: Sequence[Manifest]) -> list[Evidence]:
        """Any images, less the broken ones. Training images are known by path or by content, and lead."""
        trained_on, others = [], []
        for manifest in manifests:
            rows = rows_among(self.train.manifest, manifest)
            trained_on.append((manifest.take(rows >= 0), rows[rows >= 0]))
            for batch in self._through_model(manifest.take(rows < 0)):
                twins = self._copies(torch.from_numpy(batch.features))
                trained_on.append((batch.manifest.take(twins >= 0), twins[twins >= 0]))
                evidence = Evidence.from_predictions(batch, "not trained on", self.false_alarm_rate)
                others.append(evidence.take(twins < 0))
        return [*self._as_training_images(trained_on), *others]

    def _as_training_images(self, parts: list[tuple[Manifest, NDArray[np.intp]]]) -> Iterator[Evidence]:
        """Each part is some images, and the rows of the training images that they are."""
        if not any(len(rows) for _, rows in parts):
            return
        # The heads learn from the labels as they are now, which an earlier review may have corrected.
        targets = self.train.targets.copy()
        for given, rows in parts:
            targets[rows] = np.where(given.targets == UNKNOWN, targets[rows], given.targets)
        judged = self.training_images(targets)
        for given, rows in parts:
            paths = absolute_paths(given)
            yield replace(judged.take(rows), images=paths, names=given.images, targets=given.targets)

    def _through_model(self, manifest: Manifest) -> Iterator[Predictions]:
        if not len(manifest):
            return
        row_of = {ImageFile.of(manifest, row): row for row in range(len(manifest))}
        for files, outputs in self._predictor.outputs(ImageFiles([manifest])):
            batch = manifest.take(np.array([row_of[file] for file in files]))
            passed = Predictions(
                **vars(batch), logits=outputs.logits.numpy(), features=outputs.features.numpy()
            )
            yield passed.assessed(self._posthoc.assess(outputs))

    def _copies(self, features: Tensor) -> NDArray[np.intp]:
        """For each image, the training image that it is a copy of, or −1."""
        stored, (centre, norms) = torch.from_numpy(self.train.features), self._centre_and_norms
        # A constant of each row is left out of its distances, so that the stored features need no centring.
        nearest = (norms - 2 * (features - centre) @ stored.T).argmin(1)
        distance = (features - stored[nearest]).norm(dim=1)
        return torch.where(distance < self._reach * norms.mean().sqrt(), nearest, -1).numpy()

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._classifier, self._posthoc, self.runtime)

    @cached_property
    def _centre_and_norms(self) -> tuple[Tensor, Tensor]:
        """The training features' mean, and each one's squared distance from it."""
        features = torch.from_numpy(self.train.features)
        centre = features.mean(0)
        return centre, torch.cat([(block - centre).square().sum(1) for block in features.split(ROWS_AT_ONCE)])
