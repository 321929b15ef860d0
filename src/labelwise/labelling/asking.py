"""What to ask next: a whole image, or one label of a grid of images."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch.nn.functional import normalize

from labelwise.data.manifest import UNKNOWN
from labelwise.labelling.answers import Answers
from labelwise.labelling.groups import Mask
from labelwise.labelling.images import Images
from labelwise.labelling.model import Model
from labelwise.model.features import Rows
from labelwise.uncertainty.questions import choose_questions, question_scores

GRID = 12
FIRST_IMAGES = 24

_VALIDATION_RUN = 10  # Images in a row, so that the kind of work does not change at every step
_SHORTLIST = 240  # Bounds the time that a folder full of near-duplicates can take


@dataclass(frozen=True)
class Question:
    kind: Literal["labels", "image", "grid", "done"]
    labels: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    is_validation: bool = False
    likely: frozenset[int] | None = None  # None: no suggestions


def validation_images_due(training_looks: int) -> int:
    """40 after 250 looks and 300 after 14,400: the share of the work falls as the intervals narrow."""
    return _VALIDATION_RUN * int(2.5 * math.sqrt(training_looks) / _VALIDATION_RUN)


class Asker:
    """For one state of the answers. It never waits: with no features yet, it asks about random images."""

    def __init__(self, answers: Answers, pool: Images, model: Model | None) -> None:
        self.answers, self.pool, self.model = answers, pool, model
        self.unasked, splits = answers.cells[: len(pool)] == UNKNOWN, pool.splits(answers)
        # A source may give a split to an image that it leaves blank.
        self.is_new = (answers.splits[: len(pool)] == "") | self.unasked.all(1)
        self.is_train, self.is_val = splits == "train", splits == "val"

    def question(self, label: str | None = None, validation: bool = False) -> Question:
        """The user may ask for more of one `label`, or for a `validation` image."""
        if not self.answers.labels:
            return Question("labels")
        first = min(FIRST_IMAGES, math.ceil(self.is_train.sum() / 4))
        has_begun = (self.is_train & ~self.is_new).sum() >= first
        is_due = (self.is_val & ~self.is_new).sum() < validation_images_due(self.answers.training_looks)
        return (
            (self._grid(label) if label in self.answers.labels else None)
            or (self._validation_image() if validation or (has_begun and is_due) else None)
            or (None if has_begun else self._training_image())
            or next(filter(None, map(self._grid, self._least_answered_first)), None)
            or self._training_image()
            or self._validation_image()
            or self._whole(self._shuffled(~self.is_train & self.unasked.any(1)))  # Test images
            or Question("done")
        )

    @cached_property
    def _least_answered_first(self) -> list[str]:
        may_ask = (self.is_train & self.pool.features.ready) | (self.is_val & ~self.is_new)
        has_open = self.unasked[may_ask & ~self.pool.broken].any(0)
        order = (-self.unasked.sum(0)).argsort(kind="stable")
        return [self.answers.labels[k] for k in order if has_open[k]]

    def _validation_image(self) -> Question | None:
        return self._whole(self._shuffled(self.is_val & self.is_new))

    def _training_image(self) -> Question | None:
        is_open = self.is_train & self.unasked.any(1)
        varied = self._varied(is_open & self.is_new, self.is_train & ~self.is_new, 1)
        return self._whole(
            np.concatenate([varied, self._shuffled(is_open & self.is_new), self._shuffled(is_open)])
        )

    def _whole(self, candidates: Rows) -> Question | None:
        if (row := next(filter(self.pool.can_be_read, candidates), None)) is None:
            return None
        labels = tuple(self.answers.labels[k] for k in np.flatnonzero(self.unasked[row]))
        return Question("image", labels, (int(row),), not self.is_train[row])

    def _grid(self, label: str) -> Question | None:
        """A label that was added midway takes turns between training and the earlier validation images."""
        unasked = self.unasked[:, self.answers.labels.index(label)]
        askable = self.is_train & unasked & self.pool.features.ready & ~self.pool.broken
        earlier = self._shuffled(self.is_val & ~self.is_new & unasked)[:GRID]
        is_behind = (self.is_val & ~unasked).sum() < (self.is_train & ~unasked).sum()
        if len(earlier) and (is_behind or not askable.any()):
            return Question("grid", (label,), tuple(earlier.tolist()), is_validation=True)
        if self.model and label in self.model.taught and askable[self.model.rows].any():
            return _most_telling(self.model, label, askable, self.pool)
        varied = self._varied(askable, self.is_train & ~unasked, GRID)
        return Question("grid", (label,), tuple(varied.tolist())) if len(varied) else None

    def _shuffled(self, chosen: Mask) -> Rows:
        return self.pool.in_random_order(chosen & ~self.pool.broken)

    def _varied(self, askable: Mask, seen: Mask, count: int) -> Rows:
        """One by one, the image that is most like the images which nothing `seen` is like yet."""
        rows, shown = (
            self._shuffled(each & self.pool.features.ready)[:_SHORTLIST] for each in (askable, seen)
        )
        if not len(rows):
            return rows
        features = self.pool.features.table.pooled[np.concatenate([rows, shown])]
        directions = normalize(features - features.mean(0))
        likeness = (directions @ directions[: len(rows)].T).numpy()
        covered = likeness[len(rows) :].max(0, initial=0)
        chosen: list[int] = []
        for _ in range(min(count, len(rows))):
            gains = (likeness[: len(rows)] - covered).clip(min=0).sum(1)
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
            covered = np.maximum(covered, likeness[chosen[-1]])
        return rows[chosen]


def _most_telling(model: Model, label: str, askable: Mask, pool: Images) -> Question:
    """The likeliest first, so that the ticked ones stand together."""
    places = torch.from_numpy(np.flatnonzero(askable[model.rows]))
    logits = model.logits[:, model.labels.index(label), None]
    places = places[question_scores(logits[places, 0]).topk(min(_SHORTLIST, len(places))).indices]
    rows, logits = model.rows[places.numpy()], logits[places]
    centred, chances = pool.features.table.pooled[rows] - model.mean, logits[:, 0].sigmoid().tolist()
    asked = choose_questions(
        question_scores(logits), torch.ones_like(logits, dtype=torch.bool), centred, GRID
    )
    chosen = sorted((place for place, _ in asked), key=lambda place: -chances[place])
    likely = frozenset(int(rows[place]) for place in chosen if chances[place] > 0.5)
    return Question("grid", (label,), tuple(rows[chosen].tolist()), likely=likely)
