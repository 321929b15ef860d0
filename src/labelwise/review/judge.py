"""Gathering the evidence for a review, so that no image is judged by a model that trained on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from labelwise.data.copies import Pictures, contents
from labelwise.data.images import image_problems
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.drawing.captions import file_captions
from labelwise.errors import listed
from labelwise.features.outputs import predict_splits
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.predictor import Predictor
from labelwise.model.assessment import Assessment
from labelwise.review.cross_fit import cross_fit, unbiased_features
from labelwise.review.evidence import Evidence, absolute_paths, rows_among
from labelwise.runs.folder import RunFolder
from labelwise.runs.head_spec import head_spec
from labelwise.runs.migrations import lookalikes
from labelwise.runs.models import load_model
from labelwise.runtime.devices import Runtime


class Judge:
    """A run's model for images that it never trained on, and cross-fitted heads for those it did."""

    def __init__(self, run: RunFolder) -> None:
        self.run, self.settings = run, run.settings()
        self.runtime = Runtime.in_precision_of(self.settings.trainer)
        self.classifier, self._posthoc = load_model(run.path)
        self.labels, self.false_alarm_rate = self.classifier.labels, self._posthoc.false_alarm_rate
        self.untaught = self._posthoc.untaught.mask.nonzero()[:, 0].tolist()
        self.notes: list[str] = []
        self._splits: dict[str, Assessment] = {}

    @cached_property
    def train(self) -> Assessment:
        return self.split("train")

    def split(self, name: str) -> Assessment:
        """What the run stored, with the model's present word on each image that was replaced since."""
        if name not in self._splits:
            self._splits[name] = stored = self.run.predictions(name)
            if replaced := self._renew(stored):
                names = listed(file_captions(stored.images[replaced].tolist()))
                self.notes.append(f"Replaced since training, and so judged anew: {names} ({name}).")
        return self._splits[name]

    def _renew(self, stored: Assessment) -> list[int]:
        """Overwrite the replaced images' rows, and return them."""
        rows = lookalikes.suspects(stored)
        unreadable = image_problems(stored.manifest.take(rows), self.classifier.preprocessing.decoding)
        if not len(rows := np.delete(rows, list(unreadable))):
            return []
        images, frozen = {"replaced": stored.manifest.take(rows)}, self.settings.recipe.frozen
        (fresh,) = predict_splits(self.classifier, images, self.runtime, frozen=frozen).values()
        has_changed = lookalikes.have_changed(stored, rows, fresh)
        rows, fresh = rows[has_changed], fresh.take(has_changed)
        if len(rows):
            fresh = fresh.assessed(self._posthoc.assess(fresh.network)).with_identities()
            for name, values in stored.network.tensors().items():
                values[rows] = getattr(fresh.network, name)
            for name in (stored.columns.keys() & fresh.columns.keys()) - {"group_numbers"}:
                stored.columns[name][rows] = fresh.columns[name]
        return list(rows.tolist())

    def training_images(self, targets: NDArray[np.int8]) -> Evidence:
        table, note = unbiased_features(self.run, self.classifier, self.train, self.runtime)
        self.notes.append(note)
        train = replace(self.train, manifest=replace(self.train.manifest, targets=targets))
        judged = cross_fit(
            train,
            table,
            head_spec(self.run),
            self._posthoc.choice,
            self.settings.seed,
            self.settings.familiarity_basis,
        )
        judged = replace(judged, network=self.train.network)
        return Evidence.on(
            judged, "train", self.false_alarm_rate, by_stand_in=not self.settings.recipe.frozen
        )

    def stored_images(self, split: str) -> Evidence:
        """Flagged as `predict` flags them. What a validation image stored is from a fit that left it out."""
        stored = self.split(split)
        familiarity = self._posthoc.assess(stored.network)["familiarity"].numpy()
        return Evidence.on(stored.with_columns(familiarity=familiarity), split, self.false_alarm_rate)

    def given_images(self, manifests: Sequence[Manifest]) -> list[Evidence]:
        """Any images, less the broken ones. Training images are known by path or as copies, and lead."""
        trained_on, others = [], []
        for manifest in manifests:
            rows = rows_among(self.train.manifest, manifest)
            if (is_new := rows < 0).any():
                rows[is_new] = Pictures.of(manifest.take(is_new)).twins_among(self.train.pictures)
            trained_on.append((manifest.take(rows >= 0), rows[rows >= 0]))
            for batch in self._through_model(manifest.take(rows < 0)):
                twins = np.full(len(batch), -1)
                if self._is_known_by_features:
                    twins = lookalikes.twins_by_features(batch, self.train)
                trained_on.append((batch.manifest.take(twins >= 0), twins[twins >= 0]))
                others.append(Evidence.on(batch.take(twins < 0), "not trained on", self.false_alarm_rate))
        return [*self._as_training_images(trained_on), *others]

    def _as_training_images(self, parts: list[tuple[Manifest, NDArray[np.intp]]]) -> Iterator[Evidence]:
        """Each part is some images, and the rows of the training images that they are."""
        if not any(len(rows) for _, rows in parts):
            return
        # The heads learn from the labels as they are now, which an earlier review may have corrected.
        targets = self.train.targets.copy()
        for given, rows in parts:
            targets[rows] = np.where(given.targets == UNKNOWN, targets[rows], given.targets)
        judged, digests = self.training_images(targets), np.array(self.train.pictures.digests)
        for given, rows in parts:
            own = replace(judged.take(rows), manifest=replace(given, images=absolute_paths(given)))
            own.logits[np.array(contents(given)) != digests[rows]] = np.nan  # A near copy has its own
            yield own.with_columns(names=given.images)

    def _through_model(self, manifest: Manifest) -> Iterator[Assessment]:
        if not len(manifest):
            return
        row_of = {ImageFile.of(manifest, row): row for row in range(len(manifest))}
        for files, outputs in self._predictor.outputs(ImageFiles([manifest])):
            batch = manifest.take(np.array([row_of[file] for file in files]))
            yield Assessment(batch, outputs).assessed(self._posthoc.assess(outputs))

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.classifier, self._posthoc, self.runtime)

    @cached_property
    def _is_known_by_features(self) -> bool:
        return lookalikes.needs_features(self.train)
