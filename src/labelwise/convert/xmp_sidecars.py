"""Adding each picture's present labels to its XMP sidecars. No picture is ever written."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from labelwise import atomic, console
from labelwise.convert.xmp_changes import Change, Labels, Marks
from labelwise.convert.xmp_editing import EditedPacket
from labelwise.data.manifest import Manifest
from labelwise.data.sidecars.beside import XMP, Beside, is_raw
from labelwise.data.sidecars.xmp import DamagedError, Keywords
from labelwise.errors import LabelwiseError


@dataclass
class Written:
    """What was done, or in a dry run what would be."""

    created: int = 0  # Sidecars
    changed: int = 0
    unchanged: int = 0
    added: int = 0  # Keywords that their picture did not have
    kept: int = 0  # Keywords that stay, though the source calls their label absent
    left_alone: list[str] = field(default_factory=list)  # Each file with its cause


def write_sidecars(manifest: Manifest, *, dry_run: bool = False, encoding: str | None = None) -> Written:
    """`encoding` is that of the pictures' own IPTC keywords."""
    written, beside, rows_of = Written(), Beside(encoding), defaultdict(list)
    for row, picture in enumerate(manifest.paths()):
        rows_of[str(Path(picture))].append(row)
    held = dict(_held(rows_of, beside, written))
    labels = Labels.of(manifest, held.values())
    for folder in () if dry_run else {Path(picture).parent for picture in held}:
        atomic.remove_abandoned(folder)
    origins = manifest.all_origins()
    for picture, keywords in console.progress(held.items(), "Sidecars", len(held)):
        rows = rows_of[picture]
        change = labels.change(manifest.targets[rows].max(0), origins[rows].max(0), keywords)
        written.kept += change.kept
        if not change.wanted and change.marks == Marks.of(keywords):
            continue
        is_done = False
        for file in _sidecars(picture, beside):
            try:
                is_done |= _write(Path(file), change, written, dry_run)
            except ValueError as error:  # Ours, or lxml's for a character that XML cannot hold
                written.left_alone.append(f"{file} ({str(error).rstrip('.')})")
        written.added += change.added * is_done
    return written


def _held(pictures: Iterable[str], beside: Beside, written: Written) -> Iterator[tuple[str, Keywords]]:
    for picture in pictures:
        try:
            if not os.path.isfile(picture):  # noqa: PTH113
                raise DamagedError(f"{picture} (there is no such picture)")
            yield picture, beside.keywords(picture)
        except (DamagedError, LabelwiseError) as error:
            written.left_alone.append(str(error))


def _sidecars(picture: str, beside: Beside) -> list[str]:
    """Its own, or a new one. `a.xmp` serves a raw file and its JPEG, but not both `a.jpg` and `a.png`."""
    is_shared = not all(map(is_raw, beside.namesakes(picture)))
    files = [file for file in beside.files(picture, XMP) if not is_shared or file[: -len(XMP)] == picture]
    return files or [picture + XMP]


def _write(file: Path, change: Change, written: Written, dry_run: bool) -> bool:
    is_new = not os.path.lexists(file)
    if not change.apply_to(packet := EditedPacket.empty() if is_new else EditedPacket.at(file)):
        written.unchanged += 1
        return False
    if not os.access(file.parent if is_new else file, os.W_OK):
        raise LabelwiseError("it is read-only" if not is_new else "its folder is read-only")
    if not dry_run:
        with atomic.replacing(file.resolve(), is_one_of_many=True) as partial:
            partial.write_bytes(packet.content())
    written.created += is_new
    written.changed += not is_new
    return True
