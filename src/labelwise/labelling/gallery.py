"""Every image with its answers and the model's tags, and the filters and searches over them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy.special import expit

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.text import folded
from labelwise.data.tags.stretch import YES
from labelwise.errors import LabelwiseError
from labelwise.labelling import search
from labelwise.labelling.answers import CODES, VALUES, Answers
from labelwise.labelling.batch import Batch
from labelwise.labelling.groups import Mask
from labelwise.labelling.images import Images
from labelwise.labelling.judge import Judgement
from labelwise.labelling.learner import Model
from labelwise.labelling.names import Names
from labelwise.model.features import Rows

LONGEST_SEARCH = 200


class Filter(BaseModel, frozen=True):
    """With no `label`, a `state` holds for any of an image's labels, and `unanswered` for all of them."""

    label: str | None = None
    state: Literal["yes", "no", "unsure", "unanswered", "tagged", "disagrees"] | None = None
    name: str = Field(default="", max_length=LONGEST_SEARCH)
    words: str = Field(default="", max_length=LONGEST_SEARCH)
    like: int | None = Field(default=None, ge=0)
    step: int | None = Field(default=None, ge=0)  # Of the history


@dataclass(frozen=True, eq=False)
class Opinions:
    """What a model says of each image: a batch's, if there is one, and otherwise the app's own.

    A fit knows its own answers by heart. So an answered image has the opinion of one that left it out.
    """

    answers: Answers
    model: Model | None
    judgement: Judgement | None
    batch: Batch | None

    def of(self, label: str, rows: Rows) -> tuple[NDArray[np.float32], Mask]:
        """Their logits, which are NaN where there is none, and which of them it tags."""
        if self.batch and (column := self._in_batch.get(label)) is not None:
            return self.batch.logits[rows, column], self.batch.decisions[rows, column] == YES
        if not self.model or (own := self.model.logits_of(label)) is None:
            return np.full(len(rows), np.nan, np.float32), np.zeros(len(rows), bool)
        logits = own[rows]
        if self.judgement and (left_out := self.judgement.logits_of(label, rows)) is not None:
            logits = np.where(np.isnan(left_out), logits, left_out)
        return logits, logits > 0

    @cached_property
    def _in_batch(self) -> dict[str, int]:
        return self.batch.columns(self.answers) if self.batch else {}


class Gallery:
    def __init__(self, images: Images, names: Names) -> None:
        self._images, self._names = images, names
        self._file_names = [folded(name) for name in images.names]

    def found(self, wanted: Filter, opinions: Opinions, among: Mask) -> Rows:
        """The best match first. With no search that is the label's likeliest, or else the first by name."""
        among = among & self._in_state(wanted, opinions)
        for part in folded(wanted.name).split():
            among &= np.fromiter((part in name for name in self._file_names), bool, len(among))
        if wanted.like is not None:
            return self._like(wanted.like, among)
        if wanted.words.strip():
            if not self._names.are_read:
                raise LabelwiseError("This backbone knows no words. Search by file name, or by likeness.")
            return search.by_direction(self._images, self._names.sought(wanted.words), among)[0]
        rows = np.flatnonzero(among)
        return rows[(-opinions.of(wanted.label, rows)[0]).argsort(kind="stable")] if wanted.label else rows

    def described(self, rows: Rows, opinions: Opinions, also: set[str]) -> list[dict[str, Any]]:
        """Each with its answers, and the probabilities of its tags, its yeses and the labels in `also`."""
        answers = opinions.answers
        images: list[dict[str, Any]] = [
            {"id": row, "name": self._images.names[row], "answers": {}, "tags": [], "chances": {}}
            for row in rows.tolist()
        ]
        for label, cells in zip(answers.labels, answers.cells[rows].T, strict=True):
            logits, is_tagged = opinions.of(label, rows)
            for place in np.flatnonzero(cells != UNKNOWN):
                images[place]["answers"][label] = VALUES[cells[place]]
            for place in np.flatnonzero(is_tagged):
                images[place]["tags"].append(label)
            for place in np.flatnonzero(
                np.isfinite(logits) & (is_tagged | (cells == PRESENT) | (label in also))
            ):
                images[place]["chances"][label] = round(float(expit(logits[place])), 3)
        return images

    def _in_state(self, wanted: Filter, opinions: Opinions) -> Mask:
        answers, state, count = opinions.answers, wanted.state, len(self._images)
        is_found = np.full(count, state is None)
        if state is None:
            return is_found
        rows = np.arange(count) if state == "tagged" else answers.answered[answers.answered < count]
        for label in [wanted.label] if wanted.label else answers.labels:
            cells = answers.cells[rows, answers.labels.index(label)]
            if state == "unanswered":
                is_found[rows] |= cells != UNKNOWN
            elif state == "tagged":
                is_found[rows] |= opinions.of(label, rows)[1] & (cells == UNKNOWN)
            elif state == "disagrees":
                logits, is_tagged = opinions.of(label, rows)
                is_found[rows] |= np.where(is_tagged, cells == ABSENT, (cells == PRESENT) & (logits <= 0))
            else:
                is_found[rows] |= cells == CODES[state]
        return ~is_found if state == "unanswered" else is_found

    def _like(self, row: int, among: Mask) -> Rows:
        if row >= len(self._images):
            raise LabelwiseError(f"No image has the id {row}.")
        if self._images.lacking[row]:
            self._images.compute(np.array([row]))
        if not self._images.features.ready[row]:
            raise LabelwiseError(f"{self._images.names[row]} cannot be read.")
        return search.by_likeness(self._images, row, among)
