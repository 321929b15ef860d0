"""Finish: training the tagger, and tagging the whole folder with it. The page only watches."""

import shlex
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal

from labelwise.errors import LabelwiseError
from labelwise.inference.verdicts import ACCEPT
from labelwise.labelling.final_tags import Decisions
from labelwise.labelling.images import Images
from labelwise.labelling.judge import LEVEL
from labelwise.runs.folder import RunFolder

_SECONDS_BETWEEN_LOOKS = 0.2  # Windows delivers Ctrl-C only between waits.

Stage = Literal["training", "tagging", "done", "failed"]


@dataclass(frozen=True)
class Tagger:
    """A finished run, and what it makes of the folder."""

    run: RunFolder
    decisions: Decisions

    @property
    def commands(self) -> list[str]:
        """A promise is proposed only if some label would earn it."""
        folder = shlex.quote(str(self.run))
        promise = f" --precision {LEVEL} --recall {LEVEL}" * (ACCEPT in self.decisions.verdicts)
        return [
            f"labelwise predict {folder} NEW_IMAGES --out tags.csv{promise}",
            f"labelwise review {folder}",
        ]


@dataclass
class Attempt:
    revision: int  # Of the answers that it trains on
    stage: Stage = "training"
    began: float = field(default_factory=time.monotonic)
    outcome: Future[Tagger] = field(default_factory=Future)

    def plain(self) -> dict[str, Any]:
        seconds = round(time.monotonic() - self.began)
        told = {"stage": self.stage, "revision": self.revision, "seconds": seconds}
        if self.stage == "failed":
            return told | {"error": str(self.outcome.exception())}
        if self.stage != "done":
            return told
        tagger = self.outcome.result()
        return told | {"run": str(tagger.run), "commands": tagger.commands}


class Finisher:
    """Any thread may ask. The main thread does the work, since training must get Ctrl-C to save its place."""

    def __init__(self, images: Images) -> None:
        self.attempt: Attempt | None = None
        self.is_closed = False
        self._images, self._lock, self._wake = images, threading.Lock(), threading.Event()

    @property
    def tagger(self) -> Tagger | None:
        return self.attempt.outcome.result() if self.attempt and self.attempt.stage == "done" else None

    def begin(self, revision: int) -> Attempt:
        """Or join the attempt that is under way, or that has these answers already."""
        with self._lock:
            last = self.attempt
            if not last or last.stage == "failed" or (last.stage == "done" and last.revision != revision):
                last = self.attempt = Attempt(revision)
                self._wake.set()
            return last

    def close(self) -> None:
        self.is_closed = True
        self._wake.set()

    def serve(self, train: Callable[[], RunFolder], alone: Callable[[], AbstractContextManager[int]]) -> None:
        """Until it is closed. Within `alone`, which gives the answers' revision, the table stands still."""
        while not self.is_closed:
            self._wake.wait(_SECONDS_BETWEEN_LOOKS)
            self._wake.clear()
            if not (attempt := self.attempt) or attempt.outcome.done():
                continue
            try:
                with alone() as attempt.revision:
                    run = train()
                attempt.stage = "tagging"
                while self._images.lacking.any():
                    time.sleep(_SECONDS_BETWEEN_LOOKS)
                attempt.outcome.set_result(Tagger(run, Decisions.of_run(run, self._images)))
                attempt.stage = "done"
            except LabelwiseError as error:
                attempt.outcome.set_exception(error)
                attempt.stage = "failed"
            finally:
                if not attempt.outcome.done():
                    attempt.outcome.set_exception(
                        LabelwiseError("The training was stopped. The answers are saved.")
                    )
