"""The answers on disk. The journal holds them all, and the table is made from it.

A table that the app did not begin is the source: it is only ever read, and the journal lies on top of it.
"""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from labelwise import atomic, console
from labelwise.data.cache import file_identities
from labelwise.data.layout import read_bytes
from labelwise.data.manifest import UNKNOWN
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.messages import counted
from labelwise.data.table.own import unwritable
from labelwise.data.ties import joined
from labelwise.errors import LabelwiseError, listed
from labelwise.labelling.answers import Answers
from labelwise.labelling.columns import Columns, differences, other_columns, overlaid
from labelwise.labelling.edits import Edits
from labelwise.labelling.groups import Groups
from labelwise.labelling.history import History
from labelwise.labelling.journal import Entry, Journal, begin_journal, journal_of
from labelwise.labelling.sides import moves, named_groups, with_validation
from labelwise.labelling.source import Folder, first_answers, read_source
from labelwise.labelling.table import Style, read_own, table_text

_EDITED = "was changed by another program. The change stands, and the page's history can undo it."
_DISPUTED = (
    "has lost some answers, perhaps to an editor's old copy. They are kept, and the page asks about them."
)


def table_for(given: Path) -> Path:
    """Where the answers go: into the given table if it is new or the app's own, and otherwise beside it."""
    if journal_of(real := given.resolve()).exists():
        return real
    given = given.absolute().parent.resolve() / given.name if given.name else real
    if _has_content(given):
        return given.with_name(f"{given.stem}-labelled.csv")
    if given.suffix.lower() != ".csv":
        raise LabelwiseError(f"There is no table at {given}. A new one needs a name that ends in .csv.")
    return given


def _has_content(path: Path) -> bool:
    return path.is_dir() or (path.exists() and path.stat().st_size > 0)


@contextmanager
def opened(given: Path, images: Path, options: dict[str, Any]) -> Iterator["AnswerFiles"]:
    """Hold the table. The system frees the lock of a process that was killed."""
    table = table_for(given)
    folder, source = (
        Folder(images, table.parent),
        None if table == given.resolve() else table.with_name(given.name),
    )
    with atomic.named_failure(table):
        try:
            lock = FileLock(table.with_name(f".{table.name}.lock")).acquire(timeout=0)
        except Timeout as error:
            raise LabelwiseError(
                f"Another `labelwise label` is at work on {table}. Use its address, or stop it."
            ) from error
    with lock:
        yield AnswerFiles(table, source, folder, options)


