"""Writing files so that a crash or a full disk leaves the old version whole, and naming what fails."""

import json
import math
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from labelwise.errors import LabelwiseError

PARTIAL_PREFIX = ".partial-"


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
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` once the block succeeds."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{socket.gethostname()}-{os.getpid()}-{path.name}")
    try:
        with named_failure(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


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


def refuse_overwrite(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise LabelwiseError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not overwrite:
        raise LabelwiseError(f"{path} exists. Choose another name, or pass --overwrite to replace it.")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
