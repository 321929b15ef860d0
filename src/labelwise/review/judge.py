"""Gathering the evidence for a review, so that no image is judged by a model that trained on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor

from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.predictor import Predictor
from labelwise.inference.result import Result
from labelwise.review.cross_fit import cross_fit, unbiased_features
from labelwise.review.evidence import Evidence, absolute_paths
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.runs.predictions import Predictions

# Two images are one picture when their features are this close, as a share of the features' spread.
_SAME_PICTURE = 0.01


class Judge:
    """A run's model for images that it never trained on, and cross-fitted heads for those it did."""

    def __init__(self, run: RunFolder) -> None:
        self.run, self.config = run, run.config()
        self._classifier, self._posthoc = load_model(run.path)
        self.labels = self._classifier.labels
        self.notes: list[str] = []

    @cached_property
    def train(self) -> Predictions:
        return self.run.predictions("train")

    def training_images(self, targets: NDArray[np.int8]) -> Evidence:
        features, note = unbiased_features(self.config, self._classifier.preprocessing, self.train)
        self.notes.append(note)
        judged = cross_fit(features, targets, self.config["seed"])
        manifest = replace(self.train.manifest, targets=targets)
        evidence = self._evidence(
            manifest, "train", judged.probability, judged.probability, judged.a, judged.b, judged.familiarity
        )
        return replace(evidence, by_stand_in=np.full(len(manifest), not self.config["recipe"]["frozen"]))

    def stored_images(self, split: str) -> Evidence:
        stored = self.run.predictions(split, features=False)
        if stored.calibrated is None or stored.familiarity is None:
            raise LabelwiseError(
                f"{self.run.split_path(split)} is incomplete. Run labelwise evaluate on the run."
            )
        beta = (stored.estimated_a, stored.estimated_b)
        return self._evidence(
            stored.manifest, split, expit(stored.logits), stored.calibrated, *beta, stored.familiarity
        )

    def given_images(self, manifests: Sequence[Manifest]) -> Evidence:
        """Any images, in order, less the broken ones. Training images are known by path or by content."""
        train_row = {path: row for row, path in enumerate(absolute_paths(self.train.manifest).tolist())}
        parts, twins = [], []
        for manifest in manifests:
            known = np.array([train_row.get(path, -1) for path in absolute_paths(manifest).tolist()], np.intp)
            parts.append(self._unjudged(manifest.take(known >= 0)))
            twins.append(known[known >= 0])
            for part, twin in self._through_model(manifest.take(known < 0)):
                parts.append(part)
                twins.append(twin)
        return self._with_cross_fitted(Evidence.joined(parts), np.concatenate(twins))

    def _through_model(self, manifest: Manifest) -> Iterator[tuple[Evidence, NDArray[np.intp]]]:
        """Each batch's evidence, and for each image the training image that it is a copy of, or −1."""
        if not len(manifest):
            return
        row_of = {ImageFile.of(manifest, row): row for row in range(len(manifest))}
        for files, outputs in self._predictor.outputs(ImageFiles([manifest])):
            batch = manifest.take(np.array([row_of[file] for file in files]))
            result = Result.of(self._posthoc.assess(outputs), batch.images.tolist(), self.labels)
            beta = (result.a, result.b)
            evidence = self._evidence(
                batch, "not trained on", result.probability, result.calibrated, *beta, result.familiarity
            )
            yield evidence, self._copies(outputs.features)

    def _copies(self, features: Tensor) -> NDArray[np.intp]:
        centre, stored, norms = self._centred_features
        nearest = (norms - 2 * (features - centre) @ stored.T).argmin(1)
        distance = (features - centre - stored[nearest]).norm(dim=1)
        return torch.where(distance < _SAME_PICTURE * norms.mean().sqrt(), nearest, -1).numpy()

    def _with_cross_fitted(self, evidence: Evidence, twins: NDArray[np.intp]) -> Evidence:
        rows = np.flatnonzero(twins >= 0)
        if not len(rows):
            return evidence
        # The heads learn from the labels as they are now, which an earlier review may have corrected.
        targets, given = self.train.targets.copy(), evidence.targets[rows]
        targets[twins[rows]] = np.where(given >= 0, given, targets[twins[rows]])
        judged = self.training_images(targets).take(twins[rows])
        judged = replace(judged, names=evidence.names[rows], paths=evidence.paths[rows], targets=given)
        return Evidence.joined([judged, evidence.take(twins < 0)])

    def _unjudged(self, manifest: Manifest) -> Evidence:
        blank = np.zeros(manifest.targets.shape, np.float32)
        return self._evidence(
            manifest, "train", blank, blank, None, None, np.zeros(len(manifest), np.float32)
        )

    def _evidence(
        self,
        manifest: Manifest,
        split: str,
        probability: NDArray[np.float32],
        calibrated: NDArray[np.float32],
        a: NDArray[np.float32] | None,
        b: NDArray[np.float32] | None,
        familiarity: NDArray[np.float32],
    ) -> Evidence:
        no_beta = np.broadcast_to(np.float32(np.nan), probability.shape)
        return Evidence(
            labels=self.labels,
            names=manifest.images,
            paths=absolute_paths(manifest),
            splits=np.full(len(manifest), split),
            targets=manifest.targets,
            probability=probability,
            calibrated=calibrated,
            a=no_beta if a is None else a,
            b=no_beta if b is None else b,
            familiarity=familiarity,
            is_ood=familiarity < self.false_alarm_rate,
            by_stand_in=np.zeros(len(manifest), np.bool_),
        )

    @property
    def false_alarm_rate(self) -> float:
        return self._posthoc.false_alarm_rate

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._classifier, self._posthoc)

    @cached_property
    def _centred_features(self) -> tuple[Tensor, Tensor, Tensor]:
        features = torch.from_numpy(self.train.features)
        centred = features - features.mean(0)
        return features.mean(0), centred, centred.norm(dim=1).square()