class AnswerFiles:
    def __init__(self, table: Path, source: Path | None, folder: Folder, options: dict[str, Any]) -> None:
        self.table, self.folder, self.lock = table, folder, threading.RLock()
        journal = Journal(journal_of(table)) if journal_of(table).exists() else None
        began_from = table.with_name(journal.header.source) if journal and journal.header.source else None
        if source and (began_from != source if journal else _has_content(table)):
            raise LabelwiseError(f"The answers for {source} would go to {table}, which is taken. Rename one.")
        self.source = source or began_from
        self._options = (journal.header.options if journal else {}) | options
        self.group: str | None = self._options.get("group")
        self._stamps: dict[Path, int] = {}
        self.keyword_paths: tuple[str, ...] = ()  # The source's
        self._style = Style()
        self._table_holds: Answers | None = None
        self._given_columns: Columns = {}  # The source's
        self._edited_columns: Columns = {}  # What the table says besides
        self._blank_in_source: set[str] = set()
        self._copies: dict[str, str] = {}  # For each image that has copies, the first of them
        self._told: set[str] = set()

        self._fallback = journal.header.fallback if journal else {}
        self.history = History(journal.entries if journal else [])
        self.answers = self._given = self._first = Answers.none(folder.images)
        if self.source:
            self._read_source(self.source)
        if not journal:
            self._regroup()  # A mistaken data.group is refused before the journal keeps it.
            begin_journal(journal_of(table), source, options)
        self._journal = journal or Journal(journal_of(table))
        self.revision = len(self._journal.entries)
        self._take_edits(may_hold_blanks=self._journal.header.wrote_blanks_as_absent)
        self._keep_groups_whole()

    def record(self, entry: Entry) -> None:
        with self.lock:
            self._journal.append(entry := entry.model_copy(update={"time": int(time.time())}))
            if self.history.add(entry):
                self.answers = self.answers.after([entry])
            else:
                self._replay()
            self.revision += 1

    def tie_copies(self, copies: dict[str, str]) -> None:
        with self.lock:
            if copies != self._copies:
                self._copies = copies
                self._regroup()
            self._keep_groups_whole()

    def keep_table(self) -> None:
        """Take in what other programs have changed, and bring the table up to date. One thread at a time."""
        if self.source and self._has_changed(self.source):
            self._read_source(self.source)
            with self.lock:
                self._regroup()
                self.revision += 1
        self._take_edits()
        with self.lock:
            self._keep_groups_whole()
            answers, columns, entries = self.answers, self._columns, len(self._journal.entries)
        if answers is self._table_holds:
            return
        content = table_text(answers, self._style, columns, self.group, self.keyword_paths).encode()
        if content:
            with atomic.replacing(self.table) as partial:
                partial.write_bytes(content)
                if self._has_changed(self.table):
                    raise LabelwiseError(f"{self.table} is being changed by another program.")
        else:
            with atomic.named_failure(self.table):
                self.table.unlink(missing_ok=True)
        self._stamps.pop(self.table)  # The digest will tell whether it is still ours.
        if content and self._last_written() != (written := (_digest(content), entries)):
            with self.lock:
                self._journal.append(Entry(written=written))
        self._table_holds = answers

    @property
    def _columns(self) -> Columns:
        return overlaid(self._given_columns, self._edited_columns)

    def _read_source(self, path: Path) -> None:
        stamp, source = _stamp(path), read_source(path, self.folder, self._options, self._fallback)
        if odd := unwritable(source.manifest.labels):
            raise LabelwiseError(
                f"Some labels of {path} would not be read back from a plain table: {listed(odd)}. "
                "Rename them, or leave them out with data.ignore."
            )
        console.note(f"{path}: {' '.join(source.remarks.notes)}")
        for warning in source.remarks.warnings:
            console.warn(f"{path}: {warning}")
        names = self.folder.names_in(source.manifest)
        self._blank_in_source = set(compress(names, (source.manifest.by_people().targets == UNKNOWN).all(1)))
        with self.lock:
            self.keyword_paths = source.manifest.keyword_paths
            self._given = first_answers(list(self.answers.rows), source, names)
            self._given_columns, self._stamps[path] = other_columns(source, names), stamp

    def _regroup(self) -> None:
        """Make the answers anew, after a change to the source, the other columns or the known copies."""
        # An undo must not move the rows of the images that only the journal names.
        named = [*self.answers.rows, *self._given.after(self.history.standing).rows]
        self._given = given = self._given.with_rows(named)
        numbers, notes = named_groups(self.source or self.table, given, self._columns, self.group)
        for note in set(notes) - self._told:
            self._tell(note)
        # The source's validation images are drawn without the copies, which come to light bit by bit.
        images = list(given.rows)
        first = with_validation(replace(given, groups=Groups.of(images, numbers)))
        numbers = joined(numbers.tolist(), [self._copies.get(name, "") for name in images])
        self._first = replace(first, groups=Groups.of(images, numbers))
        self._replay()

    def _keep_groups_whole(self) -> None:
        while moved := moves(self.answers):
            count = sum(bool(self.answers.splits[self.answers.rows[name]]) for name in moved)
            self.record(Entry(splits=moved, outside=True))
            if count:
                self._tell(
                    f"Moved {counted(count, 'image')} to the split of a copy, or of the rest of a group."
                )

    def _tell(self, note: str) -> None:
        self._told.add(note)
        with suppress(OSError):  # The log may lie on a full disk.
            console.note(note)

    def _replay(self) -> None:
        self.answers = self._first.after(self.history.standing)

    def _take_edits(self, *, may_hold_blanks: bool = False) -> None:
        if not self._has_changed(self.table):
            return
        stamp, (digest, entries) = _stamp(self.table), self._last_written()
        content = read_bytes(self.table) if stamp else b""
        is_edited = bool(content) and _digest(content) != digest
        if content and (is_edited or self._table_holds is None):
            table, names = self._read_table(is_edited)
        if is_edited or self._table_holds is None:
            with self.lock:
                self._regroup()
        if is_edited:
            steps = History(self._journal.entries[:entries]).standing
            blanks = self._blank_in_source if may_hold_blanks else ()
            with self.lock:
                edits = Edits(
                    table, names, lambda count: self._first.after(steps[:count]), self.answers, blanks
                )
                for edit in (each for each in (edits.standing, edits.disputed) if not each.is_empty):
                    self.record(edit)
                    self._regroup()  # For any new images
                    self._tell(f"{self.table} {_DISPUTED if edit.disputed else _EDITED}")
        if is_edited or not content:
            self._table_holds = None
        self._stamps[self.table] = stamp

    def _read_table(self, is_edited: bool) -> tuple[LabelFile, list[str]]:
        """Its style and its other columns are taken here. Returns it with its images' names."""
        try:
            table = read_own(self.table, self._given.after(self.history.standing).labels, self.group)
            self._style = Style.of(table)
        except LabelwiseError as error:
            raise LabelwiseError(
                f"{error} It is left as it is. Correct it, or move it away and it is made again."
            ) from error
        names = self.folder.names_in(table.manifest)
        columns = other_columns(table, names)
        if self.source and not is_edited and self.source.stat().st_mtime > self.table.stat().st_mtime:
            columns = {
                heading: cells for heading, cells in columns.items() if heading not in self._given_columns
            }
        self._edited_columns = differences(columns, self._given_columns)
        return table, names

    def _has_changed(self, path: Path) -> bool:
        return _stamp(path) != self._stamps.get(path)

    def _last_written(self) -> tuple[str, int]:
        return next((entry.written for entry in reversed(self._journal.entries) if entry.written), ("", 0))


def _stamp(path: Path) -> int:
    return int(file_identities([str(path)])[0])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
