"""The answers on disk. The journal holds them all, and the table is made from it.

A table that the app did not begin is the source: it is only ever read, and the journal lies on top of it.
"""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from labelwise import atomic, console
from labelwise.data.cache import file_identities
from labelwise.data.layout import read_bytes
from labelwise.errors import LabelwiseError, listed
from labelwise.labelling.answers import Answers
from labelwise.labelling.journal import Entry, Journal, begin_journal, journal_of, standing
from labelwise.labelling.source import Folder, first_answers, read_source
from labelwise.labelling.table import Style, edits_in, read_own, reads_back, table_text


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
def opened(given: Path, images: Path, options: dict[str, Any]) -> Iterator["Ledger"]:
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
        yield Ledger(table, source, folder, options)


class Ledger:
    def __init__(self, table: Path, source: Path | None, folder: Folder, options: dict[str, Any]) -> None:
        self.table, self.folder, self.lock = table, folder, threading.RLock()
        journal = Journal(journal_of(table)) if journal_of(table).exists() else None
        began_from = table.with_name(journal.header.source) if journal and journal.header.source else None
        if source and (began_from != source if journal else _has_content(table)):
            raise LabelwiseError(f"The answers for {source} would go to {table}, which is taken. Rename one.")
        self.source = source or began_from
        self._options = (journal.header.options if journal else {}) | options
        self._stamps: dict[Path, int] = {}
        self._style = Style()
        self._table_holds: Answers | None = None

        self.answers = Answers.none(folder.images)
        self._first = self._read_source(self.source) if self.source else self.answers
        if not journal:
            begin_journal(journal_of(table), source, options)
        self._journal = journal or Journal(journal_of(table))
        self._replay()
        self.revision = len(self._journal.entries)
        self._take_edits()
        # An undo must not move the rows of the images that only the journal names.
        others = [name for name in self.answers.rows if name not in self._first.rows]
        self._first = self._first.after([Entry(splits=dict.fromkeys(others, ""))])

    @property
    def undoable(self) -> Entry | None:
        return next((entry for entry in reversed(self._standing) if not entry.outside), None)

    def record(self, entry: Entry) -> None:
        with self.lock:
            self._journal.append(entry)
            if entry.undo:
                self._replay()
            else:
                self._standing.append(entry)
                self.answers = self.answers.after([entry])
            self.revision += 1

    def keep_table(self) -> None:
        """Take in what other programs have changed, and bring the table up to date. One thread at a time."""
        if self.source and self._has_changed(self.source):
            first = self._read_source(self.source)
            with self.lock:
                self._first = first
                self._replay()
                self.revision += 1
        self._take_edits()
        with self.lock:
            answers, entries = self.answers, len(self._journal.entries)
        if answers is self._table_holds:
            return
        content = table_text(answers, self._style).encode()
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

    def _read_source(self, path: Path) -> Answers:
        stamp, source = _stamp(path), read_source(path, self.folder, self._options)
        if (labels := source.manifest.labels) and not reads_back(labels):
            raise LabelwiseError(
                f"Some labels of {path} would not be read back from a plain table: {listed(labels)}. "
                "Rename them, or leave them out with data.ignore."
            )
        console.note(f"{path}: {' '.join(source.remarks.notes)}")
        for warning in source.remarks.warnings:
            console.warn(f"{path}: {warning}")
        first = first_answers(list(self.answers.rows), source, self.folder)
        self._stamps[path] = stamp
        return first

    def _replay(self) -> None:
        self._standing = standing(self._journal.entries)
        self.answers = self._first.after(self._standing)

    def _take_edits(self) -> None:
        if not self._has_changed(self.table):
            return
        stamp, (digest, entries) = _stamp(self.table), self._last_written()
        content = read_bytes(self.table) if stamp else b""
        if not content:
            self._table_holds = None
        elif (is_edited := _digest(content) != digest) or self._table_holds is None:
            try:
                table = read_own(self.table)
                names = self.folder.names_in(table.manifest)
                self._style = Style.of(table, names, self.answers.labels)
            except LabelwiseError as error:
                raise LabelwiseError(
                    f"{error} It is left as it is. Correct it, or move it away and it is made again."
                ) from error
            if is_edited:
                written = self._first.after(standing(self._journal.entries[:entries]))
                edits = edits_in(table, names, written, self.answers)
                if edits.added or edits.answers or edits.splits:
                    self.record(edits)
                self._table_holds = None
        self._stamps[self.table] = stamp

    def _has_changed(self, path: Path) -> bool:
        return _stamp(path) != self._stamps.get(path)

    def _last_written(self) -> tuple[str, int]:
        return next((entry.written for entry in reversed(self._journal.entries) if entry.written), ("", 0))


def _stamp(path: Path) -> int:
    return int(file_identities([str(path)])[0])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
