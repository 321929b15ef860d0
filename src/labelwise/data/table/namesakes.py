"""Whether two paths with one file name can mean one image. Every year's folder has its `IMG_001.jpg`."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from labelwise.data.table.text import SPLITS, folded

# ruff: noqa: PTH100, PTH112, PTH118 - pathlib takes seconds over a large table

Folders = tuple[str, ...]

_PROOF_OF_ONE_TREE = 100  # Two sites may both have `raw/`, and hardly this many folders alike


def is_absolute(name: str) -> bool:
    """On any system. An address counts."""
    return re.match(r"[/~]|[a-z]:/|[a-z][\w+.-]*://", name, re.I) is not None


def folder_of(name: str) -> str:
    """With its last slash."""
    name = name.replace("\\", "/")
    return name[: name.rfind("/") + 1]


def could_be_one(name: str, other: str) -> bool:
    """For two tables' names: one's folders are among the other's, or one is from another machine."""
    absolute = [each for each in (name, other) if is_absolute(each)]
    if len(absolute) == 2 or not all(map(os.path.exists, absolute)):
        return True
    shorter, longer = sorted((_folders(folder_of(name)), _folders(folder_of(other))), key=len)
    return _is_within(shorter, longer)


def strangers(
    found: dict[str, str], names: Iterable[str], here: Collection[str], root: Path, is_root_given: bool
) -> list[str]:
    """Those of a table's `names` for which the file `found` beneath `root` lies in another folder.

    The names that are `here` lead to a file as they stand.
    """
    top, in_use = os.path.abspath(root).replace(os.sep, "/"), set(map(folder_of, here))
    relative = {_folders(folder) for folder in set(map(folder_of, names)) if not is_absolute(folder)}

    @cache
    def is_renamed_root(start: Folders) -> bool:
        """Whether paths begin with what the root was once called, as `CheXpert-v1.0/train/…` does."""
        if not is_root_given and len(relative) < _PROOF_OF_ONE_TREE:
            return False
        is_here = any(os.path.isdir(os.path.join(top, above, *start)) for above in (".", ".."))
        is_shared = all(each[: len(start)] == start for each in relative)
        return is_shared and not is_here and _series(start[-1]) != _series(folded(top.rpartition("/")[2]))

    @cache
    def is_same(folder: str, file_folder: str) -> bool:
        if folder.startswith(f"{top}/"):
            folder = folder.removeprefix(top)
        elif is_absolute(folder):
            return folder not in in_use
        named, own = _folders(folder), _folders(file_folder)
        if _is_within(named, own) or (*_folders(top), *own)[-len(named) :] == named:
            return True
        return bool(own) and named[-len(own) :] == own and is_renamed_root(named[: -len(own)])

    return [name for name, file in found.items() if not is_same(folder_of(name), folder_of(file))]


def _folders(folder: str) -> Folders:
    return tuple(filter(None, (folded(part.strip()) for part in folder.split("/") if part != "..")))


def _is_within(inner: Folders, outer: Folders) -> bool:
    return any(outer[start : start + len(inner)] == inner for start in range(len(outer) + 1))


def _series(folder: str) -> str:
    """What `2023` shares with `2024`, `day1` with `day2`, and `train` with `val`."""
    stem = re.sub(r"\d+", "", folder)
    return "train" if stem in SPLITS else stem
