"""Who may write to a run folder: one job at a time, and never a different run over an old one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from labelwise import atomic
from labelwise.errors import LabelwiseError, listed
from labelwise.runs.folder import FORMAT_VERSION, Config, RunFolder
from labelwise.runs.naming import training_settings
from labelwise.runtime import ranks
from labelwise.training.sources import Inputs

_LOCK = ".lock"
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
)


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


def starts_afresh(run: RunFolder, config: Config, inputs: Inputs) -> bool:
    """Whether the folder holds nothing to keep. A different run in it is refused, unless `overwrite`."""
    if not run.exists:
        if taken := [name for name in _OWN_FILES if (run.path / name).exists()]:
            raise LabelwiseError(
                f"{run.path} is not a run folder, yet holds {listed(taken)}. Choose another hydra.run.dir."
            )
        return True
    if run.status == "running" and not run.checkpoint_path.exists():
        return True
    difference = _difference(run, config, inputs)
    if config["overwrite"]:
        # An unfinished start of the same command goes on, or a requeued job would never end.
        return bool(difference) or run.status != "running"
    if difference:
        raise LabelwiseError(
            f"{difference} Choose another hydra.run.dir, or replace the run with overwrite=true."
        )
    return False


def _difference(run: RunFolder, config: Config, inputs: Inputs) -> str | None:
    old, new, record = training_settings(run.config()), training_settings(config), run.record()
    if changed := [key for key in old | new if old.get(key) != new.get(key)]:
        changes = listed(f"{key}={old.get(key)} (now {new.get(key)})" for key in changed)
        return f"{run.path} holds a run with other settings: {changes}."
    if record["data_fingerprint"] != inputs.fingerprint:
        return f"The images or labels have changed since the run in {run.path} began."
    if record["weights_digest"] != inputs.weights_digest:
        return f"{config['backbone']['weights']} has changed since the run in {run.path} began."
    return None


def clear(run: RunFolder) -> None:
    """Remove what a run wrote, and nothing that the user put beside it."""
    # In this order, a crash on the way leaves a run with nothing to keep.
    run.checkpoint_path.unlink(missing_ok=True)
    atomic.write_json(run.path / "run.json", {"format_version": FORMAT_VERSION, "status": "running"})
    for path in (run.path / name for name in _OWN_FILES):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
