"""The pictures in a folder."""

import errno
import os
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from labelwise.data.images.formats import is_image_name, is_unnamed_image
from labelwise.data.images.own_pictures import own_pictures
from labelwise.errors import LabelwiseError


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a tool's litter, such as `.ipynb_checkpoints` or macOS's `._cat.jpg`."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def visible_entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """A folder's files and subfolders by name, less hidden ones, links back to it, and our own pictures."""
    try:
        with os.scandir(folder) as entries:
            visible = [entry for entry in entries if not is_hidden(entry.name) and not _leads_back(entry)]
        own = own_pictures(Path(folder))
        return sorted((entry for entry in visible if entry.name not in own), key=attrgetter("name"))
    except OSError as error:
        raise LabelwiseError(f"Cannot list the folder {folder}: {error.strerror}.") from error


def _leads_back(entry: os.DirEntry[str]) -> bool:
    """Whether it is a link to itself, to its folder, or to one above."""
    try:
        is_linked_folder = entry.is_symlink() and entry.is_dir()
    except OSError as error:
        if error.errno == errno.ELOOP:
            return True
        raise
    return is_linked_folder and Path(entry).parent.resolve().is_relative_to(Path(entry).resolve())


def list_images(folder: Path | str) -> Iterator[Path]:
    """The pictures in a folder and below it, by name, one folder at a time."""
    return (Path(folder, name) for name in image_names(folder))


def image_names(folder: Path | str) -> Iterator[str]:
    """As `list_images`, but as text relative to the folder, with forward slashes.

    However many links lead to a folder, it is listed once, and under its own name if it has one here.
    """
    top, entered = Path(folder).resolve(), set()

    def has_own_name(real: Path) -> bool:
        return real.is_relative_to(top) and not any(map(is_hidden, real.relative_to(top).parts))

    def below(path: Path | str, real: Path, prefix: str) -> Iterator[str]:
        entered.add(real)
        for entry in visible_entries(path):
            if entry.is_dir():
                target = Path(entry).resolve() if entry.is_symlink() else real / entry.name
                if target not in entered and not (entry.is_symlink() and has_own_name(target)):
                    yield from below(entry.path, target, f"{prefix}{entry.name}/")
            elif is_image_name(entry.name) or is_unnamed_image(entry.name, entry.path):
                yield prefix + entry.name

    return below(folder, top, "")
