"""Results that are costly to compute, kept on disk under a key that covers all their inputs."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from labelwise import atomic, console
from labelwise.errors import LabelwiseError

# Part of every key: raise it when cached results would change.
FORMAT_VERSION = 1

# The comment of each archive that is written here, by which `cache --clear` knows it from a user's.
SIGNATURE = b"labelwise cache"

# Part of the identity of any file that may be a TIFF: raise it when their decoding is mended. That
# leaves all that was computed from photos in use.
_TIFF_REVISION = b"2"
_NO_TIFF = (".avif", ".bmp", ".dcm", ".gif", ".jpeg", ".jpg", ".png", ".webp")

UNREADABLE = 1  # As an identity. It tells no file from another, and nor does 0, which a missing one has.

Arrays = dict[str, NDArray[Any]]


def cache_root() -> Path:
    if chosen := os.environ.get("LABELWISE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "labelwise"


def key_of(*parts: Any) -> str:
    """A digest of plain values."""
    return hashlib.sha256(json.dumps([FORMAT_VERSION, parts], sort_keys=True).encode()).hexdigest()[:32]


def files_identity(paths: Iterable[Path | str]) -> str:
    """A digest that changes when any of the files does."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(_stamp(path)[0] + b"\0")
    return digest.hexdigest()


def file_identities(paths: Iterable[str]) -> NDArray[np.uint64]:
    """For each file, 64 bits that change when it does; 0 if there is no such file."""
    return np.array([_identity(path) for path in paths], np.uint64)


def _identity(path: str) -> int:
    try:
        stamp, is_file = _stamp(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return 0
    except OSError:
        return UNREADABLE  # Decoding fails too, and names the cause
    stamp += b"" if path.lower().endswith(_NO_TIFF) else b"\0" + _TIFF_REVISION
    return int.from_bytes(hashlib.blake2b(stamp, digest_size=8).digest()) if is_file else 0


def _stamp(path: Path | str) -> tuple[bytes, bool]:
    """What changes with a file, and whether it is a plain one. The change time catches a restored mtime."""
    stat = os.stat(path)  # noqa: PTH116 - building a Path for each of 270,000 files takes seconds
    text = f"{path}\0{stat.st_size}\0{stat.st_mtime_ns}\0{stat.st_ctime_ns}"
    return os.fsencode(text), S_ISREG(stat.st_mode)


def file_digests(folder: Path, paths: Sequence[str]) -> list[str]:
    """Each file's SHA-256, or "" if it cannot be read. It is remembered under `folder` until it changes."""
    key, identities = key_of("digests", str(folder)), file_identities(paths).tolist()
    stored = read("checked", key) or {"identities": np.empty(0), "digests": np.empty(0)}
    known = dict(
        zip(stored["identities"].tolist(), map(bytes.decode, stored["digests"].tolist()), strict=True)
    )
    new = {each: path for each, path in zip(identities, paths, strict=True) if each and each not in known}
    for identity, path in console.progress(new.items(), "Fingerprinting", len(new)) if new else ():
        if digest := file_digest(path):
            known[identity] = digest
    if len(known) > len(stored["identities"]):
        digests = np.array(list(known.values()), np.bytes_)
        write("checked", key, {"identities": np.array(list(known), np.uint64), "digests": digests})
    return [known.get(identity, "") for identity in identities]


def content_identities(paths: Iterable[str]) -> NDArray[np.uint64]:
    """For each file, 64 bits of its SHA-256, which outlast a move or a copy; 0 if it cannot be read."""
    return np.array([int(file_digest(path)[:16] or "0", 16) for path in paths], np.uint64)


def file_digest(path: Path | str) -> str:
    with suppress(OSError), Path(path).open("rb") as file:  # An unreadable image is named elsewhere.
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def content_digest(folder: Path, paths: Sequence[str]) -> str:
    """One digest of the files' bytes, which survives a copy."""
    return hashlib.sha256(bytes.fromhex("".join(file_digests(folder, paths)))).hexdigest()


def read(kind: str, key: str, only: str | None = None) -> Arrays | None:
    """The stored arrays, or `only` one of them, or None. The archive's checksums find any damage."""
    path = cache_root() / kind / f"{key}.npz"
    try:
        with np.load(path) as stored:
            return {name: stored[name] for name in stored if only in (None, name)}
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, NotImplementedError):
        console.warn(f"The cache file {path} is damaged; rebuilding it.")
        with suppress(OSError):
            path.unlink()
        return None


def entries_with(
    kind: str,
    model: str,
    identities: NDArray[np.uint64],
    lacking: NDArray[np.bool_],
    field: str = "identities",
) -> Iterator[tuple[str, Arrays, NDArray[np.intp], NDArray[np.intp]]]:
    """Each entry that has some lacking images: its key, its arrays, their rows, and their places in it.

    The caller clears the rows that it takes from `lacking`, so that no later entry is read for them.
    """
    for key in keys_below(kind, model):
        index = read(kind, key, only=field)
        rows = np.flatnonzero(lacking & np.isin(identities, index[field] if index else []))
        if len(rows) and (stored := read(kind, key)):
            order = stored[field].argsort()
            yield key, stored, rows, order[stored[field].searchsorted(identities[rows], sorter=order)]


def keys_below(kind: str, prefix: str) -> list[str]:
    """The stored keys of the form `prefix/name`."""
    files = sorted((cache_root() / kind / prefix).glob("*.npz"))
    return [f"{prefix}/{file.stem}" for file in files if not file.name.startswith(atomic.PARTIAL_PREFIX)]


def write(kind: str, key: str, arrays: Arrays) -> None:
    """Store arrays. Writers may race, since each replaces the file whole; a failure only costs time."""
    try:
        with atomic.replacing(cache_root() / kind / f"{key}.npz") as partial:
            np.savez(partial, allow_pickle=False, **arrays)
            with ZipFile(partial, "a") as archive:
                archive.comment = SIGNATURE
    except LabelwiseError as error:
        console.warn(f"{error} Going on without this cache.")


def cached(kind: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
    arrays = read(kind, key)
    if arrays is None:
        arrays = compute()
        write(kind, key, arrays)
    return arrays
