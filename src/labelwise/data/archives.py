"""Fetching archives, and unpacking their plain files: each whole or not at all, none outside the folder."""

import os
import shutil
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from labelwise import atomic, console
from labelwise.errors import LabelwiseError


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
        unfinished, scratch = folder / f".{archive.name}.unfinished", folder / f".{archive.name}.download"
        if (folder / archive.holds).exists() and not unfinished.exists():
            continue
        with alone_in(folder):
            if (folder / archive.holds).exists() and not unfinished.exists():
                continue  # Another job has done it meanwhile
            source = _checked_copy(archive, folder, scratch)
            console.note(f"Unpacking {archive.name} into {folder}")
            unfinished.touch()
            unpack(source, folder, strip=strip)
            unfinished.unlink()
            shutil.rmtree(scratch, ignore_errors=True)


def _checked_copy(archive: Archive, folder: Path, scratch: Path) -> Path:
    """The user's own copy in `folder`, which pooch must not replace, or else a download in `scratch`."""
    import pooch
    import requests

    if (own := folder / archive.name).exists():
        if pooch.file_hash(str(own), "md5") != archive.md5:
            raise LabelwiseError(f"{own} does not have the MD5 {archive.md5}. Remove it to fetch it anew.")
        return own
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=2**20, timeout=60)
    registry, urls = {archive.name: f"md5:{archive.md5}"}, {archive.name: archive.url}
    try:
        pooch.Pooch(scratch, "", registry, urls, retry_if_failed=2).fetch(archive.name, downloader=downloader)
    except (requests.RequestException, ValueError) as error:  # ValueError is a wrong checksum
        cause = error if isinstance(error, requests.HTTPError | ValueError) else "the connection failed"
        raise LabelwiseError(
            f"Cannot download {archive.url}: {str(cause).rstrip('.')}. Run the same command to try again, "
            f"or fetch the file by other means and put it in {folder}."
        ) from error
    return scratch / archive.name


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Make the other jobs of a sweep wait while one of them fills a folder."""
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            yield
    except OSError as error:
        raise LabelwiseError(f"Cannot write into {folder}: {error.strerror or error}.") from error


def unpack(
    archive: Path, folder: Path, strip: int = 0, overwrite: bool = False, only: Callable[[str], bool] = bool
) -> list[str]:
    """Unpack the files, or `only` some, less their first `strip` folder levels, and return their names.

    Links and devices are left out. A file that is already there stays as it is, unless `overwrite`.
    The standard library's `extractall` would replace it, and leave half a file after a kill.
    """
    names, tidied = [], set()
    try:
        for member, content in _files(archive):
            parts = PurePosixPath(member.replace("\\", "/")).parts
            if ".." in parts or any(PureWindowsPath(part).anchor for part in parts):
                raise LabelwiseError(f"{archive} holds {member}, which would land outside {folder}.")
            if only(name := "/".join(parts[strip:])):
                names.append(name)
                if overwrite or not os.path.lexists(folder / name):
                    path = folder / name
                    replacing = atomic.replacing(path, is_one_of_many=path.parent in tidied)
                    tidied.add(path.parent)
                    with replacing as partial, partial.open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise LabelwiseError(f"{archive} is damaged or incomplete. Fetch it again.") from error
    except OSError as error:
        raise LabelwiseError(f"Cannot read {archive}: {error.strerror or error}.") from error
    return names


def _files(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for member in console.progress(members := tar.getmembers(), archive.name, len(members)):
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, content
            # tarfile takes a file that was cut between two members for a whole one.
            tar.fileobj.seek(tar.offset)
            if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise EOFError
        return
    with zipfile.ZipFile(archive) as zipped:
        for entry in console.progress(entries := zipped.infolist(), archive.name, len(entries)):
            if not entry.is_dir():
                with zipped.open(entry) as content:
                    yield entry.filename, content
