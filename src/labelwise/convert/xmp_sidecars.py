"""Adding each picture's present labels to its XMP sidecar. No keyword is removed, and no picture is written.

Photo managers read different lists, and some then look no further, in the sidecar or in the picture. So a
sidecar that changes gets all its keywords in all three. Our own properties say which came from a model.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, compress
from pathlib import Path

import numpy as np

from labelwise import atomic
from labelwise.convert.xmp_editing import EditedPacket
from labelwise.data import manifest as cells
from labelwise.data.images import UNREAD_FORMATS
from labelwise.data.keywords import ends_with, leaf, likeness, paths_by_label
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN, Manifest
from labelwise.data.sidecars.beside import XMP, Beside
from labelwise.data.sidecars.xmp import (
    ASSISTED,
    BY_MODEL,
    HIERARCHY,
    SUBJECT,
    TAGS_LIST,
    UNDECIDED,
    DamagedError,
    Keywords,
    as_tag,
)
from labelwise.errors import LabelwiseError

_FORMS = {SUBJECT: leaf, HIERARCHY: str, TAGS_LIST: as_tag}


@dataclass
class Written:
    """What was done, or in a dry run what would be."""

    created: int = 0  # Sidecars
    changed: int = 0
    unchanged: int = 0
    added: int = 0  # Keywords that their picture did not have
    kept: int = 0  # Keywords that stay, though the source calls their label absent
    left_alone: list[str] = field(default_factory=list)  # Each file with its cause


def write_sidecars(manifest: Manifest, *, dry_run: bool = False) -> Written:
    written, beside = Written(), Beside()
    held = dict(_held(manifest, beside, written))
    in_use = chain.from_iterable(keywords.assigned for keywords in held.values())
    paths = paths_by_label(manifest.labels, dict.fromkeys(in_use))
    paths |= paths_by_label(manifest.labels, manifest.keyword_paths)
    for folder in () if dry_run else {Path(picture).parent for picture in held}:
        atomic.remove_abandoned(folder)
    for picture, row in _rows(manifest, held):
        change = _Change.of(row, paths, held[picture])
        written.kept += change.kept
        if not (change.wanted or change.marks != _marks(held[picture])):
            continue
        is_done = False
        for file in _sidecars(picture, beside):
            try:
                is_done |= _write(Path(file), change, written, dry_run)
            except ValueError as error:  # Ours, or lxml's for a character that XML cannot hold
                written.left_alone.append(f"{file} ({str(error).rstrip('.')})")
        written.added += change.added * is_done
    return written


def _held(manifest: Manifest, beside: Beside, written: Written) -> Iterator[tuple[str, Keywords]]:
    for picture in dict.fromkeys(map(os.path.normpath, manifest.paths())):
        try:
            if not os.path.isfile(picture):  # noqa: PTH113
                raise DamagedError(f"{picture} (there is no such picture)")
            yield picture, beside.keywords(picture)
        except (DamagedError, LabelwiseError) as error:
            written.left_alone.append(str(error))


def _rows(manifest: Manifest, held: dict[str, Keywords]) -> Iterator[tuple[str, Manifest]]:
    rows: dict[str, list[int]] = {picture: [] for picture in held}
    for row, picture in enumerate(map(os.path.normpath, manifest.paths())):
        rows.get(picture, []).append(row)
    return ((picture, manifest.take(np.array(own))) for picture, own in rows.items())


def _sidecars(picture: str, beside: Beside) -> list[str]:
    """Its own, or a new one. `a.xmp` serves a raw file and its JPEG, but not both `a.jpg` and `a.png`."""
    is_shared = any(Path(name).suffix.lower() not in UNREAD_FORMATS for name in beside.namesakes(picture))
    files = [file for file in beside.files(picture, XMP) if not is_shared or file[: -len(XMP)] == picture]
    return files or [picture + XMP]


def _marks(keywords: Keywords) -> tuple[frozenset[str], frozenset[str], bool]:
    return frozenset(keywords.by_model), frozenset(keywords.undecided), keywords.is_assisted


@dataclass(frozen=True)
class _Change:
    """What one picture's sidecars are to say."""

    held: Keywords
    wanted: list[str]
    marks: tuple[frozenset[str], frozenset[str], bool]
    added: int
    kept: int

    @classmethod
    def of(cls, rows: Manifest, paths: dict[str, str], held: Keywords) -> "_Change":
        targets, origins, assigned = rows.targets.max(0), rows.all_origins().max(0), held.assigned
        wanted, new, by_model = [], [], set(held.by_model)
        for column in (targets == PRESENT).nonzero()[0]:
            label = rows.labels[column]
            path = paths.get(label, label)
            same = [each for each in assigned if ends_with(each, path) or ends_with(path, each)]
            wanted.append(keyword := max([*same, path], key=lambda each: each.count("|")))
            new += [keyword] * (not same)
            if origins[column] != cells.BY_MODEL:
                by_model -= {keyword, *same}
            elif not same or not by_model.isdisjoint(same):
                by_model.add(keyword)
        leaves = {likeness(leaf(each)) for each in assigned}
        kept = (
            sum(likeness(label) in leaves for label in compress(rows.labels, targets == ABSENT))
            if leaves
            else 0
        )
        # Beside a person's own keywords, a label that is missing stays absent.
        undecided = (
            set(held.undecided).difference(compress(rows.labels, targets != UNKNOWN))
            if held.undecided
            else set()
        )
        if wanted and not assigned:
            undecided.update(compress(rows.labels, targets == UNKNOWN))
        is_checked = not (origins.any() or by_model or UNKNOWN in targets)
        is_assisted = (held.is_assisted and not is_checked) or bool(new and origins.any())
        return cls(held, wanted, (frozenset(by_model), frozenset(undecided), is_assisted), len(new), kept)

    def apply_to(self, packet: EditedPacket) -> bool:
        """Whether that changed it."""
        own = packet.keywords()
        is_lacking = any(packet.lacking(name, map(form, self.wanted)) for name, form in _FORMS.items())
        if is_lacking:
            start = own if own.assigned else self.held
            packet.add(SUBJECT, start.names)
            # A bare name that now gets its path is not listed twice.
            kept = [it for it in start.assigned if not any(ends_with(each, it) for each in self.wanted)]
            for name, form in _FORMS.items():
                packet.add(name, map(form, [*kept, *self.wanted]))
        if is_remarked := self.marks != _marks(own):
            by_model, undecided, is_assisted = self.marks
            packet.put(BY_MODEL, sorted(by_model))
            packet.put(UNDECIDED, sorted(undecided))
            packet.put_flag(ASSISTED, is_assisted)
        return is_lacking or is_remarked


def _write(file: Path, change: _Change, written: Written, dry_run: bool) -> bool:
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
