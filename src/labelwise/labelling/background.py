"""The work that nobody waits for: writing the table, computing features, and refitting."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from labelwise import console
from labelwise.errors import LabelwiseError
from labelwise.labelling.answer_files import AnswerFiles
from labelwise.labelling.answers import Answers
from labelwise.labelling.images import Images
from labelwise.labelling.model import Model, answered_rows
from labelwise.labelling.quality import Meter, Quality

_SECONDS_BETWEEN_TRIES = 1.0
_MORE_FEATURES = 1.25  # With no new answer, it refits once the features have grown by this factor


class Worker:
    """Repeats a step until that finds nothing to do, and again when woken or a second later."""

    def __init__(self, step: Callable[[], bool | None]) -> None:
        self.problem: str | None = None
        self.turn, self.wake = threading.Lock(), threading.Event()  # Hold `turn` to pause it.
        self._step, self._is_stopping = step, False
        self.thread = threading.Thread(target=self._run, daemon=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        self.thread.start()
        try:
            yield
        finally:
            self._is_stopping = True
            self.wake.set()
            self.thread.join()

    def _run(self) -> None:
        console.shows_progress.set(False)
        while not self._is_stopping:
            try:
                with self.turn:
                    has_more, self.problem = self._step(), None
            except LabelwiseError as error:
                if str(error) != self.problem:
                    with suppress(OSError):  # The log may lie on the disk that is full.
                        console.warn(str(error))
                has_more, self.problem = False, str(error)
            self.wake.wait(0.001 if has_more else _SECONDS_BETWEEN_TRIES)  # Never 0: `turn` is not fair.
            self.wake.clear()


class Learner:
    """Refits and features take turns in one thread, so that each has all the cores."""

    def __init__(self, ledger: AnswerFiles, pool: Images) -> None:
        self.model: Model | None = None
        self.quality = Quality()
        self._ledger, self._pool, self._meter = ledger, pool, Meter(pool)
        self._seen: Answers | None = None
        self._lesson: object = None  # What the model was fitted on
        self._featured, self._answered = 0, 0

    @property
    def is_behind(self) -> bool:
        return self._seen is not self._ledger.answers or self._featured < self._pool.features.ready.sum()

    def step(self) -> bool:
        answers, pool = self._ledger.answers, self._pool
        ready = pool.features.ready
        featured, answered = int(ready.sum()), int((ready & (answers.splits[: len(pool)] != "")).sum())
        enough = self._featured * _MORE_FEATURES if pool.lacking.any() else self._featured
        if answers is not self._seen or answered != self._answered or featured > enough:
            self._refit(answers, featured)
            self._seen, self._featured, self._answered = answers, featured, answered
        if not pool.lacking.any():
            return False
        pool.compute_some(answers)
        return True

    def _refit(self, answers: Answers, featured: int) -> None:
        train = answered_rows(answers, self._pool, "train")
        lesson = (
            answers.labels,
            featured,
            train.tobytes(),
            np.ascontiguousarray(answers.targets[train]).tobytes(),
        )
        if lesson != self._lesson:  # An answer about a validation image changes only the quality.
            self.model, self._lesson = Model.fit(answers, self._pool, self.model), lesson
        self.quality = self._meter(answers, self.model) if self.model else Quality()
