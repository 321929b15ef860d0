"""What the readers of published data sets share: finding the folder, its text lists, and cached labels."""

from collections.abc import Callable, Iterable
from pathlib import Path
from textwrap import dedent, indent

import numpy as np

from labelwise.data import cache
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError


def folder_setting(option: str, value: object) -> Path:
    """A folder named on the command line, where Hydra makes a number of a name such as 2017."""
    if value is None:
        raise LabelwiseError(f"{option} is not set. Name the folder: {option}=DIR.")
    return Path(str(value)).expanduser().absolute()


def not_found(problem: str, cure: str, layout: str) -> LabelwiseError:
    """The error for data that are not where they should be, with the layout that is expected."""
    return LabelwiseError(f"{problem} {cure} The expected layout:\n{indent(dedent(layout).rstrip(), '  ')}")


def damaged(problem: str) -> LabelwiseError:
    return LabelwiseError(f"{problem}. Restore it from the data set's archive.")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise LabelwiseError(f"Cannot read {path}: {error.strerror}.") from error


def read_lines(path: Path) -> list[str]:
    """A text list's lines, without blank ones, stray spaces or Windows' line ends."""
    try:
        lines = read_bytes(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise damaged(f"{path} is not UTF-8 text") from error
    return [stripped for line in lines if (stripped := line.strip())]


def cached_manifest(
    root: Path, sources: Iterable[Path | str], settings: object, read: Callable[[], Manifest]
) -> Manifest:
    """`read()`, or its stored result if neither `settings` nor any of the `sources` has changed."""
    try:
        key = cache.key_of(settings, cache.files_identity(sources))
    except OSError as error:
        raise damaged(f"Cannot read {error.filename}: {error.strerror}") from error
    if stored := cache.read("annotations", key):
        return Manifest.of(root, stored["images"], stored["labels"].tolist(), stored["targets"])
    fresh = read()
    labels = np.array(fresh.labels, str)
    cache.write("annotations", key, {"images": fresh.images, "labels": labels, "targets": fresh.targets})
    return fresh
