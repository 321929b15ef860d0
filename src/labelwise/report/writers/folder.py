"""Writing a report's files into a folder that may hold an earlier report, and the user's own files."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from labelwise import atomic, claims
from labelwise.data.images.own_pictures import REPORT_RECORD
from labelwise.errors import LabelwiseError, listed
from labelwise.runs.folder import read_json

FORMAT_VERSION = 1


def refuse_taken(folder: Path, names: Iterable[str], *, overwrite: bool) -> dict[str, str]:
    """Refuse a folder in which one of these files is the user's. Returns an earlier report's own files."""
    earlier = _earlier_files(folder, overwrite)
    taken = [name for name in names if (folder / name).exists() and name not in earlier]
    if taken and not overwrite:
        raise LabelwiseError(
            f"{folder} holds files that no report wrote, or that were edited since: {listed(taken)}. "
            "Choose another folder, or pass --overwrite to replace them."
        )
    return earlier


def write_report(folder: Path, files: Mapping[str, bytes], inputs: claims.Paths, *, overwrite: bool) -> None:
    # Only these can be another's. A table of an earlier report is no label table.
    others = files.keys() - _earlier_files(folder, overwrite).keys()
    claims.refuse_inputs([folder / name for name in others], inputs)
    earlier = refuse_taken(folder, files, overwrite=overwrite)
    digests = {name: [_digest(content)] for name, content in files.items()}
    # Both versions are on record until the end, so that an interrupted report can be written again.
    _record(folder, digests | {name: [digest, *digests.get(name, ())] for name, digest in earlier.items()})
    for name, content in files.items():
        atomic.write_bytes(folder / name, content)
    atomic.remove(folder / name for name in earlier.keys() - files.keys())
    _record(folder, digests)


def _earlier_files(folder: Path, overwrite: bool) -> dict[str, str]:
    """The files that are still as an earlier report left them, with their digests."""
    if not (folder / REPORT_RECORD).is_file():
        return {}
    try:
        recorded = read_json(folder / REPORT_RECORD, FORMAT_VERSION).get("files", {})
    except LabelwiseError as error:
        if overwrite:
            return {}
        raise LabelwiseError(f"{error} Choose another folder, or pass --overwrite.") from error
    # Going by what is in the folder, a record can name nothing outside it.
    paths = [path for pattern in ("*", "tables/*", "figures/*") for path in folder.glob(pattern)]
    names = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    present = {name: _digest((folder / name).read_bytes()) for name in names if name in recorded}
    return {name: digest for name, digest in present.items() if digest in recorded[name]}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _record(folder: Path, digests: Mapping[str, list[str]]) -> None:
    atomic.write_json(folder / REPORT_RECORD, {"format_version": FORMAT_VERSION, "files": digests})
