"""`--tags`: a batch that `predict` or `tag` wrote, with the asks that it leaves and its audit."""

import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from labelwise import console
from labelwise.audit import sample
from labelwise.audit.findings import Finding, strata_of
from labelwise.data.manifest import UNKNOWN
from labelwise.data.table.messages import counted
from labelwise.data.tags.files import read_tags
from labelwise.data.tags.stretch import ASK
from labelwise.errors import LabelwiseError
from labelwise.labelling.answers import Answers
from labelwise.labelling.asking import GRID, Asker, Question
from labelwise.labelling.source import Folder
from labelwise.model.features import Rows

NO_ROW = -1


class Batch:
    """Its matrices have a row for each of the app's images, and a column for each of its own labels."""

    def __init__(self, path: Path, folder: Folder, images: Sequence[str], level: float) -> None:
        """`level` is the precision and the recall that the audit's verdicts go by."""
        self.path, self.findings = path, dict[str, Finding]()
        # The sample that `labelwise audit --out` draws
        self._sample = sample.Batch.surveyed(partial(read_tags, path), path).draw(sample.DEFAULT_COUNT)
        self.labels = tuple(self._sample.labels)
        self.decisions = np.full((len(images), len(self.labels)), NO_ROW, np.int8)
        self.logits = np.full(self.decisions.shape, np.nan, np.float32)
        self._finding = cache(partial(Finding.of, least_precision=level, least_recall=level))
        self._audited: Answers | None = None

        finder, lost = _Finder(path, folder, images), dict[str, None]()
        for tags in read_tags(path):
            found = finder.rows(tags.images)
            lost |= dict.fromkeys(name for name, row in zip(tags.images, found, strict=True) if row == NO_ROW)
            rows, columns = (
                found[tags.image_of],
                np.array([*map(self.labels.index, tags.labels)])[tags.label_of],
            )
            cells = rows[rows != NO_ROW], columns[rows != NO_ROW]
            self.decisions[cells] = tags.decision[rows != NO_ROW]
            self.logits[cells] = logit(tags.probability[rows != NO_ROW].clip(1e-7, 1 - 1e-7))
        self._require_images(list(lost), folder.path)
        self._sampled = finder.rows(self._sample.images.tolist())

    def columns(self, answers: Answers) -> dict[str, int]:
        """By the name that each of its labels has now."""
        return {now: column for column, label in enumerate(self.labels) if (now := answers.name_now(label))}

    def audit_rows(self, column: int) -> Rows:
        """In the sample's order, which gives no tag away."""
        return np.extract((self._sample.label_of == column) & (self._sampled != NO_ROW), self._sampled)

    def ask_rows(self, column: int) -> Rows:
        """The likeliest first."""
        rows = np.flatnonzero(self.decisions[:, column] == ASK)
        return np.asarray(rows[(-self.logits[rows, column]).argsort(kind="stable")])

    def audit_questions(self, asker: Asker, only: str | None) -> Iterator[Question | None]:
        for label, column in self._wanted(asker, only):
            rows = self.audit_rows(column)
            yield Question.grid(label, rows[asker.open(label)[rows]][:GRID], "audit")

    def ask_questions(self, asker: Asker, only: str | None) -> Iterator[Question | None]:
        """Those that the audit drew are asked there, with no suggestion."""
        for label, column in self._wanted(asker, only):
            rows, is_open = self.ask_rows(column), asker.open(label)
            is_open[self.audit_rows(column)] = False
            rows = rows[is_open[rows]][:GRID]
            yield Question.grid(label, rows, "asks", self.logits[rows, column])

    def left(self, answers: Answers, is_readable: NDArray[np.bool_]) -> dict[str, tuple[int, int]]:
        """For each label, the open questions of its audit, and its other open asks."""
        counts = {}
        for label, column in self.columns(answers).items():
            is_open = is_readable & (
                answers.cells[: len(is_readable), answers.labels.index(label)] == UNKNOWN
            )
            in_audit = int(is_open[rows := self.audit_rows(column)].sum())
            is_open[rows] = False
            counts[label] = in_audit, int((is_open & (self.decisions[:, column] == ASK)).sum())
        return counts

    def is_behind(self, answers: Answers) -> bool:
        return answers is not self._audited

    def audit(self, answers: Answers) -> None:
        """Brings `findings` up to date."""
        if not self.is_behind(answers):
            return
        cells = answers.in_labels([answers.name_now(label) or "\0" + label for label in self.labels]).targets
        values = np.where(self._sampled == NO_ROW, UNKNOWN, cells[self._sampled, self._sample.label_of])
        strata = strata_of(self._sample, values.astype(np.int8))
        self.findings = {
            label: self._finding(tuple(strata[self.labels[column]]))
            for label, column in self.columns(answers).items()
        }
        self._audited = answers

    def _wanted(self, asker: Asker, only: str | None) -> list[tuple[str, int]]:
        return [it for it in self.columns(asker.answers).items() if only in (None, it[0])]

    def _require_images(self, lost: list[str], folder: Path) -> None:
        found, listed = int((self.decisions[:, 0] != NO_ROW).sum()), int(self._sample.sizes[0].sum())
        if not found:
            raise LabelwiseError(
                f"None of the images of {self.path} is in {folder}, such as {lost[0]}. "
                "Name the folder that was tagged."
            )
        if found + len(lost) < listed:
            raise LabelwiseError(
                f"{self.path} has an image more than once. Tag each image once, and give that."
            )
        if lost:
            console.warn(
                f"{folder} lacks {counted(len(lost), 'image')} of {self.path}, such as {lost[0]}. "
                "They cannot be asked about, which widens the audit's ranges."
            )


class _Finder:
    """A batch names its images as they were typed, from a folder that it does not give."""

    def __init__(self, tags: Path, folder: Folder, images: Sequence[str]) -> None:
        self._rows = {os.path.realpath(folder.root / name): row for row, name in enumerate(images)}
        self._rows |= {os.path.normpath(folder.root / name): row for row, name in enumerate(images)}
        self._starts = [Path.cwd(), tags.absolute().parent, folder.root, folder.path, *folder.path.parents]

    def rows(self, names: Sequence[str]) -> Rows:
        """From the start that finds most of the first names that any finds."""
        if len(self._starts) > 1:
            counts = [(self._from(start, names[:100]) != NO_ROW).sum() for start in self._starts]
            self._starts = [self._starts[int(np.argmax(counts))]] if max(counts) else self._starts
        return self._from(self._starts[0], names)

    def _from(self, start: Path, names: Sequence[str]) -> Rows:
        def row_of(path: str) -> int:
            return self._rows[path] if path in self._rows else self._rows.get(os.path.realpath(path), NO_ROW)

        return np.array([row_of(os.path.normpath(start / name)) for name in names], np.int64)
