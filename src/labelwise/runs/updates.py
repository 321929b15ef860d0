"""Changing several files of a run at once: all of them or none, by one job at a time.

The new files gather in `.update/`. Moving the model out of it is the moment at which the update counts,
since the model is the one file that may be mapped, and so on Windows refuse to be replaced. From then on,
readers take what is still in `.update/`, and whoever holds the lock next moves it into place.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from labelwise import atomic
from labelwise.errors import LabelwiseError

WEIGHTS = "model.safetensors"
_UPDATED = ("config.yaml", "metrics.json", "model.json", "predictions/*.npz", "predictions/ood/*.npz")
_PENDING, _SCRATCH = ".update", f"{atomic.PARTIAL_PREFIX}update"
# Only the lock's holder writes these. Any other file may be a running command's output, such as a table.
_ONLY_A_JOBS = (".ckpt", ".npz", ".pt", ".safetensors", ".yaml")


@contextmanager
def locked(folder: Path, timeout: float = 2) -> Iterator[None]:
    """Hold the folder, and tidy up after a job that was killed. The system frees the lock of a dead one."""
    try:
        lock = FileLock(folder / ".lock").acquire(timeout)
    except Timeout as error:
        raise LabelwiseError(f"Another job is writing to {folder}. Wait for it to end.") from error
    except OSError as error:
        raise LabelwiseError(f"Cannot write to {folder}: {error.strerror}.") from error
    with lock:
        _settle(folder)
        for partial in list(folder.rglob(f"{atomic.PARTIAL_PREFIX}*")):
            if partial.suffix in _ONLY_A_JOBS or atomic.is_abandoned(partial):
                _remove(partial)
        yield


@contextmanager
def updating(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files replace those of `folder` once the block succeeds. Hold the lock."""
    _settle(folder)
    try:
        yield folder / _SCRATCH
        _moves(folder / _SCRATCH, folder)  # Refused now, if at all
        with atomic.named_failure(folder / WEIGHTS):
            pending = (folder / _SCRATCH).replace(folder / _PENDING)
            if (pending / WEIGHTS).exists():
                atomic.move(pending / WEIGHTS, folder / WEIGHTS)
        with suppress(LabelwiseError):  # The update counts already, and is tried once more below.
            _settle(folder)
    finally:
        _settle(folder)


def current(folder: Path, name: str) -> Path:
    """Where the file's valid version lies."""
    waiting = folder / _PENDING / name
    return waiting if waiting.is_file() and _counts(folder) else folder / name


def settle_if_free(folder: Path) -> None:
    """Complete a killed job's update, for the programs that read the files directly."""
    if (folder / _PENDING).exists():
        with suppress(LabelwiseError), locked(folder, timeout=0):
            pass


def _counts(folder: Path) -> bool:
    return not (folder / _PENDING).is_symlink() and not (folder / _PENDING / WEIGHTS).exists()


def lies_inside(folder: Path, file: Path) -> bool:
    """A link that came with a run must not lead a rename or a removal to the user's other files."""
    return file.parent.resolve().is_relative_to(folder.resolve())


def _moves(source: Path, folder: Path) -> dict[Path, Path]:
    files = [file for pattern in _UPDATED for file in source.glob(pattern) if lies_inside(source, file)]
    moves = {file: folder / file.relative_to(source) for file in files}
    if outside := [target.parent for target in moves.values() if not lies_inside(folder, target)]:
        raise LabelwiseError(
            f"{outside[0]} leads out of the run. Replace the link with a copy of its folder."
        )
    return moves


def _settle(folder: Path) -> None:
    pending = folder / _PENDING
    for file, target in _moves(pending, folder).items() if _counts(folder) else ():
        with atomic.named_failure(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            atomic.move(file, target)
    with atomic.named_failure(folder):
        _remove(folder / _SCRATCH)
        if pending.exists():  # Renamed first, or a half-deleted update would seem to count.
            _remove(pending.replace(folder / _SCRATCH))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
