"""Who may write to a run folder: one job at a time, and never a different run over an old one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from labelwise import atomic
from labelwise.data.run_folder import Config, RunFolder
from labelwise.errors import LabelwiseError, listed
from labelwise.model import ranks
from labelwise.workflows.naming import training_settings

_LOCK = ".lock"
# run.json goes last, so that a crash on the way leaves a folder that is still known as a run.
_OWN_FILES = (
    "checkpoint.pt",
    "metrics.json",
    "model.json",
    "model.safetensors",
    "history.csv",
    "predictions",
    "evaluations",
    "uncertainty.json",
    "active.json",
    "config.yaml",
    "run.json",
)
_CURE = "Choose another hydra.run.dir, or replace the run with overwrite=true."


@contextmanager
def locked(run: RunFolder) -> Iterator[None]:
    """Hold the folder on the first rank. The system frees the lock if the process dies."""
    if ranks.rank():
        yield
        return
    lock = FileLock(run.path / _LOCK, timeout=2)
    try:
        lock.acquire()
    except Timeout as error:
        raise LabelwiseError(f"Another job is writing to {run.path}. Wait for it to end.") from error
    except OSError as error:
        raise LabelwiseError(f"Cannot write to {run.path}: {error.strerror}.") from error
    try:
        for partial in run.path.rglob(f"{atomic.PARTIAL_PREFIX}*"):
            partial.unlink()
        yield
    finally:
        lock.release()


def require_same_run(run: RunFolder, config: Config, fingerprint: str) -> None:
    if not run.exists:
        if taken := [name for name in _OWN_FILES if (run.path / name).exists()]:
            raise LabelwiseError(f"{run.path} is not a run folder, yet holds {listed(taken)}. {_CURE}")
        return
    if (
        not (run.path / "config.yaml").exists()
        and not run.checkpoint_path.exists()
        and run.status == "running"
    ):
        return  # It was stopped before it had anything to keep.
    old, new = training_settings(run.config()), training_settings(config)
    if changed := [key for key in old | new if old.get(key) != new.get(key)]:
        changes = listed(f"{key}={old.get(key)} (now {new.get(key)})" for key in changed)
        raise LabelwiseError(f"{run.path} holds a run with other settings: {changes}. {_CURE}")
    if run.record().get("data_fingerprint") != fingerprint:
        raise LabelwiseError(f"The images or labels have changed since the run in {run.path} began. {_CURE}")


def clear(run: RunFolder) -> None:
    """Remove what a run wrote, and nothing that the user put beside it."""
    atomic.write_json(run.path / "run.json", {"format_version": 1, "status": "running"})
    for path in (run.path / name for name in _OWN_FILES):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
