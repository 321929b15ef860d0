"""Unpacking tar and zip files: plain files only, each whole or not at all, and none outside the folder."""

import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from labelwise import atomic, console
from labelwise.errors import LabelwiseError


def unpack(archive: Path, folder: Path, strip: int = 0) -> list[str]:
    """Unpack what `folder` lacks, less the first `strip` folder levels, and return every file's name.

    A file that is already there is left as it is, and links and devices are not unpacked.
    """
    names = []
    try:
        for member, content in _files(archive):
            parts = PurePosixPath(member.replace("\\", "/")).parts
            if ".." in parts or PureWindowsPath(member).anchor:
                raise LabelwiseError(f"{archive} holds {member}, which would land outside {folder}.")
            if name := "/".join(parts[strip:]):
                names.append(name)
                if not os.path.lexists(folder / name):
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
        return
    with zipfile.ZipFile(archive) as zipped:
        for entry in console.progress(entries := zipped.infolist(), archive.name, len(entries)):
            if not entry.is_dir():
                with zipped.open(entry) as content:
                    yield entry.filename, content
