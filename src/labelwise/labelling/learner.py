"""The model that chooses the questions: the head and prior that Finish trains, on the answers so far."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.heads.fitting import fit_head
from labelwise.heads.spec import HeadSpec
from labelwise.labelling.answers import Answers
from labelwise.labelling.images import Images
from labelwise.labelling.names import Names
from labelwise.model.features import Rows
from labelwise.model.heads import new_head
from labelwise.model.probe import Probe

# A head goes on from the last, in a third of the epochs, until the images outgrow those that scaled it.
_WARM_EPOCHS, _MOST_GROWTH = 1 / 3, 1.25
_SCORED_A_STEP = 2048  # A refit waits for at most these
_FIRST_FEATURES = 64  # Fewer would make a poor first grid
_SCALED_BY = 96  # For a head with no answer


@dataclass(frozen=True, eq=False)
class Lesson:
    """All that a fit depends on."""

    labels: tuple[str, ...]
    words: list[str]
    rows: Rows  # Any image with a yes or a no teaches, whatever its side, unless it is for a test.
    targets: NDArray[np.int8]

    @classmethod
    def of(cls, answers: Answers, images: Images, names: Names) -> "Lesson":
        rows = answers.answered[answers.answered < len(images)]
        teaches = np.zeros(len(images), bool)
        teaches[rows] = (answers.cells[rows] > UNKNOWN).any(1) & (answers.splits[rows] != "test")
        rows = images.in_random_order(teaches & images.features.ready)
        return cls(answers.labels, names.words(answers), rows, np.maximum(answers.cells[rows], UNKNOWN))

    def is_like(self, other: "Lesson") -> bool:
        has_answers = np.array_equal(self.rows, other.rows) and np.array_equal(self.targets, other.targets)
        return has_answers and self.has_labels_of(other)

    def has_labels_of(self, other: "Lesson") -> bool:
        return (self.labels, self.words) == (other.labels, other.words)

    def spec(self, usual: HeadSpec, names: Names, images: Images) -> HeadSpec:
        if not names.are_read:
            return usual
        for words in self.words:  # A new name takes a third of a second.
            images.require_unpaused()
            names.direction(words)
        return usual.with_names(names.prior(self.words))


@dataclass(frozen=True, eq=False)
class Model:
    lesson: Lesson
    head: Probe
    scaled_by: int  # How many answered images the head began with
    taught: frozenset[str]  # The labels with a name, or a yes and a no, to learn from
    logits: NDArray[np.float32]  # N × K, from this head or an earlier one. NaN until an image is scored

    def logits_of(self, label: str) -> NDArray[np.float32] | None:
        return self.logits[:, self.lesson.labels.index(label)] if label in self.taught else None


class Learner:
    """Refitting, scoring and computing features take turns, so that a large folder holds up none of them."""

    def __init__(self, images: Images, names: Names, spec: HeadSpec) -> None:
        self.model: Model | None = None
        self._images, self._names, self._spec = images, names, spec
        self._seen: tuple[Answers | None, int] = (None, 0)  # With how many images had features
        self._fits, self._scored_by = 0, np.zeros(len(images), np.int32)

    @property
    def can_begin(self) -> bool:
        return bool(self._images.features.ready.sum() >= _FIRST_FEATURES or not self._images.lacking.any())

    def is_behind(self, answers: Answers) -> bool:
        return self._seen != (answers, self._images.features.ready.sum()) or bool(len(self._stale()))

    def step(self, answers: Answers) -> bool:
        images = self._images
        if self._seen != (seen := (answers, int(images.features.ready.sum()))) and self.can_begin:
            lesson = Lesson.of(answers, images, self._names)
            if not (self.model and lesson.is_like(self.model.lesson)):
                self.model, self._fits = self._fitted(lesson), self._fits + 1
            self._seen = seen
        if self.model and len(rows := self._stale()[:_SCORED_A_STEP]):
            self.model.logits[rows] = self.model.head.outputs(images.table_for_long_work(rows)).logits.numpy()
            self._scored_by[rows] = self._fits
        if images.lacking.any():
            images.compute_some(answers)
        return self.is_behind(answers)

    def _stale(self) -> Rows:
        """The oldest scores first."""
        rows = np.flatnonzero(self._images.features.ready & (self._scored_by < self._fits) & bool(self.model))
        return rows[self._scored_by[rows].argsort(kind="stable")]

    def _fitted(self, lesson: Lesson) -> Model | None:
        images, last, has_names = self._images, self.model, self._names.are_read
        ready = images.in_random_order(images.features.ready)
        if not lesson.labels or len(ready if has_names else lesson.rows) < 2:
            return None
        spec, scaled_by = lesson.spec(self._spec, self._names, images), len(lesson.rows)
        if len(lesson.rows) < 2:
            table = images.table(ready[:_SCALED_BY])
            head = new_head(spec.head, table.pooled.shape[1], len(lesson.labels), "logit", table.channels)
            probe = spec.with_recipe(ridge=1).probe(head, table).eval().requires_grad_(False)
        else:
            start = None
            if last and lesson.has_labels_of(last.lesson) and scaled_by <= _MOST_GROWTH * last.scaled_by:
                start, scaled_by = last.head, last.scaled_by
                spec = replace(spec, epochs=spec.epochs and math.ceil(spec.epochs * _WARM_EPOCHS))
            table = images.table_for_long_work(lesson.rows)
            probe = fit_head(spec, table, torch.from_numpy(lesson.targets), start=start)
        has_both = (lesson.targets == PRESENT).any(0) & (lesson.targets == ABSENT).any(0)
        taught = frozenset(compress(lesson.labels, has_both | has_names))
        return Model(lesson, probe, scaled_by, taught, self._logits_so_far(lesson.labels, taught))

    def _logits_so_far(self, labels: tuple[str, ...], taught: frozenset[str]) -> NDArray[np.float32]:
        if self.model and (self.model.lesson.labels, self.model.taught) == (labels, taught):
            return self.model.logits
        logits = np.full((len(self._images), len(labels)), np.nan, np.float32)
        for column, label in enumerate(labels):
            if self.model and (known := self.model.logits_of(label)) is not None:
                logits[:, column] = known
        return logits
