"""A command's claim on what it writes: never one of its inputs, and never what another command is writing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from labelwise import atomic
from labelwise.errors import LabelwiseError

Paths = Iterable[Path | str]

_FOLDER_LOCK = ".labelwise.lock"


def refuse_inputs(outputs: Paths, inputs: Paths) -> None:
    """Files are compared, not names. The inputs are gone through only if an output exists."""
    existing = {file: output for output in outputs if (file := _file_at(output))}
    for path in inputs if existing else ():
        if output := existing.get(_file_at(path) or (0, 0)):
            alias = "" if Path(output) == Path(path) else f" ({path})"
            raise LabelwiseError(
                f"{output} is an input of this command or of its run{alias}, and is never written over. "
                "Choose another name for the output."
            )


@contextmanager
def claimed_file(path: Path, inputs: Paths, *, overwrite: bool) -> Iterator[Path]:
    """As `atomic.replacing`. Enter it before the work, so that a refusal wastes none."""
    if path.is_dir():
        raise LabelwiseError(f"{path} is a folder. Name a file to write.")
    refuse_inputs([path], inputs)
    with _held(path.with_name(f".{path.name}.lock"), path), atomic.replacing(path) as partial:
        _refuse_existing(path, overwrite)
        yield partial
        _refuse_existing(path, overwrite)  # Another program may have made it meanwhile.


@contextmanager
def claimed_folder(folder: Path, content: str) -> Iterator[None]:
    """Keep other commands from writing their `content` there."""
    if folder.exists() and not folder.is_dir():
        raise LabelwiseError(f"{folder} is a file. Name a folder for {content}.")
    with _held(folder / _FOLDER_LOCK, folder):
        atomic.remove_abandoned(folder)
        yield


def _refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise LabelwiseError(f"{path} exists. Choose another name, or pass --overwrite to replace it.")


def _file_at(path: Path | str) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        stat = os.stat(path)  # noqa: PTH116 - a Path for each of a million images takes seconds
        return stat.st_dev, stat.st_ino
    return None


@contextmanager
def _held(lock_file: Path, output: Path) -> Iterator[None]:
    """The system frees a killed command's lock. Neither it nor a folder made only for it stays behind."""
    with atomic.named_failure(output):
        new_folders = list(takewhile(lambda folder: not folder.exists(), lock_file.parents))
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(lock_file).acquire(timeout=0)
        except Timeout as error:
            raise LabelwiseError(
                f"Another command is writing {output}. Choose another name, or wait for it to end."
            ) from error
    try:
        with lock:
            try:
                yield
            finally:
                with suppress(OSError):  # While it is held, or it might be the next command's.
                    lock_file.unlink()
    finally:
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
