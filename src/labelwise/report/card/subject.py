"""The run that a card is about, with what several of its sections read."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from labelwise.data.manifest import PRESENT
from labelwise.evaluation.refits import Refits, run_features
from labelwise.evaluation.tagging import Estimate, Tagging
from labelwise.evaluation.work import Work
from labelwise.heads.posthoc import PostHoc
from labelwise.inference.promises import Grant, Promise
from labelwise.metrics.ranking import Array
from labelwise.model.assessment import Assessment
from labelwise.report.runs import Run
from labelwise.report.section import Share
from labelwise.runs.head_spec import head_spec
from labelwise.runs.models import load_posthoc

LEVEL = 0.9  # The precision and recall by which a model is judged
USUAL = Promise(LEVEL, LEVEL)


@dataclass(frozen=True, eq=False)
class Subject:
    run: Run
    suffix: str = ""  # For the names of its files
    _grants: dict[Promise, Grant] = field(default_factory=dict, init=False)

    @cached_property
    def posthoc(self) -> PostHoc:
        return load_posthoc(self.run.folder.path)

    @cached_property
    def val(self) -> Assessment:
        """As `predict` has them. The stored columns differ, since each is from a fit that left it out."""
        stored = self.run.folder.predictions("val")
        return stored.assessed(self.posthoc.assess(stored.network))

    @cached_property
    def tagging(self) -> Tagging:
        return tagging_of(self.val)

    @cached_property
    def named_refits(self) -> Refits | None:
        """Of the run's own head, if that began from the labels' names."""
        if not self.run.record.get("names"):
            return None
        train = self.run.folder.predictions("train")
        inputs, measured = run_features(self.run.folder, train=train, val=self.val)
        return Refits(
            head_spec(self.run.folder), self.run.seed, inputs, torch.from_numpy(train.targets), measured
        )

    @cached_property
    def training_positives(self) -> Array:
        return np.asarray((self.run.folder.predictions("train", features=False).targets == PRESENT).sum(0))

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

    def grant(self, promise: Promise = USUAL) -> Grant:
        if promise not in self._grants:
            held_out, rate = self.posthoc.held_out, self.posthoc.false_alarm_rate
            self._grants[promise] = promise.granted(held_out, self.val.labels, rate)
        return self._grants[promise]

    def work(self, promise: Promise = USUAL) -> Work:
        """What `predict` answers for the validation images."""
        arrays = map(torch.from_numpy, (self.val.calibrated, self.val.is_ood))
        return Work(self.grant(promise).decide(*arrays).numpy(), self.val.targets)

    def labels_with(self, verdict: str) -> list[str]:
        return [label for label, its in self.grant().verdicts.items() if its.word == verdict]


def tagging_of(split: Assessment) -> Tagging:
    return Tagging.of(split.predicted, split.targets, split.units)


def share(estimate: Estimate) -> Share:
    return Share(estimate[0], low=estimate[1], high=estimate[2])
