"""A thread for work that nobody waits for: writing the table, computing features, fitting."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from labelwise import console
from labelwise.errors import LabelwiseError

_SECONDS_BETWEEN_TRIES = 1.0
_NICENESS = 10  # So that a request comes before a refit


class GivenUp(Exception):  # noqa: N818 - it is no error
    """Ends a long step early, since the app is stopping or needs the processor for Finish."""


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
        if sys.platform == "linux":  # Elsewhere a priority is the whole process's.
            os.nice(_NICENESS)
        while not self._is_stopping:
            try:
                with self.turn:
                    has_more, self.problem = self._step(), None
            except GivenUp:
                has_more = False
            except LabelwiseError as error:
                if str(error) != self.problem:
                    with suppress(OSError):  # The log may lie on the disk that is full.
                        console.warn(str(error))
                has_more, self.problem = False, str(error)
            self.wake.wait(0.001 if has_more else _SECONDS_BETWEEN_TRIES)  # Never 0: `turn` is not fair.
            self.wake.clear()
