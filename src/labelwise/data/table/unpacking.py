"""A label file's bytes, unpacked if its suffix says so, within the limit on its size."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from labelwise.data.images import is_hidden
from labelwise.errors import LabelwiseError, listed

MAX_BYTES = 2 * 1024**3
_STEP = 2**24


def _only_member(path: Path) -> Any:
    with ZipFile(path) as archive:
        files = (each.filename for each in archive.filelist if not each.is_dir())
        names = [name for name in files if not any(map(is_hidden, name.split("/")))]
        if len(names) != 1:
            raise LabelwiseError(f"{path} holds {listed(names) or 'nothing'}, and not one file. Unpack it.")
        return archive.open(names[0])


def _zstandard(path: Path) -> Any:
    import pyarrow as pa

    return pa.input_stream(path, compression="zstd")


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": _zstandard,
}


def unpacked(path: Path) -> Path:
    """`labels.csv` for `labels.csv.gz`."""
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        with _OPENERS[path.suffix.lower()](path) if unpacked(path) != path else path.open("rb") as file:
            yield file
    except (OSError, EOFError, RuntimeError, BadZipFile, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it cannot be unpacked ({error})"
        raise LabelwiseError(f"Cannot read {path}: {cause}.") from error


def content_of(path: Path) -> bytes:
    size = path.stat().st_size if path.is_file() else 0
    if unpacked(path) != path:  # Counted first, so that a small file cannot fill the memory
        with opened(path) as file:
            size = 0
            while size <= MAX_BYTES and (step := len(file.read(_STEP))):
                size += step
    require_bytes(path, size)
    with opened(path) as file:
        return bytes(file.read())


def require_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise LabelwiseError(
            f"{path} holds more than the limit of {MAX_BYTES // 1024**3} GiB, counted unpacked. "
            "Leave out what is no label, such as outlines and masks."
        )
