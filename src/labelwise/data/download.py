"""Fetching a data set's archives: resumed after a break, checked against a digest, unpacked safely."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from math import ceil
from pathlib import Path

from labelwise import console
from labelwise.data.archives import alone_in, unpack
from labelwise.errors import LabelwiseError

CHUNK_BYTES = 1 << 20
TIMEOUT_SECONDS = 60
FRUITLESS_ATTEMPTS = 3


@dataclass(frozen=True)
class Archive:
    url: str
    md5: str
    holds: str  # A file or folder that is there once it is unpacked

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def is_asked_for(download: object) -> bool:
    """`data.download=no` reaches a reader as text, which must not start a download of gigabytes."""
    if not isinstance(download, bool):
        raise LabelwiseError(f"data.download={download} is not known. Choose true or false.")
    return download


def fetch_missing(archives: Iterable[Archive], folder: Path, strip: int = 0) -> None:
    """Download and unpack each archive that is not unpacked yet, less its first `strip` folder levels."""
    for archive in archives:
        if not _is_unpacked(archive, folder):
            with alone_in(folder):
                if not _is_unpacked(archive, folder):  # Another job may have done it meanwhile
                    _fetch(archive, folder, strip)


def _unfinished_marker(archive: Archive, folder: Path) -> Path:
    return folder / f".{archive.name}.unfinished"


def _is_unpacked(archive: Archive, folder: Path) -> bool:
    return (folder / archive.holds).exists() and not _unfinished_marker(archive, folder).exists()


def _fetch(archive: Archive, folder: Path, strip: int) -> None:
    """A copy that the user put in the folder is used and kept. A download is removed once unpacked."""
    source, partial = folder / archive.name, folder / f"{archive.name}.part"
    if not source.exists():
        _download(archive, source := partial)
    elif _md5(source) != archive.md5:
        raise LabelwiseError(f"{source} does not have the MD5 {archive.md5}. Remove it to fetch it anew.")
    console.note(f"Unpacking {archive.name} into {folder}")
    _unfinished_marker(archive, folder).touch()
    unpack(source, folder, strip=strip)
    _unfinished_marker(archive, folder).unlink()
    partial.unlink(missing_ok=True)


def _download(archive: Archive, partial: Path) -> None:
    import requests

    console.note(f"Downloading {archive.url}")
    partial.touch()
    failures, furthest = 0, partial.stat().st_size
    while True:
        try:
            _receive(archive.url, partial)
            break
        except requests.RequestException as error:
            size = partial.stat().st_size
            failures, furthest = 0 if size > furthest else failures + 1, max(size, furthest)
            if failures == FRUITLESS_ATTEMPTS:
                cause = error if isinstance(error, requests.HTTPError) else "the connection failed"
                raise LabelwiseError(
                    f"Cannot download {archive.url}: {cause}. Run the same command to go on from byte "
                    f"{size:,}, or fetch the file by other means and put it in {partial.parent}."
                ) from error
    if (found := _md5(partial)) != archive.md5:
        partial.unlink()
        raise LabelwiseError(
            f"{archive.url} arrived with the MD5 {found}, not {archive.md5}, and was discarded. "
            "Run the same command to try again."
        )


def _receive(url: str, partial: Path) -> None:
    """Append what `partial` still lacks, or start again if the server cannot resume."""
    import requests

    headers = {"Range": f"bytes={partial.stat().st_size}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # Nothing is left to send
        response.raise_for_status()
        chunks = ceil(int(response.headers.get("Content-Length", 0)) / CHUNK_BYTES) or None
        with partial.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            file.writelines(console.progress(response.iter_content(CHUNK_BYTES), partial.stem, chunks))


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
