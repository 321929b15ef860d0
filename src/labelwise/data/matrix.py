"""Targets of many images and many labels, nearly all absent, without the memory that their size suggests."""

import mmap
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]

_BLOCK_BYTES = 2**19
_LARGE = 2**24


def all_absent(images: int, labels: int) -> NDArray[np.int8]:
    """Zeros that take memory only where they are written to. NumPy's own come in pages of 2 MB."""
    memory = mmap.mmap(-1, images * labels + 1, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, np.int8, images * labels).reshape(images, labels)


def only_columns(targets: NDArray[np.int8], columns: Collection[int]) -> NDArray[np.int8]:
    """No copy is made of a matrix that stays as it is."""
    return targets if list(columns) == list(range(targets.shape[1])) else targets.take(list(columns), axis=1)


def only_rows(targets: NDArray[np.int8], rows: NDArray[Any] | slice) -> NDArray[np.int8]:
    """`targets[rows]`. Of a large matrix, only the cells that are not absent are written."""
    if isinstance(rows, slice) or targets.size < _LARGE:
        return targets[rows]
    chosen = np.arange(len(targets))[rows]
    if np.array_equal(chosen, np.arange(len(targets))):
        return targets
    taken, columns = all_absent(len(chosen), targets.shape[1]), np.arange(targets.shape[1])
    for block in _blocks(taken):
        copy_cells(targets[chosen[block]], taken[block], columns)
    return taken


def copy_cells(source: NDArray[np.int8], target: NDArray[np.int8], column_of: Rows) -> None:
    """Write the cells that are not absent, each in the column that `column_of` gives its own, unless −1."""
    for block in _blocks(source):
        rows, columns = _places(source[block] != 0)
        rows, columns = rows[column_of[columns] >= 0], columns[column_of[columns] >= 0]
        target[block][rows, column_of[columns]] = source[block][rows, columns]


def present_cells(targets: NDArray[np.int8]) -> tuple[Rows, Rows]:
    """Their rows and their columns, row by row."""
    found = [np.add(_places(targets[block] > 0), [[block.start], [0]]) for block in _blocks(targets)]
    rows, columns = np.hstack([np.empty((2, 0), np.intp), *found])
    return rows, columns


class Tally(NamedTuple):
    """For each label, how many images have it, lack it, and are not known to do either."""

    present: Rows
    absent: Rows
    unknown: Rows

    @classmethod
    def of(cls, targets: NDArray[np.int8]) -> Self:
        balance, unknown = np.zeros((2, targets.shape[1]), np.intp)
        for block in _blocks(targets):
            balance += targets[block].sum(0, np.int8)
            if targets[block].min(initial=0) < 0:
                unknown += (targets[block] < 0).sum(0, np.int8)
        return cls(balance + unknown, len(targets) - balance - 2 * unknown, unknown)


def unknown_by_image(targets: NDArray[np.int8]) -> Rows:
    counts = np.zeros(len(targets), np.intp)
    for block in _blocks(targets):
        if targets[block].min(initial=0) < 0:
            counts[block] = (targets[block] < 0).sum(1)
    return counts


def _places(found: NDArray[np.bool_]) -> tuple[Rows, Rows]:
    """As `np.nonzero`, which is far slower in two dimensions."""
    rows, columns = np.divmod(np.flatnonzero(found), found.shape[1] or 1)
    return rows, columns


def _blocks(targets: NDArray[np.int8]) -> Iterator[slice]:
    """Runs of rows that fit the processor's cache, and whose sums fit a byte."""
    step = min(127, _BLOCK_BYTES // (targets.shape[1] + 1) + 1)
    return (slice(start, start + step) for start in range(0, len(targets), step))
