"""Would more labelled images help? Refits on halves, quarters and eighths of the training images."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from labelwise import console
from labelwise.data.manifest import PRESENT
from labelwise.evaluation.refits import Refits
from labelwise.heads.spec import HeadSpec
from labelwise.metrics.ranking import Array, row_average_precision
from labelwise.model.assessment import Assessment
from labelwise.model.features import FeatureTable
from labelwise.uncertainty.estimators.last_layer import USUAL_RIDGE
from labelwise.uncertainty.folds import shuffled_rows, some_rows

PARTS = (8, 4, 2, 1)
MOST_IMAGES, _MOST_LABELS, _MOST_REFITS = 16_384, 512, 4  # The last is for each size


@dataclass(frozen=True)
class LearningCurve:
    """Each array is sizes × labels, over the labels that the validation images show."""

    images: list[int]
    examples: Array  # A label's training positives
    ap: Array

    @classmethod
    def measure(cls, train: Assessment, val: Assessment, own: Refits | None = None) -> Self:
        """Each size's AP is the mean over refits on parts that share no image, and hardly a group.

        They are of a logistic head on the stored features. The run's `own` is slower, and fitted once a size.
        """
        units = train.outputs.units
        place = shuffled_rows(len(units.bincount()), seed=0).argsort()[units]
        rows = place.argsort(stable=True)[:MOST_IMAGES]  # A group's images stay side by side.
        shown = np.flatnonzero((val.targets == PRESENT).any(0))
        labels = shown[some_rows(len(shown), _MOST_LABELS, seed=0).numpy()]
        targets, pooled = torch.from_numpy(train.targets[:, labels]), train.network.features
        quick = Refits(
            HeadSpec.logistic(USUAL_RIDGE),
            0,
            FeatureTable(pooled),
            targets,
            FeatureTable(val.network.features),
        )
        refits, repeats = (own.of_labels(torch.from_numpy(labels)), 1) if own else (quick, _MOST_REFITS)

        def refitted_ap(part: torch.Tensor) -> Array:
            logits = refits.head(part).outputs(refits.measured).logits
            return row_average_precision(logits.numpy().T, val.targets[:, labels].T)

        ap = [
            np.mean([refitted_ap(part) for part in rows.tensor_split(parts)[:repeats]], 0)
            for parts in console.progress(PARTS, "Training on fewer images")
        ]
        examples = np.outer(1 / np.array(PARTS), (targets[rows] == PRESENT).sum(0).numpy())
        return cls([len(rows) // parts for parts in PARTS], examples, np.array(ap))

    @property
    def rises(self) -> bool:
        """Whether every doubling gains, or the mean gain over all of them is above two standard errors."""
        gains = self.ap[-1] - self.ap[0]
        by_chance = 2 * gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 1 else 0
        return self.always_rises or bool(gains.mean() > by_chance)

    @property
    def always_rises(self) -> bool:
        return bool((np.diff(self.ap.mean(1)) > 0).all())

    def expected_gains(self, examples: Array, ap: Array) -> Array:
        """The AP that labels with so many training examples, and this AP today, gain from twice the images.

        One label's own curve is mostly noise. So a label is taken to close the share of its gap to an AP of 1
        that a doubling closed for all the labels that then had about as many examples.
        """
        counts, label_count = np.unique(examples, return_inverse=True)
        distance = np.subtract.outer(np.log2(1 + counts), np.log2(1 + self.examples[:-1].ravel())) ** 2
        weight = np.exp((distance.min(1, keepdims=True) - distance) / 2)
        gained, gap = weight @ np.diff(self.ap, axis=0).ravel(), weight @ (1 - self.ap[:-1]).ravel()
        return np.asarray((gained / gap.clip(min=1e-9)).clip(0, 1)[label_count] * (1 - ap))
