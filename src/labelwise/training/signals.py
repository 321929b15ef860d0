"""Stopping at a safe moment when Ctrl-C, SIGTERM or Slurm's warning arrives."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class Stopped(SystemExit):
    """A signal ended the work after it was saved. Not an `Exception`, so it ends a sweep too."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


def stop_signals() -> list[int]:
    numbers: list[int] = [signal.SIGINT]
    # Submitit handles SIGTERM by ignoring it, and waits for SIGUSR2 to requeue the job.
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        numbers.append(signal.SIGTERM)
    if hasattr(signal, "SIGUSR2"):
        numbers.append(signal.SIGUSR2)
    return numbers


@contextmanager
def handling(numbers: list[int], handle: Callable[[int], None]) -> Iterator[None]:
    """Send these signals to `handle` for a while."""

    def handler(number: int, frame: FrameType | None) -> None:
        handle(number)

    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if on_main_thread}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def pass_on(stopped: Stopped) -> None:
    """Let the signal's own handler run, now that the work is saved. Submitit's requeues the job."""
    handler = signal.getsignal(stopped.number)
    if callable(handler) and handler is not signal.default_int_handler:
        handler(stopped.number, None)
