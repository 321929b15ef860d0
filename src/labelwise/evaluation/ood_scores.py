"""Every configured OOD score for the stored splits, none fitted or tuned on an image that it scores."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from torch import Tensor

from labelwise.console import progress
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.inference.passes import for_inference, image_batches, outputs_of
from labelwise.model.classifier import Classifier
from labelwise.ood.detector import Detector, NotApplicableError, in_chunks
from labelwise.ood.input_step import SteppingDetector
from labelwise.runs.predictions import Floats, Predictions
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.folds import fold_masks, some_rows
from labelwise.uncertainty.outputs import Outputs

# An OOD set is named after a folder, so no set can have this name.
TEST = "/test"
_VAL = "/val"

# A backward pass keeps every activation, so its batches are small.
_GRADIENT_BATCH = 16

Scores = dict[str, Floats]


def score_splits(
    ood_config: Mapping[str, Any],
    classifier: Classifier,
    train: Predictions,
    val: Predictions,
    measured: Mapping[str, Predictions],
    seed: int,
    runtime: Runtime | None = None,
) -> tuple[Scores, dict[str, Scores], list[str]]:
    """The validation split's scores by name, those of each split in `measured`, and notes for the reader.

    `measured` holds the OOD sets and, under `TEST`, the test split if there is one. With no test split,
    the validation images are the in-distribution side of every comparison.
    """
    scorer = _Scorer(classifier, train, {_VAL: val, **measured}, ood_config["gradients"], seed, runtime)
    scores: dict[str, Scores] = {split: {} for split in scorer.splits}
    for name, detector in build_detectors(ood_config).items():
        try:
            for split, values in scorer.scores(name, detector).items():
                scores[split][name] = _checked(name, values, len(scorer.splits[split]))
        except NotApplicableError as reason:
            scorer.notes.append(f"{name} is left out, since {reason}.")
            for split_scores in scores.values():
                split_scores.pop(name, None)
    return scores.pop(_VAL), scores, scorer.notes


def build_detectors(ood_config: Mapping[str, Any]) -> dict[str, Detector]:
    """The detectors under `scores`, unfitted. Call it before training to refuse a mistake early."""
    entries = {name: entry for name, entry in (ood_config["scores"] or {}).items() if entry is not None}
    if "familiarity" in entries:
        raise LabelwiseError("ood.scores.familiarity: the model's own score has that name. Choose another.")
    return {name: _build(f"ood.scores.{name}", entry) for name, entry in entries.items()}


def _build(option: str, entry: Any) -> Detector:
    try:
        detector = instantiate(entry, _convert_="all") if isinstance(entry, Mapping) else entry
    except InstantiationException as error:
        raise LabelwiseError(f"{option} cannot be built: {error.__cause__ or error}") from error
    if not isinstance(detector, Detector):
        raise LabelwiseError(f"{option}._target_ must name a subclass of labelwise.ood.Detector.")
    return detector


def _checked(name: str, values: Tensor, images: int) -> Floats:
    if values.shape != (images,):
        raise LabelwiseError(
            f"ood.scores.{name} must give one number an image, not shape {tuple(values.shape)}."
        )
    if values.isnan().any():
        raise NotApplicableError("it is NaN for some images")
    return np.asarray(values.detach().float().numpy())


@dataclass
class _Scorer:
    classifier: Classifier
    train: Predictions
    splits: dict[str, Predictions]
    gradients: bool
    seed: int
    runtime: Runtime | None
    notes: list[str] = field(default_factory=list)

    @torch.no_grad()
    def scores(self, name: str, detector: Detector) -> dict[str, Tensor]:
        if detector.fitted_on == "val":
            return self._cross_fitted(detector)
        detector.fit(outputs_of(self.train), self.seed)
        if isinstance(detector, SteppingDetector) and (step := self._chosen_step(name, detector)):
            return {split: self._stepped(name, detector, step, split) for split in self.splits}
        return {split: in_chunks(detector.score, outputs) for split, outputs in self._outputs.items()}

    def _cross_fitted(self, detector: Detector) -> dict[str, Tensor]:
        """Each fold of validation images is scored by a fit on the other folds.

        With no test split, the OOD images are dealt out among the same fits, so that both sides of a
        comparison are scored alike. With one, they and the test images get a fit on all of validation.
        """
        val = self._outputs[_VAL]
        dealt = [_VAL] if TEST in self.splits else list(self.splits)
        folds = {split: fold_masks(len(self.splits[split]), self.seed) for split in dealt}
        scores = {split: torch.empty(len(self.splits[split])) for split in dealt}
        for fold, held_out in enumerate(folds[_VAL]):
            fitted = deepcopy(detector)
            fitted.fit(val[~held_out], self.seed)
            for split in dealt:
                if (rows := folds[split][fold]).any():
                    scores[split][rows] = in_chunks(fitted.score, self._outputs[split][rows]).float()
        if TEST in self.splits:
            detector.fit(val, self.seed)
            rest = {split: outputs for split, outputs in self._outputs.items() if split != _VAL}
            scores |= {split: in_chunks(detector.score, outputs) for split, outputs in rest.items()}
        return scores

    def _chosen_step(self, name: str, detector: SteppingDetector) -> float:
        if not self.gradients:
            self.notes.append(f"{name} takes no input step, since ood.gradients=false.")
            return 0.0
        if len(detector.steps) == 1:
            self.notes.append(f"{name}: input step ε = {detector.steps[0]:g}, as configured.")
            return detector.steps[0]
        source, split = ("validation", self.splits[_VAL]) if TEST in self.splits else ("training", self.train)
        images = split.manifest.take(some_rows(len(split), detector.tuning_images, self.seed).numpy())
        fpr95 = detector.tune(self._model, self._pixels(images, f"Tuning {name}"), self.seed)
        step = min(detector.steps, key=fpr95.__getitem__)
        tried = ", ".join(f"{size:g}: {value:.3f}" for size, value in fpr95.items())
        self.notes.append(
            f"{name}: input step ε = {step:g}, chosen on {len(images):,} {source} images against as many "
            f"synthetic outliers (FPR95 by ε, {tried})."
        )
        return step

    def _stepped(self, name: str, detector: SteppingDetector, step: float, split: str) -> Tensor:
        batches = self._pixels(self.splits[split].manifest, f"{name} on {split.lstrip('/')}")
        return torch.cat([detector.stepped_scores(self._model, pixels, [step])[0] for pixels in batches])

    def _pixels(self, images: Manifest, description: str) -> Iterator[Tensor]:
        batches = image_batches(images, self.classifier.preprocessing, _GRADIENT_BATCH)
        for batch in progress(batches, description, total=-(-len(images) // _GRADIENT_BATCH)):
            yield batch / 255

    def _model(self, pixels: Tensor) -> Outputs:
        """The classifier on its device, for detectors that live on the CPU."""
        outputs = self._network(pixels)
        return Outputs(**{name: value.cpu() for name, value in outputs.tensors().items()})

    @cached_property
    def _network(self) -> Classifier:
        network = for_inference(self.classifier, self.runtime)
        network.half_precision = False  # It would round the smaller steps away.
        return network

    @cached_property
    def _outputs(self) -> dict[str, Outputs]:
        return {split: outputs_of(predictions) for split, predictions in self.splits.items()}
