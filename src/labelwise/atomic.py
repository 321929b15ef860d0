"""Writing files so that a crash or a full disk leaves the old version whole, and naming what fails."""

import json
import math
import os
import re
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_IMODE, S_IRUSR, S_IWUSR
from typing import Any

from labelwise.errors import LabelwiseError

PARTIAL_PREFIX = ".partial-"

# After the prefix. Earlier releases ended the host with a dash too, though its own name may hold some.
_WRITER = re.compile(r"([^@]*)@(\d{1,9})-.+"), re.compile(r"(.*)-(\d{1,9})-.+")
_ABANDONED_AFTER_SECONDS = 7 * 24 * 3600


@contextmanager
def named_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LabelwiseError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def named_damage(path: Path, *kinds: type[Exception]) -> Iterator[None]:
    """Turn a failure to read a stored file, an `OSError` or one of `kinds`, into one message."""
    caught: tuple[type[Exception], ...] = (OSError, *kinds)
    try:
        yield
    except caught as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200].rstrip(".")
        raise LabelwiseError(f"{path} is missing or damaged ({cause}).") from error


@contextmanager
def replacing(path: Path, *, is_one_of_many: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` once the block succeeds.

    It first clears the folder of killed writers' scratch files. Who writes many does that once, for all.
    """
    partial = path.with_name(f"{PARTIAL_PREFIX}{socket.gethostname()}@{os.getpid()}-{path.name}")
    try:
        with named_failure(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if not is_one_of_many:
                remove_abandoned(path.parent)
            if path.is_file():  # Its new content may be private too.
                partial.touch(S_IRUSR | S_IWUSR)
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            move(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def move(new: Path, path: Path) -> None:
    """Rename `new` to `path`, with the mode, group and owner of the file there, as far as that is allowed."""
    with suppress(FileNotFoundError):
        old = path.stat()
        with suppress(OSError, AttributeError):  # Only root gives a file away, and Windows has no owners.
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
        with suppress(OSError):  # Some file systems have no modes.
            new.chmod(S_IMODE(old.st_mode))
    new.replace(path)


def remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise LabelwiseError(f"Cannot remove {path}: {error.strerror}.") from error


def remove_abandoned(folder: Path) -> None:
    with suppress(OSError):
        for partial in list(folder.glob(f"{PARTIAL_PREFIX}*")):
            with suppress(OSError):  # Another command was quicker, or it is another user's.
                if is_abandoned(partial):
                    partial.unlink()


def is_abandoned(file: Path) -> bool:
    """Whether it is a dead writer's scratch file. For another host's, only a week's silence tells."""
    writers = (form.fullmatch(file.name, len(PARTIAL_PREFIX)) for form in _WRITER)
    if not (file.name.startswith(PARTIAL_PREFIX) and (writer := next(filter(None, writers), None))):
        return False
    if writer[1] == socket.gethostname():
        from psutil import pid_exists

        return not pid_exists(int(writer[2]))
    return time.time() - file.lstat().st_mtime > _ABANDONED_AFTER_SECONDS


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, to_json(value) + "\n")


def to_json(value: Any) -> str:
    """Strict JSON: a figure that is not finite becomes null."""
    return json.dumps(_finite(value), indent=2, ensure_ascii=False, allow_nan=False)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
