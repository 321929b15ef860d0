"""Finding the files that a table names."""

import os
from collections.abc import Callable
from pathlib import Path

from labelwise.data.images import IMAGE_SUFFIXES, list_images
from labelwise.data.table.matching import AmbiguousNameError, match_names
from labelwise.data.table.remarks import Remarks, counted
from labelwise.data.table.text import is_picture, without_suffix
from labelwise.errors import LabelwiseError, listed


def locate(names: list[str], root: Path, where: Callable[[int], str], remarks: Remarks) -> list[str]:
    """Each name as a path from `root`. One that is not found stays as it is, to be reported as missing."""
    if not root.is_dir():
        raise LabelwiseError(f"data.root={root} is not a folder. Name the folder that holds the images.")
    distinct = list(dict.fromkeys(names))
    if all(_is_file(root, name) for name in distinct):
        return names
    files = [path.relative_to(root).as_posix() for path in _pictures(root)]
    # A table of DICOM files often outlives their conversion, and the converted copy is the one to read.
    converted = {without_suffix(file).rpartition("/")[2] for file in files if _is_read(file)}
    files = [
        file for file in files if _is_read(file) or without_suffix(file).rpartition("/")[2] not in converted
    ]
    asked = [_as_asked(name, converted) for name in distinct]
    try:
        matches = match_names(asked, files)
    except AmbiguousNameError as error:
        name = distinct[error.names[-1]]
        rivals = listed(distinct[position] for position in error.names)
        raise LabelwiseError(
            f"{where(names.index(name))}: cannot tell which file is meant. {rivals} could be "
            f"{listed(files[position] for position in error.candidates)} in {root}. "
            "Set data.root to the folder of this table's images, or write more of each path."
        ) from None
    found = {
        name: files[match]
        for name, match in zip(distinct, matches, strict=True)
        if match is not None and not _is_file(root, name) and not _is_elsewhere(root, name, files[match])
    }
    if found:
        name, file = next(iter(found.items()))
        remarks.notes.append(
            f"Found {counted(len(found), 'image')} by name beneath {root}, such as {name} at {file}."
        )
    return [found.get(name, name) for name in names]


def _pictures(root: Path) -> list[Path]:
    return list(list_images(root))


def _is_file(root: Path, name: str) -> bool:
    return os.path.isfile(f"{name}" if name[:1] == "/" else f"{root}/{name}") or (
        os.name == "nt" and os.path.isfile(name)
    )  # noqa: PTH113


def _is_read(name: str) -> bool:
    return name[len(without_suffix(name)) :].lower() in IMAGE_SUFFIXES


def _as_asked(name: str, converted: set[str]) -> str:
    stem = without_suffix(name)
    return stem if is_picture(name) and not _is_read(name) and stem.rpartition("/")[2] in converted else name


def _is_elsewhere(root: Path, name: str, file: str) -> bool:
    """If the folder that a name gives is here, a file of that name in another folder is another image."""
    folder = name.rpartition("/")[0]
    return (
        bool(folder)
        and not f"/{file}".casefold().rpartition("/")[0].endswith(f"/{folder}".casefold())
        and os.path.isdir(root / folder)
        and not file.startswith(folder)
    )  # noqa: PTH112
