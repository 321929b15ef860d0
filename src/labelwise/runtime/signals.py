"""Stopping at a safe moment when Ctrl-C, SIGTERM or Slurm's warning arrives."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]


class Stopped(SystemExit):
    """A signal ended the work after it was saved. Not an `Exception`, so it ends a sweep too."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number

    def pass_on(self) -> None:
        """Let the signal's own handler run. Submitit's requeues the job."""
        if callable(handler := signal.getsignal(self.number)):
            handler(self.number, None)


def stop_signals() -> list[int]:
    """All but a SIGTERM that has a handler already. Submitit ignores it, and requeues the job on SIGUSR2."""
    is_taken = signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
    return [number for number in _STOPPING if not (number == signal.SIGTERM and is_taken)]


@contextmanager
def handling(handlers: Mapping[int, Any]) -> Iterator[None]:
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, handler) for number, handler in handlers.items() if on_main_thread
    }
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def obey_parent_alone(worker: int) -> None:
    """Ctrl-C and Slurm signal every process, but the parent needs its data workers until it has saved."""
    if sys.platform == "linux":
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)

        def exit_when_told() -> None:
            while signal.sigwaitinfo(_STOPPING).si_pid != os.getppid():
                pass
            os._exit(0)

        threading.Thread(target=exit_when_told, daemon=True).start()
    elif sys.platform != "win32":  # With no way to tell the sender, leave the group that gets the signal.
        os.setpgid(0, 0)
