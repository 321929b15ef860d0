"""Every step of the labelling, one line of JSON each, on disk before it counts. Lines are only ever added."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from labelwise import atomic
from labelwise.errors import require_format
from labelwise.runs.migrations.tables import current_header

FORMAT_VERSION = 2

Value = Literal["yes", "no", "unsure"]


class Header(BaseModel, frozen=True):
    format: int
    source: str | None = None  # The name of the table that the labelling began from, in the same folder
    options: dict[str, Any] = {}  # How that is read
    fallback: dict[str, Any] = Field(default={}, exclude=True)  # More options, if it is refused
    wrote_blanks_as_absent: bool = Field(default=False, exclude=True)  # For the source's blank images


class Entry(BaseModel, frozen=True, extra="forbid"):
    added: list[str] = []  # Labels
    removed: list[str] = []
    answers: list[tuple[str, str, Value]] = []  # Image, label, answer
    splits: dict[str, str] = {}  # By image
    outside: bool = False  # No step of the user's in the app: another program's edit, or a group's move
    undo: bool = False
    written: tuple[str, int] | None = None  # The table's digest, and how many entries it was made from


def standing(entries: Sequence[Entry]) -> list[Entry]:
    """The steps that were not undone."""
    kept: list[Entry] = []
    for entry in entries:
        if entry.undo:
            del kept[max(place for place, each in enumerate(kept) if not each.outside)]
        elif not entry.written:
            kept.append(entry)
    return kept


def journal_of(table: Path) -> Path:
    return table.with_name(f"{table.name}.journal")


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        with atomic.named_damage(path, ValueError, AttributeError):
            content = path.read_bytes()
            # A last line with no end was cut short, so nobody was told that it was saved.
            first, *lines, torn = content.split(b"\n")
            version = json.loads(first).get("format")
        require_format(path, version, FORMAT_VERSION)
        with atomic.named_damage(path, ValueError):
            self.header = Header.model_validate(current_header(json.loads(first)))
            self.entries = [Entry.model_validate_json(line) for line in lines]
        self._length = len(content) - len(torn)

    def append(self, entry: Entry) -> None:
        line = entry.model_dump_json(exclude_defaults=True).encode() + b"\n"
        with atomic.named_failure(self.path), self.path.open("r+b", buffering=0) as file:
            file.truncate(file.seek(self._length))
            try:
                while (done := file.tell() - self._length) < len(line):
                    file.write(line[done:])
                os.fsync(file.fileno())
            except OSError:
                file.truncate(self._length)
                raise
        self._length += len(line)
        self.entries.append(entry)


def begin_journal(path: Path, source: Path | None, options: dict[str, Any]) -> None:
    header = Header(format=FORMAT_VERSION, source=source.name if source else None, options=options)
    atomic.write_text(path, header.model_dump_json() + "\n")
