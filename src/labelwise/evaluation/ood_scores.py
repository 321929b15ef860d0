"""Every configured OOD score for the stored splits, none fitted or tuned on an image that it scores."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from labelwise import plugins
from labelwise.config import OodSettings
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.features.decoding import load_slices
from labelwise.features.formats import for_input_gradients
from labelwise.model.assessment import Assessment, Floats
from labelwise.model.classifier import Classifier
from labelwise.model.scaling import Scaling
from labelwise.ood import LastLayer
from labelwise.ood.detector import Detector, NotApplicableError, in_chunks
from labelwise.ood.input_step import Model, SteppingDetector
from labelwise.runs.predictions import OOD
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.folds import cross_fitted, fold_numbers, some_rows
from labelwise.uncertainty.heads import Head
from labelwise.uncertainty.outputs import Columns
from labelwise.uncertainty.spatial import SpatialHead

# A backward pass keeps every activation, so its batches are small.
_GRADIENT_BATCH = 16

Scores = dict[str, Floats]


def score_splits(
    ood: OodSettings, classifier: Classifier, splits: dict[str, Assessment], seed: int, runtime: Runtime
) -> tuple[dict[str, Scores], list[str]]:
    """The scores of each split but the training one, and notes for the reader.

    A score that the splits come with is kept. With no test split, the validation images are the
    in-distribution side of every comparison.
    """
    measured = {split: predictions for split, predictions in splits.items() if split != "train"}
    scorer = _Scorer(classifier, splits["train"], measured, ood.gradients, seed, runtime)
    scores: dict[str, Scores] = {split: {} for split in measured}
    for name, detector in build_detectors(ood).items():
        try:
            found = scorer.scores(name, detector)
            checked = {split: _checked(name, values, len(measured[split])) for split, values in found.items()}
        except NotApplicableError as reason:
            scorer.notes.append(f"{name} is left out, since {reason}.")
        else:
            for split, values in checked.items():
                scores[split][name] = values
    return scores, scorer.notes


def build_detectors(ood: OodSettings) -> dict[str, Detector]:
    """The detectors under `scores`, unfitted. Call it before training to refuse a mistake early."""
    entries = {name: entry for name, entry in (ood.scores or {}).items() if entry}
    if "familiarity" in entries:
        raise LabelwiseError("ood.scores.familiarity: the model's own score has that name. Choose another.")
    return {name: plugins.build(f"ood.scores.{name}", entry, Detector) for name, entry in entries.items()}


@torch.no_grad()
def last_layer(classifier: Classifier) -> LastLayer:
    """A copy of the head's linear layer, on the CPU, that takes the features unscaled."""
    head = classifier.head
    if type(head).forward not in (Head.forward, SpatialHead.forward):
        raise NotApplicableError("this head has a `forward` of its own, and no linear layer to read")
    layer = head.linear.weight.detach(), head.linear.bias.detach()
    if isinstance(classifier.scaling, Scaling):
        layer = classifier.scaling.pooled.folded_into(*layer)
    weight, bias = (part.cpu().clone().unflatten(0, (len(classifier.labels), -1)) for part in layer)
    return LastLayer(weight, bias, head.link)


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
    train: Assessment
    splits: dict[str, Assessment]
    gradients: bool
    seed: int
    runtime: Runtime
    notes: list[str] = field(default_factory=list)

    @torch.no_grad()
    def scores(self, name: str, detector: Detector) -> dict[str, Tensor]:
        if name in self.splits["val"].scores:
            return {split: torch.from_numpy(stored.scores[name]) for split, stored in self.splits.items()}
        if detector.reads_head:
            detector.head = last_layer(self.classifier)
        if detector.fitted_on == "val":
            return self._cross_fitted(detector)
        detector.fit(self.train.outputs, self.seed)
        if isinstance(detector, SteppingDetector) and (step := self._chosen_step(name, detector)):
            return {split: self._stepped(name, detector, step, split) for split in self.splits}
        return {split: in_chunks(detector.score, each.outputs) for split, each in self.splits.items()}

    def _cross_fitted(self, detector: Detector) -> dict[str, Tensor]:
        """Each fold of validation images is scored by a fit on the other folds.

        With no test split, the OOD images are dealt out among the same fits, so that both sides of a
        comparison are scored alike. With one, they and the test images get a fit on all of validation.
        """
        val = self.splits["val"].outputs
        dealt = ["val"] if "test" in self.splits else list(self.splits)
        outputs = [self.splits[split].outputs for split in dealt]
        sizes, first = list(map(len, outputs)), dealt.index("val")

        def scored(held_out: Tensor) -> Columns:
            masks, fitted = held_out.split(sizes), deepcopy(detector)
            fitted.fit(val[~masks[first]], self.seed)
            parts = [each[rows] for each, rows in zip(outputs, masks, strict=True) if rows.any()]
            return {"score": torch.cat([in_chunks(fitted.score, part).float() for part in parts])}

        folds = torch.cat([fold_numbers(each.units, self.seed) for each in outputs])
        scores = dict(zip(dealt, cross_fitted(folds, scored)["score"].split(sizes), strict=True))
        if rest := [split for split in self.splits if split not in dealt]:
            detector.fit(val, self.seed)
            scores |= {split: in_chunks(detector.score, self.splits[split].outputs) for split in rest}
        return scores

    def _chosen_step(self, name: str, detector: SteppingDetector) -> float:
        if not self.gradients:
            self.notes.append(f"{name} takes no input step, since ood.gradients=false.")
            return 0.0
        if len(detector.steps) == 1:
            self.notes.append(f"{name}: input step ε = {detector.steps[0]:g}, as configured.")
            return detector.steps[0]
        source, split = (
            ("validation", self.splits["val"]) if "test" in self.splits else ("training", self.train)
        )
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
        batches = self._pixels(self.splits[split].manifest, f"{name} on {split.removeprefix(OOD)}")
        return torch.cat([detector.stepped_scores(self._model, pixels, [step])[0] for pixels in batches])

    def _pixels(self, images: Manifest, title: str) -> Iterator[Tensor]:
        slices = ranks.batches(len(images), _GRADIENT_BATCH)
        batches = load_slices(images, slices, self.classifier.preprocessing, self.runtime, title)
        return (batch / 255 for batch in batches)

    @cached_property
    def _model(self) -> Model:
        return for_input_gradients(self.classifier, self.runtime).outputs_on_cpu
