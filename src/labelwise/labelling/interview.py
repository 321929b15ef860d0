"""The questions in their order, and the steps that answer, skip, undo and redo them."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from labelwise.data.manifest import UNKNOWN
from labelwise.errors import LabelwiseError
from labelwise.labelling import reports
from labelwise.labelling.answers import Answers
from labelwise.labelling.asking import GRID, Asker, Needs, Question
from labelwise.labelling.journal import Entry, Value
from labelwise.labelling.label_changes import require_labels
from labelwise.labelling.reports import Json
from labelwise.labelling.session import Session
from labelwise.labelling.sides import planned_splits

_STEPS_PUT_OFF = 3  # A sample with its skipped images left out would flatter, so they soon come back.
_MOST_REMEMBERED = 1_000

Cell = tuple[int, str, Value | None]


class Wish(BaseModel, frozen=True):
    """What the user would like to be asked. The usual questions follow when there is no more of it."""

    label: str | None = None
    only: Literal["sample", "audit", "asks", "all"] | None = None


class Interview:
    def __init__(self, session: Session) -> None:
        self._session, self._lock = session, threading.RLock()
        self._asked: tuple[object, Question, bool] = (None, Question("done"), True)
        self._skipped: list[tuple[Question, int]] = []  # With the revision at the time
        self._skips = 0
        self._questions: dict[int, Question] = {}  # By the step that answered each

    def question(self, wish: Wish) -> Json:
        """The same until an answer or a verdict comes, so that a reload does not change it."""
        session = self._session
        while session.files.answers.labels and session.is_preparing and not session.batch:
            time.sleep(0.05)
        with self._lock:
            with session.files.lock:
                answers, revision = session.files.answers, session.files.revision
            key = (revision, wish, self._needs(answers), session.images.broken.sum(), self._skips)
            if key != self._asked[0] or self._asked[1].kind == "done":
                self._asked = (key, *self._next(answers, wish))
            _, question, is_granted = self._asked
        return reports.of_question(question, session.images) | {"revision": revision, "granted": is_granted}

    def upcoming(self, wish: Wish) -> Json:
        """A guess at the question after this one, whose pictures the page can fetch meanwhile."""
        asked = self.question(wish)
        cells: list[Cell] = [
            (it["id"], label, "unsure") for it in asked["images"] for label in asked["labels"]
        ]
        answers = self._session.files.answers.after([self._entry(cells)])
        return reports.of_question(self._next(answers, wish)[0], self._session.images)

    def answer(self, cells: Sequence[Cell]) -> Json:
        """A later answer replaces an earlier one, as from another tab."""
        files, asked = self._session.files, self._asked[1]
        with files.lock:
            self._require([row for row, _, _ in cells], [label for _, label, _ in cells])
            saved = self._session.record(self._entry(cells))
            if all(row in asked.rows and label in asked.labels for row, label, _ in cells):
                self._questions[len(files.history.steps) - 1] = asked
        return saved

    def skip(self, rows: Sequence[int], labels: Sequence[str], is_blind: bool) -> Json:
        self._require(rows, labels)
        skipped = Question("grid", tuple(labels), tuple(rows), "sample" if is_blind else None)
        with self._lock:
            self._skipped = [*self._skipped[-_MOST_REMEMBERED:], (skipped, self._session.files.revision)]
            self._skips += 1
        return {}

    def undo(self, number: int | None) -> Json:
        """Takes back a step, by default the user's last, and returns it so that it can be shown again."""
        files, images = self._session.files, self._session.images
        with files.lock:
            number = self._turnable(files.history.to_undo if number is None else number, "undo")
            step, saved = files.history.steps[number], self._session.record(Entry(undone=number))
            answers = files.answers
            told = saved | {"step": reports.of_step(files.history, number, answers, images)}
        cells = [
            (answers.rows[name], label, value) for name, label, value in step.answers if name in answers.rows
        ]
        cells = [cell for cell in cells if cell[0] < len(images) and cell[1] in answers.labels]
        rows = tuple(dict.fromkeys(row for row, _, _ in cells))
        labels = tuple(dict.fromkeys(label for _, label, _ in cells))
        is_open = all(answers.cells[row, answers.labels.index(label)] == UNKNOWN for row, label, _ in cells)
        can_show = bool(cells) and is_open and (len(rows) == 1 or (len(labels) == 1 and len(rows) <= GRID))
        asked = self._questions.get(number) or Question("image" if len(labels) > 1 else "grid")
        again = replace(asked, rows=rows, labels=labels, likely=None)
        return told | {
            "added": step.added,
            "removed": step.removed,
            "answers": [{"image": row, "label": label, "value": value} for row, label, value in cells],
            "question": reports.of_question(again, images) | saved if can_show else None,
        }

    def redo(self, number: int | None) -> Json:
        files = self._session.files
        with files.lock:
            number = self._turnable(files.history.to_redo if number is None else number, "redo")
            saved = self._session.record(Entry(redone=number))
            return saved | {
                "step": reports.of_step(files.history, number, files.answers, self._session.images)
            }

    def _next(self, answers: Answers, wish: Wish) -> tuple[Question, bool]:
        """With whether it is what was wished for."""
        if not answers.labels:
            return Question("labels"), False
        session = self._session
        due = session.files.revision - _STEPS_PUT_OFF
        skipped = [
            question for question, revision in self._skipped if revision > due or not question.is_blind
        ]
        for left_out in (skipped, []) if skipped else ([],):
            asker = Asker(answers, session.images, session.names, session.learner.model, left_out)
            if question := next(filter(None, self._wished(asker, wish)), None):
                return question, True
            if question := next(filter(None, self._usual(asker)), None):
                return question, wish == Wish()
        return Question("done"), wish == Wish()

    def _usual(self, asker: Asker) -> Iterator[Question | None]:
        if batch := self._session.batch:
            yield from batch.audit_questions(asker, None)
            yield from batch.ask_questions(asker, None)
        else:
            yield from asker.questions(self._needs(asker.answers))

    def _needs(self, answers: Answers) -> Needs:
        judgement = self._session.judge.judgement
        return judgement.needs(answers.labels) if judgement else Needs()

    def _wished(self, asker: Asker, wish: Wish) -> Iterator[Question | None]:
        batch, is_label = self._session.batch, wish.label in asker.answers.labels
        if batch and (wish.only == "audit" or is_label):
            yield from batch.audit_questions(asker, wish.label)
        if batch and (wish.only == "asks" or is_label):
            yield from batch.ask_questions(asker, wish.label)
        if wish.label and is_label:
            yield asker.about(wish.label)
        if wish.only == "sample":
            yield asker.of_sample()
        if wish.only == "all":
            yield from asker.questions(Needs())

    def _entry(self, cells: Sequence[Cell]) -> Entry:
        answers, names = self._session.files.answers, self._session.images.names
        splits = planned_splits(answers)
        return Entry(
            answers=[(names[row], label, value) for row, label, value in cells],
            splits={
                names[row]: str(splits[row]) for row, _, value in cells if value and not answers.splits[row]
            },
            chosen=True,
        )

    def _require(self, rows: Sequence[int], labels: Sequence[str]) -> None:
        require_labels(self._session.files.answers, labels)
        if unknown := [row for row in rows if not 0 <= row < len(self._session.images)]:
            raise LabelwiseError(f"No image has the id {unknown[0]}.")

    def _turnable(self, number: int | None, verb: str) -> int:
        history = self._session.files.history
        if number is None or not 0 <= number < len(history.steps):
            raise LabelwiseError(f"There is nothing to {verb}.")
        if (number in history.undone) != (verb == "redo") and number not in history.disputed:
            raise LabelwiseError(f"That step is {'undone' if verb == 'undo' else 'in effect'} already.")
        if not history.can_turn(number):
            raise LabelwiseError("Later steps rest on that change of the labels. Undo those first.")
        return number
