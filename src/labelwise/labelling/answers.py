"""What is known of each label in each image, after some steps of the journal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.matching import match_labels
from labelwise.labelling.groups import Groups, Mask
from labelwise.labelling.journal import Entry, Value

UNSURE = -2  # Unknown, and not to be asked again
CODES: dict[Value | None, int] = {"yes": PRESENT, "no": ABSENT, "unsure": UNSURE, None: UNKNOWN}
VALUES = {code: value for value, code in CODES.items()}

_NEW = -1  # In place of a column


@dataclass(frozen=True, eq=False)
class Answers:
    rows: dict[str, int]  # By each image's name in the table, in order
    labels: tuple[str, ...]
    cells: NDArray[np.int8]  # N × K
    at_random: Mask  # N × K: the answers of the random sample, which alone can measure a model
    steps: NDArray[np.int32]  # N × K: the step that gave each cell its value, from 1
    splits: NDArray[np.str_]  # Blank for an image with no answer yet
    groups: Groups
    words: dict[str, str] = field(default_factory=dict)  # What describes a label
    former: dict[str, str] = field(default_factory=dict)  # Each past name's label now. Blank if it has none
    merged: dict[str, str] = field(default_factory=dict)  # The label that each of these past names is in now
    step: int = 0
    looks: int = 0  # How often an image was shown and answered for

    @classmethod
    def none(cls, images: Iterable[str], labels: Sequence[str] = ()) -> Self:
        rows = {name: row for row, name in enumerate(dict.fromkeys(images))}
        shape, splits = (len(rows), len(labels)), np.zeros(len(rows), "U5")
        matrices = np.full(shape, UNKNOWN, np.int8), np.zeros(shape, bool), np.zeros(shape, np.int32)
        return cls(rows, tuple(labels), *matrices, splits, Groups(np.arange(len(rows))))

    @property
    def targets(self) -> NDArray[np.int8]:
        return np.maximum(self.cells, UNKNOWN)

    @cached_property
    def answered(self) -> NDArray[np.intp]:
        """The rows that may have an answer. Most work can leave out the others."""
        return np.flatnonzero(self.splits != "")

    @cached_property
    def chosen(self) -> Mask:
        """For the `answered` rows, the yeses and noes that are no part of the random sample."""
        return np.asarray((self.cells[self.answered] > UNKNOWN) & ~self.at_random[self.answered])

    @cached_property
    def has_chosen(self) -> Mask:
        """For every row."""
        rows = np.zeros(len(self.rows), bool)
        rows[self.answered] = self.chosen.any(1)
        return rows

    @cached_property
    def sides(self) -> NDArray[np.str_]:
        """The splits that the table gives. A chosen answer teaches, so its group cannot validate."""
        return np.where(
            (self.splits == "val") & self.groups.touched_by(self.has_chosen), "train", self.splits
        )

    def count(self, code: int) -> NDArray[np.int64]:
        """For each label."""
        return np.asarray((self.cells[self.answered] == code).sum(0))

    def name_now(self, label: str) -> str:
        """Blank if it is no label, or has been removed or merged into another."""
        if label in self.labels or label in self.former:
            return label if label in self.labels else self.former[label]
        return next((self.labels[column] for column in match_labels([label], self.labels).values()), "")

    def after(self, entries: Sequence[Entry]) -> Self:
        named = [name for entry in entries for name in (*entry.splits, *(it[0] for it in entry.answers))]
        answers, looks = self.with_rows(named), self.looks
        for step, entry in enumerate(entries, self.step + 1):
            answers = answers._relabelled(entry, step)
            answers._fill_in(entry, step)
            looks += 0 if entry.outside else len({name for name, _, _ in entry.answers})
        return replace(answers, step=self.step + len(entries), looks=looks)

    def with_rows(self, images: Iterable[str]) -> Self:
        """A copy that has a row for each of these too."""
        new = [name for name in dict.fromkeys(images) if name not in self.rows]
        rows = self.rows | {name: row for row, name in enumerate(new, len(self.rows))} if new else self.rows
        room = ((0, len(new)), (0, 0))
        return replace(
            self,
            rows=rows,
            cells=np.pad(self.cells, room, constant_values=UNKNOWN),
            at_random=np.pad(self.at_random, room),
            steps=np.pad(self.steps, room),
            splits=np.pad(self.splits, room[0], constant_values=""),
            groups=self.groups.with_more(len(new)),
        )

    def in_labels(self, labels: Sequence[str]) -> Self:
        """With these columns. One that it lacks is unanswered."""
        return self._with_columns({it: self.labels.index(it) if it in self.labels else _NEW for it in labels})

    def _relabelled(self, entry: Entry, step: int) -> Self:
        named = dict.fromkeys([*entry.added, *(label for _, label, _ in entry.answers)])
        if not (entry.changes_labels or entry.words or named.keys() - set(self.labels)):
            return self
        columns = {label: column for column, label in enumerate(self.labels)}
        words, former, merged = dict(self.words), dict(self.former), dict(self.merged)

        def retire(old: str, new: str) -> None:
            former.update({past: new for past, now in former.items() if now == old} | {old: new})
            if (described := words.pop(old, "")) and new:
                words[new] = described

        for old, new in entry.renamed.items():
            if old in columns:
                merged |= {past: new for past, now in merged.items() if now == old}
            if old in columns and new in columns:
                merged |= {past: new for past, now in former.items() if now == old} | {old: new}
                self._merge(columns.pop(old), columns[new], step)
                retire(old, "")
            elif old in columns:
                columns = {new if label == old else label: column for label, column in columns.items()}
                retire(old, new)
        columns |= {label: _NEW for label in named if label not in columns}
        for label in entry.removed:
            columns.pop(label, None)
            retire(label, "")
        merged = {past: now for past, now in merged.items() if now in columns}
        return replace(self._with_columns(columns), words=words | entry.words, former=former, merged=merged)

    def _merge(self, gone: int, kept: int, step: int) -> None:
        """An image has the merged label if it has either, and lacks it if it lacks both."""
        both = self.cells[:, [gone, kept]]
        cases = (both == PRESENT).any(1), (both == ABSENT).all(1), (both == UNKNOWN).any(1)
        merged = np.select(cases, [PRESENT, ABSENT, UNKNOWN], UNSURE)
        self.steps[merged != self.cells[:, kept], kept] = step
        self.cells[:, kept] = merged
        self.at_random[:, kept] &= self.at_random[:, gone]

    def _with_columns(self, columns: dict[str, int]) -> Self:
        room, taken = ((0, 0), (0, 1)), list(columns.values())
        return replace(
            self,
            labels=tuple(columns),
            cells=np.pad(self.cells, room, constant_values=UNKNOWN).take(taken, axis=1),
            at_random=np.pad(self.at_random, room).take(taken, axis=1),
            steps=np.pad(self.steps, room).take(taken, axis=1),
        )

    def _fill_in(self, entry: Entry, step: int) -> None:
        """In place, so only `after` may call it."""
        for name, split in entry.splits.items():
            self.splits[self.rows[name]] = split
        columns = {label: column for column, label in enumerate(self.labels)} if entry.answers else {}
        for name, label, value in entry.answers:
            row, column = self.rows[name], columns[label]
            if self.cells[row, column] != CODES[value]:
                self.cells[row, column], self.steps[row, column] = CODES[value], step
            if value is None:
                self.at_random[row, column] = False
            elif not entry.chosen and self.splits[row] in ("val", "test"):
                self.at_random[row, column] = True
        drawn = [self.rows[name] for name in entry.drawn if name in self.rows]
        self.at_random[drawn] = self.cells[drawn] != UNKNOWN
