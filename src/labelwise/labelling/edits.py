"""What another program has changed in the app's table.

An editor that was open for a while saves a table without the newer answers. So a change that such an old copy
would also show is disputed, and waits for the user's word. Any other stands.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, UNKNOWN
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import match_labels
from labelwise.labelling.answers import UNSURE, VALUES, Answers
from labelwise.labelling.groups import Mask
from labelwise.labelling.journal import Answer, Entry

_LEAST_AGREEMENT = 0.8  # Of two columns' answers, for one to be the other under a new name


class Edits:
    """Its matrices have the rows and the labels of what the app last wrote."""

    def __init__(
        self,
        table: LabelFile,
        names: list[str],
        written_until: Callable[[int | None], Answers],
        now: Answers,
        blanks: Collection[str] = (),
    ) -> None:
        """
        Args:
            table: The file as it is.
            names: Its images' names.
            written_until: Gives what the app last wrote to it, or only so many steps of that.
            now: The app's answers, which may be newer.
            blanks: Images that the source leaves blank, and that a release wrote as lacking every label.
        """
        self._written = written = written_until(None).with_rows([*now.rows, *names])
        self._now, self._images, self._headings = (
            now.with_rows(written.rows),
            list(written.rows),
            table.manifest.labels,
        )
        splits = [""] * len(names) if table.splits is None else table.splits.tolist()
        self._splits = {name: it for name, it in zip(names, splits, strict=True) if it and name not in blanks}

        rows = [written.rows[name] for name in names]
        self._said = np.full(
            (len(self._images), len(self._headings)), UNKNOWN, np.int8
        )  # In the table's columns
        self._said[rows] = table.manifest.targets
        self._is_deleted = written.splits != ""
        self._is_deleted[rows] = False
        self._column_of = _columns(written, self._headings, self._said)

        ours, theirs = written.targets, np.full_like(written.cells, UNKNOWN)
        theirs[:, list(self._column_of)] = self._said[:, list(self._column_of.values())]
        is_blank = np.array([name in blanks for name in self._images])
        theirs[is_blank[:, None] & (ours == UNKNOWN) & (theirs == ABSENT)] = UNKNOWN
        differs = (theirs != ours) | (self._is_deleted[:, None] & (written.cells == UNSURE))

        # An old copy would be of the last step that the table has an answer of.
        seen = int(written.steps[~differs & (ours != UNKNOWN)].max(initial=0))
        self._earlier = written_until(seen).with_rows(self._images).in_labels(written.labels)
        were = self._earlier.targets[[self._earlier.rows[name] for name in self._images]]
        is_old = (written.steps > seen) & ((theirs == UNKNOWN) | (theirs == were))
        is_old |= (written.steps == 0) & (theirs == UNKNOWN)  # The source may have gained it since.
        self._theirs, self._is_old, self._is_edited = theirs, differs & is_old, differs & ~is_old

    @property
    def standing(self) -> Entry:
        new = [
            (column, it) for column, it in enumerate(self._headings) if column not in self._column_of.values()
        ]
        new = [(column, it) for column, it in new if it in self._now.labels or self._is_new_name(it)]
        answers = self._answers(self._is_edited)
        for column, heading in new:
            said = self._said[:, column]
            answers += self._changes(said != UNKNOWN, said, heading, heading)
        now, moved = self._now, self._moved()
        first = {name: "train" for name, _, value in answers if value and not now.splits[now.rows[name]]}
        return Entry(
            renamed=self._renamed,
            added=[heading for _, heading in new if heading not in now.labels],
            removed=self._removed(is_disputed=False),
            splits=first | moved | self._deleted(~self._is_old.any(1)),
            answers=answers,
            drawn=[name for name, split in moved.items() if split != "train"],
            chosen=True,
            outside=True,
        )

    @property
    def disputed(self) -> Entry:
        return Entry(
            removed=self._removed(is_disputed=True),
            splits=self._deleted(self._is_old.any(1)),
            answers=self._answers(self._is_old),
            chosen=True,
            outside=True,
            disputed=True,
        )

    @cached_property
    def _labels(self) -> dict[int, str]:
        """By column, the name that each written label has now, if it is still one."""
        return {own: now for own, it in enumerate(self._written.labels) if (now := self._now.name_now(it))}

    @cached_property
    def _renamed(self) -> dict[str, str]:
        headings = {
            own: self._headings[column] for own, column in self._column_of.items() if own in self._labels
        }
        return {
            self._labels[own]: heading
            for own, heading in headings.items()
            if heading != self._written.labels[own] and self._is_new_name(heading)
        }

    def _is_new_name(self, heading: str) -> bool:
        """An old copy has the names of its time."""
        return heading not in self._now.labels and not (self._is_old.any() and heading in self._now.former)

    def _removed(self, *, is_disputed: bool) -> list[str]:
        may_be_old = self._is_old.any() & ~self._is_edited.any(0)
        gone = self._labels.keys() - self._column_of.keys()
        return [self._labels[own] for own in sorted(gone) if may_be_old[own] == is_disputed]

    def _deleted(self, among: Mask) -> dict[str, str]:
        return {self._images[row]: "" for row in np.flatnonzero(self._is_deleted & among)}

    def _moved(self) -> dict[str, str]:
        versions = self._written, self._earlier, self._now
        return {
            name: split
            for name, split in self._splits.items()
            if all(split != each.sides[each.rows[name]] for each in versions)
        }

    def _answers(self, among: Mask) -> list[Answer]:
        """A cell that was changed to ? cannot be told, and one whose row was deleted has no answer."""
        answers: list[Answer] = []
        for own in sorted(self._labels.keys() & self._column_of.keys()):
            said, label = self._theirs[:, own], self._labels[own]
            values = np.select([self._is_deleted, said == UNKNOWN], [UNKNOWN, UNSURE], said)
            answers += self._changes(among[:, own], values, label, self._renamed.get(label, label))
        return answers

    def _changes(self, among: Mask, values: NDArray[np.int8], label: str, heading: str) -> list[Answer]:
        """Less those that the app has already."""
        now = self._now
        has = now.cells[:, now.labels.index(label)] if label in now.labels else None
        cells = ((self._images[row], values[row]) for row in np.flatnonzero(among))
        return [(name, heading, VALUES[it]) for name, it in cells if has is None or has[now.rows[name]] != it]


def _columns(written: Answers, headings: Sequence[str], said: NDArray[np.int8]) -> dict[int, int]:
    """Each label's column in the table: the one with its name, or else a new one with its answers."""
    column_of = match_labels(written.labels, headings)
    for own in sorted(set(range(len(written.labels))) - column_of.keys()):
        ours = np.maximum(written.cells[:, own], UNKNOWN)
        free = [column for column in range(len(headings)) if column not in column_of.values()]
        scores = [_agreement(ours, said[:, column]) for column in free]
        if max(scores, default=0) >= _LEAST_AGREEMENT:
            column_of[own] = free[int(np.argmax(scores))]
    return column_of


def _agreement(one: NDArray[np.int8], other: NDArray[np.int8]) -> float:
    either = (one != UNKNOWN) | (other != UNKNOWN)
    return float((one == other)[either].mean()) if either.any() else 1.0
