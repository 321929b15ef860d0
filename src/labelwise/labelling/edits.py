"""What another program has changed in the app's table.

An editor that was open for a while saves a table without the newer answers. So a change that such an old copy
would also show is disputed, and waits for the user's word. Any other stands.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, UNKNOWN
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.matching import match_labels
from labelwise.labelling.answers import UNSURE, VALUES, Answers
from labelwise.labelling.groups import Mask
from labelwise.labelling.journal import Answer, Entry

_LEAST_AGREEMENT = 0.8  # Of two columns' answers, for one to be the other under a new name


def edits_in(
    table: LabelFile,
    names: list[str],
    at_step: Callable[[int | None], Answers],
    now: Answers,
    blanks: Collection[str] = (),
) -> tuple[Entry, Entry]:
    """The step that stands, and the disputed one.

    Args:
        table: The file as it is.
        names: Its images' names.
        at_step: Gives what the app last wrote to it, or only so many steps of that.
        now: The app's answers, which may be newer.
        blanks: Images that the source leaves blank, and that were written as lacking every label.
    """
    written = at_step(None).with_rows([*now.rows, *names])
    now = now.with_rows(written.rows)
    images, rows = list(written.rows), [written.rows[name] for name in names]
    said = np.full((len(images), len(table.manifest.labels)), UNKNOWN, np.int8)
    said[rows] = table.manifest.targets
    is_deleted = written.splits != ""
    is_deleted[rows] = False

    ours, column_of = written.targets, _columns(written, table.manifest.labels, said)
    theirs = np.full_like(ours, UNKNOWN)
    theirs[:, list(column_of)] = said[:, list(column_of.values())]
    is_blank = np.array([name in blanks for name in images])
    theirs[is_blank[:, None] & (ours == UNKNOWN) & (theirs == ABSENT)] = UNKNOWN

    differs = (theirs != ours) | (is_deleted[:, None] & (written.cells == UNSURE))
    seen = int(written.steps[~differs & (ours != UNKNOWN)].max(initial=0))
    earlier = at_step(seen).with_rows(images).in_labels(written.labels)
    were = earlier.targets[[earlier.rows[name] for name in images]]
    is_old = differs & (written.steps > seen) & ((theirs == UNKNOWN) | (theirs == were))
    is_old |= differs & (written.steps == 0) & (theirs == UNKNOWN)  # The source may have gained it since.

    def is_news(heading: str) -> bool:
        return heading not in now.labels and not (is_old.any() and heading in now.former)

    headings, current = table.manifest.labels, now.name_now
    renamed = {
        current(label): headings[column_of[own]]
        for own, label in enumerate(written.labels)
        if own in column_of and current(label) and headings[column_of[own]] != label
        if is_news(headings[column_of[own]])
    }

    def answers(among: Mask) -> list[Answer]:
        found: list[Answer] = []
        for own in column_of:
            if label := current(written.labels[own]):
                values = np.where(theirs[:, own] == UNKNOWN, UNSURE, theirs[:, own])
                values[is_deleted] = UNKNOWN
                places = _changed(np.flatnonzero(among[:, own]), images, values, now, label)
                found += [(images[row], renamed.get(label, label), VALUES[values[row]]) for row in places]
        return found

    standing, added = answers(differs & ~is_old), []
    for column, heading in enumerate(headings):
        if column not in column_of.values() and (heading in now.labels or is_news(heading)):
            added += [heading] * (heading not in now.labels)
            places = _changed(
                np.flatnonzero(said[:, column] != UNKNOWN), images, said[:, column], now, heading
            )
            standing += [(images[row], heading, VALUES[said[row, column]]) for row in places]

    gone = [own for own, label in enumerate(written.labels) if own not in column_of and current(label)]
    may_be_old = [own for own in gone if is_old.any() and not (differs & ~is_old)[:, own].any()]
    splits = _splits(table, names, written, now, blanks)
    splits = {
        name: "train" for name, _, value in standing if value and not now.splits[now.rows[name]]
    } | splits
    return (
        Entry(
            renamed=renamed,
            added=added,
            removed=[current(written.labels[own]) for own in gone if own not in may_be_old],
            splits=splits | {images[row]: "" for row in np.flatnonzero(is_deleted & ~is_old.any(1))},
            answers=standing,
            drawn=[name for name, split in splits.items() if split != "train"],
            chosen=True,
            outside=True,
        ),
        Entry(
            removed=[current(written.labels[own]) for own in may_be_old],
            splits={images[row]: "" for row in np.flatnonzero(is_deleted & is_old.any(1))},
            answers=answers(is_old),
            chosen=True,
            outside=True,
            disputed=True,
        ),
    )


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


def _changed(
    rows: NDArray[np.intp], images: list[str], values: NDArray[np.int8], now: Answers, label: str
) -> list[int]:
    """Those whose value the app does not have already."""
    if label not in now.labels:
        return list(rows.tolist())
    cells = now.cells[:, now.labels.index(label)]
    return [row for row in rows.tolist() if cells[now.rows[images[row]]] != values[row]]


def _splits(
    table: LabelFile, names: list[str], written: Answers, now: Answers, blanks: Collection[str]
) -> dict[str, str]:
    given = ["" for _ in names] if table.splits is None else table.splits.tolist()
    return {
        name: split
        for name, split in zip(names, given, strict=True)
        if split and name not in blanks
        if split not in (written.sides[written.rows[name]], now.sides[now.rows[name]])
    }
