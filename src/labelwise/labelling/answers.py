"""What is known of each label in each image, after some steps of the journal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.labelling.groups import Groups
from labelwise.labelling.journal import Entry, Value

UNSURE = -2  # Unknown, and not to be asked again
CODES: dict[Value, int] = {"yes": PRESENT, "no": ABSENT, "unsure": UNSURE}


@dataclass(frozen=True, eq=False)
class Answers:
    rows: dict[str, int]  # By each image's name in the table, in order
    labels: tuple[str, ...]
    cells: NDArray[np.int8]  # N × K
    steps: NDArray[np.int32]  # N × K: the step that answered each cell, from 1
    splits: NDArray[np.str_]  # Blank for an image with no answer yet
    groups: Groups
    looks: int = 0  # How often an image was shown and answered for
    training_looks: int = 0

    @classmethod
    def none(cls, images: Iterable[str], labels: Sequence[str] = ()) -> Self:
        rows = {name: row for row, name in enumerate(dict.fromkeys(images))}
        cells = np.full((len(rows), len(labels)), UNKNOWN, np.int8)
        steps, splits = np.zeros(cells.shape, np.int32), np.zeros(len(rows), "U5")
        return cls(rows, tuple(labels), cells, steps, splits, Groups(np.arange(len(rows))))

    @property
    def targets(self) -> NDArray[np.int8]:
        return np.maximum(self.cells, UNKNOWN)

    def after(self, entries: Sequence[Entry]) -> Self:
        named = (label for entry in entries for label in _labels_in(entry))
        every = {label: k for k, label in enumerate(dict.fromkeys([*self.labels, *named]))}
        new = [name for entry in entries for name in entry.splits if name not in self.rows]
        new += [name for entry in entries for name, _, _ in entry.answers if name not in self.rows]
        rows = {name: row for row, name in enumerate(dict.fromkeys([*self.rows, *new]))} if new else self.rows
        room = ((0, len(rows) - len(self.rows)), (0, len(every) - len(self.labels)))
        cells, steps = np.pad(self.cells, room, constant_values=UNKNOWN), np.pad(self.steps, room)
        splits = np.pad(self.splits, room[0], constant_values="")

        kept, looks, training_looks = dict.fromkeys(self.labels), self.looks, self.training_looks
        for step, entry in enumerate(entries, int(steps.max(initial=0)) + 1):
            kept |= dict.fromkeys(_labels_in(entry))
            for label in entry.removed:
                cells[:, every[label]] = UNKNOWN
                del kept[label]
            for name, split in entry.splits.items():
                splits[rows[name]] = split
            for name, label, value in entry.answers:
                cells[rows[name], every[label]], steps[rows[name], every[label]] = CODES[value], step
            seen = set() if entry.outside else {rows[name] for name, _, _ in entry.answers}
            looks += len(seen)
            training_looks += sum(splits[row] == "train" for row in seen)
        if list(kept) != list(every):
            columns = [every[label] for label in kept]
            cells, steps = cells[:, columns], steps[:, columns]
        changed = replace(self, rows=rows, labels=tuple(kept), cells=cells, steps=steps, splits=splits)
        groups = self.groups.with_more(len(rows) - len(self.rows))
        return replace(changed, groups=groups, looks=looks, training_looks=int(training_looks))

    def says(self, image: str, label: str) -> int:
        is_here = image in self.rows and label in self.labels
        return int(self.cells[self.rows[image], self.labels.index(label)]) if is_here else UNKNOWN

    def split_of(self, image: str) -> str:
        return str(self.splits[self.rows[image]]) if image in self.rows else ""


def _labels_in(entry: Entry) -> list[str]:
    return [*entry.added, *entry.removed, *(label for _, label, _ in entry.answers)]
