"""Every step of the labelling, one line of JSON each, on disk before it counts. Lines are only ever added."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from labelwise import atomic
from labelwise.errors import require_format
from labelwise.runs.migrations.tables import current_header

FORMAT_VERSION = 3

Value = Literal["yes", "no", "unsure"]
Answer = tuple[str, str, Value | None]  # Image, label, and the answer, or None to take it back


class Header(BaseModel, frozen=True):
    format: int
    source: str | None = None  # The name of the table that the labelling began from, in the same folder
    options: dict[str, Any] = {}  # How that is read
    fallback: dict[str, Any] = {}  # More options, if it is refused
    wrote_blanks_as_absent: bool = False  # For the source's blank images

    @property
    def line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


class Entry(BaseModel, frozen=True, extra="forbid"):
    # A step. Its parts take effect in this order.
    renamed: dict[str, str] = {}  # Labels. To a name that is taken, it is a merge.
    added: list[str] = []
    removed: list[str] = []
    words: dict[str, str] = {}  # What describes a label
    splits: dict[str, str] = {}  # By image
    answers: list[Answer] = []
    drawn: list[str] = []  # The images that the random sample takes in, with the answers that they have

    chosen: bool = False  # Its answers count only once `drawn`. Until format 3, their split said so.
    outside: bool = False  # No step of the user's in the app: another program's edit, or a group's move
    disputed: bool = False  # It takes effect only once it is `redone`.
    time: int | None = None  # In seconds since 1970

    # Or no step. Steps are numbered from 0.
    undone: int | None = None
    redone: int | None = None
    undo: bool = False  # Until format 3: the user's last step is undone.
    written: tuple[str, int] | None = None  # The table's digest, and how many entries it was made from

    @property
    def changes_labels(self) -> bool:
        return bool(self.renamed or self.added or self.removed)

    @property
    def only_moves(self) -> bool:
        """Whether it changes no label and no answer."""
        return not (self.changes_labels or self.words or self.answers)

    @property
    def is_empty(self) -> bool:
        return self.only_moves and not (self.splits or self.drawn)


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
        if self.header.format < FORMAT_VERSION:
            self._declare_format()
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

    def _declare_format(self) -> None:
        """An earlier release will then say that the journal is newer, and not that it is damaged."""
        header = self.header.model_copy(update={"format": FORMAT_VERSION})
        with atomic.named_failure(self.path):
            content = header.line + self.path.read_bytes()[: self._length].partition(b"\n")[2]
        atomic.write_bytes(self.path, content)
        self.header, self._length = header, len(content)


def begin_journal(path: Path, source: Path | None, options: dict[str, Any]) -> None:
    header = Header(format=FORMAT_VERSION, source=source.name if source else None, options=options)
    atomic.write_bytes(path, header.line)
