"""The run that a card is about, with what several of its sections read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from labelwise.data.manifest import PRESENT
from labelwise.evaluation.refits import Refits, run_features
from labelwise.evaluation.tagging import Estimate, Tagging
from labelwise.heads.held_out import HeldOut
from labelwise.inference.promises import Grant, Promise
from labelwise.metrics.ranking import Array
from labelwise.model.assessment import Assessment
from labelwise.report.runs import Run
from labelwise.report.section import Share
from labelwise.runs.head_spec import head_spec

WEAK_F1 = 0.5


@dataclass(frozen=True, eq=False)
class Subject:
    run: Run
    suffix: str = ""  # For the names of its files

    @cached_property
    def val(self) -> Assessment:
        return self.run.val()

    @cached_property
    def tagging(self) -> Tagging:
        return tagging_of(self.val)

    @cached_property
    def _train(self) -> Assessment:
        return self.run.folder.predictions("train", features=False)

    @cached_property
    def named_refits(self) -> Refits | None:
        """Of the run's own head, if that began from the labels' names."""
        if not self.run.record.get("names"):
            return None
        train, val = map(self.run.folder.predictions, ("train", "val"))
        inputs, measured = run_features(self.run.folder, train=train, val=val)
        return Refits(
            head_spec(self.run.folder), self.run.seed, inputs, torch.from_numpy(train.targets), measured
        )

    @cached_property
    def training_positives(self) -> Array:
        return np.asarray((self._train.targets == PRESENT).sum(0))

    @cached_property
    def never_predicted(self) -> Array:
        return np.asarray(~self.val.predicted.any(0))

    @cached_property
    def f1(self) -> Array:
        """Of each label; NaN for one that is neither present nor tagged."""
        with np.errstate(invalid="ignore"):
            return np.asarray(
                2 * self.tagging.right.sum(0) / (self.tagging.tagged.sum(0) + self.tagging.present.sum(0))
            )

    @cached_property
    def worst_first(self) -> list[int]:
        """The labels by F1, and among equals, those with the most mistakes first."""
        return list(np.lexsort((-(self.tagging.tagged != self.tagging.present).sum(0), self.f1)))

    @property
    def weak(self) -> list[str]:
        return [self.val.labels[k] for k in self.worst_first if self.f1[k] < WEAK_F1]

    @cached_property
    def _held_out(self) -> HeldOut:
        return HeldOut.of(self.val, self._train)

    @cached_property
    def unfamiliar(self) -> Array:
        return np.asarray(self.val.familiarity < self.run.config["false_alarm_rate"])

    def grant(self, precision: float | None, recall: float | None) -> Grant:
        rate = self.run.config["false_alarm_rate"]
        return Promise(precision, recall, per_label=False).granted(self._held_out, self.val.labels, rate)

    def decisions(self, precision: float | None, recall: float | None) -> Array:
        """What `predict` would answer for the validation images."""
        arrays = map(torch.from_numpy, (self.val.calibrated, self.unfamiliar))
        return self.grant(precision, recall).decide(*arrays).numpy()


def tagging_of(split: Assessment) -> Tagging:
    return Tagging.of(split.predicted, split.targets, split.units)


def share(estimate: Estimate) -> Share:
    return Share(estimate[0], low=estimate[1], high=estimate[2])
