"""One sitting at the app: the work in the background, and what it has found so far."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from labelwise.config import Settings
from labelwise.data.cache import key_of
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.errors import LabelwiseError, listed
from labelwise.heads.spec import HeadSpec
from labelwise.labelling import random_sample, reports
from labelwise.labelling.answer_files import AnswerFiles
from labelwise.labelling.batch import Batch
from labelwise.labelling.copies import CopyFinder
from labelwise.labelling.finishing import Finisher
from labelwise.labelling.gallery import Opinions
from labelwise.labelling.images import Images
from labelwise.labelling.journal import Entry
from labelwise.labelling.judge import LEVEL, Judge
from labelwise.labelling.learner import Learner
from labelwise.labelling.names import Names
from labelwise.labelling.reports import Json
from labelwise.labelling.worker import Worker
from labelwise.uncertainty.folds import FOLDS


class Session:
    def __init__(self, files: AnswerFiles, settings: Settings, batch: Batch | None = None) -> None:
        self.files, self.batch, self.names = files, batch, Names(settings)
        self.images = images = Images(files.table.parent, list(files.answers.rows), settings)
        spec = HeadSpec.of(settings)
        self.learner = Learner(images, self.names, spec)
        self.judge = Judge(images, self.names, spec, settings.promise_folds or FOLDS)
        self.finisher, self._copies = Finisher(images), CopyFinder(files, images)
        self._identity = key_of(str(files.table), images.names)
        if drawn := random_sample.newly_drawn(files.answers, images):  # Their answers came from elsewhere.
            files.record(Entry(drawn=drawn, outside=True))

        self._learning = Worker(lambda: self.learner.step(files.answers))
        self._workers = [
            Worker(files.keep_table),
            Worker(self._copies.step),
            self._learning,
            Worker(lambda: self.judge.step(files.answers)),
            Worker(self.names.load_encoder),
            *([Worker(lambda: batch.audit(files.answers))] if batch else []),
        ]

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as workers:
            for worker in self._workers:
                workers.enter_context(worker.running())
            try:
                yield
            finally:
                self.images.is_paused = True

    @contextmanager
    def standing_still(self) -> Iterator[int]:
        """The table is whole and stays so, and training has the processor. The journal takes answers."""
        self.images.is_paused = True
        with ExitStack() as turns:
            for worker in self._workers:
                turns.enter_context(worker.turn)
            self.images.is_paused = False
            self._copies.catch_up()
            with self.files.lock:
                self.files.keep_table()
                self._require_trainable()
                revision = self.files.revision
            yield revision

    @property
    def is_preparing(self) -> bool:
        """Whether the first features are on their way."""
        return not (self.learner.can_begin or self._learning.problem or self.images.is_paused)

    @property
    def opinions(self) -> Opinions:
        return Opinions(self.files.answers, self.learner.model, self.judge.judgement, self.batch)

    def record(self, entry: Entry) -> Json:
        """A step also takes into the random sample whatever it has made ready for that."""
        with self.files.lock:
            if entry.answers or entry.changes_labels:
                after = self.files.answers.after([entry := entry.model_copy(update={"chosen": True})])
                entry = entry.model_copy(update={"drawn": random_sample.newly_drawn(after, self.images)})
            self.files.record(entry)
            saved = {"revision": self.files.revision}
        for worker in self._workers:
            worker.wake.set()
        return saved

    def state(self) -> Json:
        files, images, batch, attempt = self.files, self.images, self.batch, self.finisher.attempt
        with files.lock:
            answers, revision, history = files.answers, files.revision, files.history
            can_undo, can_redo = history.to_undo is not None, history.to_redo is not None
            disputed = [reports.of_step(history, number, answers, images) for number in history.disputed]
        # In this order, or the last features could come in between, and an old verdict pass for final.
        unprepared, is_learning = int(images.lacking.sum()), self.learner.is_behind(answers)
        is_judging = self.judge.is_behind(answers) or bool(batch and batch.is_behind(answers))
        is_refitting, judgement = is_learning or is_judging or self._copies.is_behind, self.judge.judgement
        return {
            "revision": revision,
            "identity": self._identity,
            "table": str(files.table),
            "tags": batch and str(batch.path),
            "level": LEVEL,
            "knows_words": self.names.are_read,
            "images": len(images),
            "unreadable": int(images.broken.sum()),
            "unprepared": unprepared,
            "learning": is_learning,
            "refitting": is_refitting,
            "finishing": bool(attempt and not attempt.outcome.done()),
            "finish": attempt and attempt.plain(),
            "can_undo": can_undo,
            "can_redo": can_redo,
            "disputed": disputed,
            "answers": int((answers.cells[answers.answered] != UNKNOWN).sum()),
            "looks": answers.looks,
            "undrawn": random_sample.unanswered(answers, images),
            "labels": reports.of_labels(answers, images, self.names.described(answers), judgement, batch),
            "quality": {
                "images": judgement.images if judgement else 0,
                "groups": judgement.groups if judgement else 0,
                "map": judgement and judgement.map,
            },
            "problems": list(dict.fromkeys(worker.problem for worker in self._workers if worker.problem)),
        }

    def _require_trainable(self) -> None:
        answers = self.files.answers
        train = answers.cells[answers.sides == "train"]
        if (train > UNKNOWN).any(1).sum() < 2:
            raise LabelwiseError("There is nothing to learn from yet. Answer some questions first.")
        only_yes = (train == PRESENT).any(0) & ~(train == ABSENT).any(0)
        if lacking := [label for label, is_so in zip(answers.labels, only_yes, strict=True) if is_so]:
            raise LabelwiseError(
                f"No training image is known to lack “{listed(lacking)}”. Answer more, or remove it."
            )
