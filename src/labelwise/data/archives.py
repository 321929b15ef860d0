"""Unpacking tar and zip files: plain files only, each whole or not at all, and none outside the folder."""

import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from labelwise import atomic, console
from labelwise.errors import LabelwiseError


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


def unpack(archive: Path, folder: Path, strip: int = 0, overwrite: bool = False) -> list[str]:
    """Unpack the files, less their first `strip` folder levels, and return their names.

    Links and devices are left out. A file that is already there stays as it is, unless `overwrite`.
    """
    names = []
    try:
        for member, content in _files(archive):
            parts = PurePosixPath(member.replace("\\", "/")).parts
            if ".." in parts or any(PureWindowsPath(part).anchor for part in parts):
                raise LabelwiseError(f"{archive} holds {member}, which would land outside {folder}.")
            if name := "/".join(parts[strip:]):
                names.append(name)
                if overwrite or not os.path.lexists(folder / name):
                    with atomic.replacing(folder / name) as partial, partial.open("wb") as file:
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
