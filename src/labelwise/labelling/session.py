"""One sitting at the app: all that the page, or a script, can ask for and do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.matching import match_labels
from labelwise.data.table.text import label_name
from labelwise.errors import LabelwiseError, listed
from labelwise.labelling.answer_files import AnswerFiles
from labelwise.labelling.asking import Asker, Question
from labelwise.labelling.background import Learner, Worker
from labelwise.labelling.copies import CopyFinder
from labelwise.labelling.images import Images
from labelwise.labelling.journal import Entry, Value
from labelwise.labelling.table import reads_back
from labelwise.review.thumbnails import packed_heat

MOST_LABELS, LONGEST_LABEL = 1_000, 100

Json = dict[str, Any]


class Session:
    def __init__(self, ledger: AnswerFiles, pool: Images) -> None:
        self.ledger, self.pool, self.learner = ledger, pool, Learner(ledger, pool)
        self.is_finishing = False
        self._keeping, self._learning = Worker(ledger.keep_table), Worker(self.learner.step)
        self._copies = CopyFinder(ledger, pool)
        self._comparing = Worker(self._copies.step)
        self._asked: tuple[object, Question] = (None, Question("done"))

    @property
    def _workers(self) -> tuple[Worker, ...]:
        return self._keeping, self._comparing, self._learning

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._keeping.running(), self._comparing.running(), self._learning.running():
            yield

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """The table is complete and can be trained on, and nothing changes it during the block."""
        with self.ledger.lock:
            self.is_finishing = True
        try:
            with self._keeping.turn, self._comparing.turn, self._learning.turn:
                self._copies.catch_up()
                self.ledger.keep_table()
                self._require_trainable()
                yield
        except BaseException:
            self.is_finishing = False
            raise

    def state(self) -> Json:
        with self.ledger.lock:
            answers, revision, can_undo = (
                self.ledger.answers,
                self.ledger.revision,
                bool(self.ledger.undoable),
            )
        # In this order, or the last features could come in between, and an old quality pass for final.
        unprepared = int(self.pool.lacking.sum())
        is_refitting = self._copies.is_behind and self._comparing.thread.is_alive()
        is_refitting |= self.learner.is_behind and self._learning.thread.is_alive()
        cells, quality = answers.cells[answers.splits != ""], asdict(self.learner.quality)
        precisions = quality.pop("labels")
        counts = zip(
            answers.labels, *((cells == code).sum(0).tolist() for code in (PRESENT, ABSENT)), strict=True
        )
        return {
            "revision": revision,
            "table": str(self.ledger.table),
            "images": len(self.pool),
            "unreadable": int(self.pool.broken.sum()),
            "unprepared": unprepared,
            "refitting": bool(is_refitting),
            "finishing": self.is_finishing,
            "can_undo": can_undo,
            "answers": int((cells != UNKNOWN).sum()),
            "looks": answers.looks,
            "labels": [
                {"name": name, "yes": yes, "no": no, "ap": precisions.get(name)} for name, yes, no in counts
            ],
            "quality": quality,
            "problems": [worker.problem for worker in self._workers if worker.problem],
        }

    def question(self, label: str | None, validation: bool) -> Json:
        """The same until something is answered, so that a reload does not change it."""
        with self.ledger.lock:
            key = (self.ledger.revision, label, validation, self.pool.broken.sum())
            if key != self._asked[0]:
                asker = Asker(self.ledger.answers, self.pool, self.learner.model)
                self._asked = (key, asker.question(label, validation))
            return self._described(self._asked[1]) | {"revision": self.ledger.revision}

    def upcoming(self, label: str | None, validation: bool) -> Json:
        """A guess at the question after this one, whose pictures the page can fetch meanwhile."""
        asked = self.question(label, validation)
        entry = self._entry(
            [(image["id"], each, "unsure") for image in asked["images"] for each in asked["labels"]]
        )
        asker = Asker(self.ledger.answers.after([entry]), self.pool, self.learner.model)
        return self._described(asker.question(label, validation))

    def heat(self, row: int, label: str) -> Json | None:
        """None for a validation image: it would be a suggestion."""
        model = self.learner.model
        if not (model and label in model.taught and self.pool.splits(self.ledger.answers)[row] == "train"):
            return None
        heat = self.pool.heat(row, model.head, model.labels.index(label))
        return None if heat is None else packed_heat(heat)

    def add_labels(self, names: Sequence[str]) -> Json:
        with self.ledger.lock:
            labels = list(self.ledger.answers.labels)
            if len(labels) + len(names) > MOST_LABELS:
                raise LabelwiseError(f"The limit is {MOST_LABELS:,} labels.")
            for name in map(label_name, names):
                if not (0 < len(name) <= LONGEST_LABEL) or any(ord(each) < 32 for each in name):
                    raise LabelwiseError(f"A label's name has 1 to {LONGEST_LABEL} printable characters.")
                if match_labels([name], labels):
                    raise LabelwiseError(f"“{name}” is a label already.")
                labels.append(name)
            added = labels[len(self.ledger.answers.labels) :]
            if not reads_back(labels):
                odd = [name for name in added if not reads_back([name])] or added
                raise LabelwiseError(
                    f"A table with the label “{listed(odd)}” would be misread. Choose another name."
                )
            return self._record(Entry(added=added))

    def remove_label(self, name: str) -> Json:
        with self.ledger.lock:
            self._require_labels([name])
            return self._record(Entry(removed=[name]))

    def answer(self, answers: Sequence[tuple[int, str, Value]]) -> Json:
        """A later answer replaces an earlier one, as from another tab."""
        with self.ledger.lock:
            self._require_labels([label for _, label, _ in answers])
            if unknown := [row for row, _, _ in answers if not 0 <= row < len(self.pool)]:
                raise LabelwiseError(f"No image has the id {unknown[0]}.")
            return self._record(self._entry(answers))

    def undo(self) -> Json:
        """Takes back the last step, and returns it so that it can be shown again."""
        with self.ledger.lock:
            if not (entry := self.ledger.undoable):
                raise LabelwiseError("There is nothing to undo.")
            saved, answers = self._record(Entry(undo=True)), self.ledger.answers
        cells = [(answers.rows.get(name, -1), label, value) for name, label, value in entry.answers]
        cells = [cell for cell in cells if 0 <= cell[0] < len(self.pool)]
        rows = tuple(dict.fromkeys(row for row, _, _ in cells))
        labels = tuple(dict.fromkeys(label for _, label, _ in cells))
        is_validation = bool((self.pool.splits(answers)[list(rows)] != "train").any())
        question = Question("image" if len(rows) == 1 else "grid", labels, rows, is_validation)
        can_show = bool(cells) and 1 in (len(rows), len(labels))
        return saved | {
            "added": entry.added,
            "removed": entry.removed,
            "answers": [{"image": row, "label": label, "value": value} for row, label, value in cells],
            "question": self._described(question) | saved if can_show else None,
        }

    def _entry(self, answers: Sequence[tuple[int, str, Value]]) -> Entry:
        names, splits = self.pool.names, self.pool.splits(self.ledger.answers)
        if not (
            asked := self._asked[1]
        ).is_validation:  # A copy that came to light since may have moved them.
            splits[list(asked.rows)] = "train"
        return Entry(
            answers=[(names[row], label, value) for row, label, value in answers],
            splits={
                names[row]: str(splits[row]) for row, _, _ in answers if not self.ledger.answers.splits[row]
            },
        )

    def _record(self, entry: Entry) -> Json:
        if self.is_finishing:
            raise LabelwiseError("The tagger is being trained, so nothing can be changed now.")
        self.ledger.record(entry)
        for worker in self._workers:
            worker.wake.set()
        return {"revision": self.ledger.revision}

    def _described(self, question: Question) -> Json:
        likely = question.likely
        return {
            "kind": question.kind,
            "validation": question.is_validation,
            "labels": question.labels,
            "images": [
                {"id": row, "name": self.pool.names[row], "likely": None if likely is None else row in likely}
                for row in question.rows
            ],
        }

    def _require_labels(self, names: Sequence[str]) -> None:
        if unknown := set(names).difference(self.ledger.answers.labels):
            raise LabelwiseError(f"There is no label “{listed(sorted(unknown))}”.")

    def _require_trainable(self) -> None:
        answers = self.ledger.answers
        train, val = (answers.cells[answers.splits == split] for split in ("train", "val"))
        if (train > UNKNOWN).any(1).sum() < 2:
            raise LabelwiseError("There is nothing to learn from yet. Answer some questions first.")
        if "val" not in self.pool.splits(answers):
            raise LabelwiseError(
                "Every image is a copy of a training image or shares its group, so none can measure "
                "the tagger. Add other images, or start again with data.group=none."
            )
        if not (val == PRESENT).any():
            raise LabelwiseError("No validation image shows a label yet. Tag some validation images first.")
        only_yes = (train == PRESENT).any(0) & ~(train == ABSENT).any(0)
        if lacking := [label for label, is_so in zip(answers.labels, only_yes, strict=True) if is_so]:
            raise LabelwiseError(
                f"No training image is known to lack “{listed(lacking)}”. Answer more, or remove it."
            )
