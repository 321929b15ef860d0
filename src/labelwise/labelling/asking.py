"""What to ask next: a grid that teaches one label, or some of the random sample, for the verdicts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.labelling import random_sample, search
from labelwise.labelling.answers import Answers
from labelwise.labelling.groups import Mask
from labelwise.labelling.images import Images
from labelwise.labelling.learner import Model
from labelwise.labelling.names import Names
from labelwise.labelling.sides import planned_splits
from labelwise.model.features import Rows
from labelwise.uncertainty.questions import question_scores
from labelwise.uncertainty.selection import distinct_first

GRID = 12

_SHORTLIST = 240  # Bounds the time that a folder full of near-duplicates can take
_MOST_GRIDS = 4  # For the same random images. With more labels, a whole image at a time is quicker.
_SAMPLE_SHARE = 3  # The sample's work for each unit of teaching: a verdict takes more answers than a model
_MOST_WITHOUT_A_NO = 4 * GRID  # Then the label may well be in every image.
_SURE = 2.2  # The logit of 0.9. An answer that the model is surer of teaches little.

Purpose = Literal["likeliest", "doubtful", "unlikeliest", "varied", "sample", "audit", "asks"]


@dataclass(frozen=True)
class Question:
    kind: Literal["labels", "image", "grid", "done"]
    labels: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    purpose: Purpose | None = None
    likely: frozenset[int] | None = None  # None: no suggestions

    @classmethod
    def grid(
        cls, label: str, rows: Rows, purpose: Purpose, logits: NDArray[np.float32] | None = None
    ) -> "Question | None":
        """With `logits` the likeliest come first, so that the ticked ones stand together."""
        if not len(rows):
            return None
        if logits is None:
            return cls("grid", (label,), tuple(rows.tolist()), purpose)
        ordered = rows[(-logits).argsort(kind="stable")]
        return cls("grid", (label,), tuple(ordered.tolist()), purpose, frozenset(rows[logits > 0].tolist()))

    @property
    def is_blind(self) -> bool:
        """Its answers measure a model, so the user must not see what that says."""
        return self.purpose in ("sample", "audit")


@dataclass(frozen=True)
class Needs:
    """What the verdicts so far call for."""

    accepted: frozenset[str] = frozenset()
    more_sample: bool = True


class Asker:
    """For one state of the answers. It never waits for a fit."""

    def __init__(
        self, answers: Answers, images: Images, names: Names, model: Model | None, skipped: Sequence[Question]
    ) -> None:
        self.answers, self._images, self._names = answers, images, names
        self._model, self._skipped = model, skipped

    def questions(self, needs: Needs) -> Iterator[Question | None]:
        """The best first. Each label begins with two grids, and then teaching and the sample take turns."""
        needy = [label for label in self._least_taught_first if label not in needs.accepted]
        yield from (self.about(label) for label, count in self._asked_of.items() if not count)
        yield from (self.about(label, only_doubts=True) for label in needy if self._asked_of[label] <= GRID)
        yield from (self._unlikeliest(label) for label in needy if self._asked_of[label] < _MOST_WITHOUT_A_NO)
        if needs.more_sample and self._is_sample_due:
            yield self.of_sample()
        yield from (self.about(label, only_doubts=True) for label in needy)
        if needs.more_sample:
            yield self.of_sample()

    def about(self, label: str, *, only_doubts: bool = False) -> Question | None:
        """The likeliest images until one has the label, and then those that the model is least sure of."""
        column = self.answers.labels.index(label)
        askable = self.open(label) & self._images.features.ready
        askable = spared if (spared := askable & ~self._spared).any() else askable & (self._splits != "test")
        logits = self._model.logits_of(label) if self._model else None
        scored = np.flatnonzero(askable & np.isfinite(logits)) if logits is not None else np.arange(0)
        has_yes = PRESENT in self.answers.cells[self.answers.answered, column]
        if self._names.are_read and not (self._asked_of[label] and len(scored)):
            direction = self._names.direction(self._names.words(self.answers)[column])
            rows, of_names = search.by_direction(self._images, direction, askable)
            return self._distinct(label, rows[: len(of_names)], of_names, "likeliest")
        if logits is None or not len(scored):
            return Question.grid(label, self._varied(askable, ~self.open(label)), "varied")
        if only_doubts and not (np.abs(logits[scored]) < _SURE).any():
            return None
        scores = torch.from_numpy(logits[scored])
        best = (question_scores(scores) if has_yes else scores).topk(min(_SHORTLIST, len(scored))).indices
        rows = scored[best.numpy()]
        return self._distinct(label, rows, logits[rows], "doubtful" if has_yes else "likeliest")

    def _unlikeliest(self, label: str) -> Question | None:
        """For a label that has only yeses, since Finish cannot train it."""
        cells = self.answers.cells[self.answers.answered, self.answers.labels.index(label)]
        if ABSENT in cells or not self._model or (logits := self._model.logits_of(label)) is None:
            return None
        rows = np.flatnonzero(self.open(label) & ~self._spared & np.isfinite(logits))
        rows = rows[logits[rows].argsort()[:GRID]]
        return Question.grid(label, rows, "unlikeliest", logits[rows])

    def of_sample(self) -> Question | None:
        """Nothing if the next of it was skipped: to go past would leave the hard images out."""
        rows, cells = random_sample.waiting(self.answers, self._images), self.answers.cells
        lacking = (row for row in map(int, rows) if UNKNOWN in cells[row])
        if (first := next(filter(self._images.can_be_read, lacking), None)) is None:
            return None
        labels = tuple(self.answers.labels[column] for column in np.flatnonzero(cells[first] == UNKNOWN))
        if not self.open(labels[0])[first]:
            return None
        if len(labels) > _MOST_GRIDS:
            return Question("image", labels, (first,), "sample")
        return Question.grid(labels[0], rows[self.open(labels[0])[rows]][:GRID], "sample")

    def open(self, label: str) -> Mask:
        """The images that can be asked about for it."""
        is_open = self.answers.cells[: len(self._images), self.answers.labels.index(label)] == UNKNOWN
        is_open[[row for each in self._skipped if label in each.labels for row in each.rows]] = False
        return np.asarray(is_open & ~self._images.broken)

    @cached_property
    def _asked_of(self) -> dict[str, int]:
        counts = (self.answers.cells[self.answers.answered] != UNKNOWN).sum(0).tolist()
        return self._with_skipped(counts)

    @cached_property
    def _least_taught_first(self) -> list[str]:
        return sorted(
            self.answers.labels, key=self._with_skipped(self.answers.chosen.sum(0).tolist()).__getitem__
        )

    def _with_skipped(self, counts: list[int]) -> dict[str, int]:
        by_label = dict(zip(self.answers.labels, counts, strict=True))
        for question in self._skipped:
            for label in by_label.keys() & question.labels:
                by_label[label] += len(question.rows)
        return by_label

    @property
    def _is_sample_due(self) -> bool:
        """In runs of a grid's images, so that the kind of work does not change at every step."""
        answers, rows = self.answers, self.answers.answered
        drawn = (answers.at_random[rows].all(1) & answers.steps[rows].any(1)).sum()
        labels = len(answers.labels)
        glances = min(labels, _MOST_GRIDS + labels / 10)  # What a whole image costs, where a tile costs 1
        return bool(drawn < GRID * math.ceil(_SAMPLE_SHARE * answers.chosen.sum() / (GRID * glances)))

    @cached_property
    def _splits(self) -> NDArray[np.str_]:
        return planned_splits(self.answers)[: len(self._images)]

    @cached_property
    def _spared(self) -> Mask:
        """One chosen answer would take such an image's whole group out of validation."""
        is_shared = self.answers.groups.are_shared[: len(self._images)]
        return np.asarray((self._splits == "test") | ((self._splits == "val") & is_shared))

    def _distinct(
        self, label: str, rows: Rows, logits: NDArray[np.float32], purpose: Purpose
    ) -> Question | None:
        """The first of these, with near-duplicates only if nothing else is left."""
        pooled = self._images.features.table.pooled
        usual = pooled[self._images.in_random_order(self._images.features.ready)[:_SHORTLIST]].mean(0)
        distinct, alike = distinct_first(torch.arange(len(rows)), pooled[rows] - usual, GRID)
        places = (distinct + alike)[:GRID]
        return Question.grid(label, rows[places], purpose, logits[places])

    def _varied(self, askable: Mask, seen: Mask) -> Rows:
        """With no name to go by: one by one, the image most like those that nothing `seen` is like."""
        images = self._images
        rows, shown = (
            images.in_random_order(it & images.features.ready)[:_SHORTLIST] for it in (askable, seen)
        )
        if not len(rows):
            return rows
        features = images.features.table.pooled[np.concatenate([rows, shown])]
        directions = normalize(features - features.mean(0))
        likeness = (directions @ directions[: len(rows)].T).numpy()
        covered = likeness[len(rows) :].max(0, initial=0)
        chosen: list[int] = []
        for _ in range(min(GRID, len(rows))):
            gains = (likeness[: len(rows)] - covered).clip(min=0).sum(1)
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
            covered = np.maximum(covered, likeness[chosen[-1]])
        return rows[chosen]
