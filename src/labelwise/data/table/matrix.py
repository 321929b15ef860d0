"""Targets of many images and many labels, nearly all absent, without the memory that their size suggests."""

import mmap
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray


def all_absent(images: int, labels: int) -> NDArray[np.int8]:
    """Zeros that take memory only where they are written to. NumPy's own come in pages of 2 MB."""
    memory = mmap.mmap(-1, images * labels + 1, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, np.int8, images * labels).reshape(images, labels)


def only_columns(targets: NDArray[np.int8], columns: Collection[int]) -> NDArray[np.int8]:
    """No copy is made of a matrix that stays as it is."""
    return targets if list(columns) == list(range(targets.shape[1])) else targets.take(list(columns), axis=1)
