"""Arrays that may outgrow memory. A large one lies in a nameless file, which the system pages in and out."""

import math
import os
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile
from numpy.typing import DTypeLike, NDArray

from labelwise.data.cache import cache_root
from labelwise.runtime.host import return_freed_memory

MOST_BYTES_IN_MEMORY = 2**27

_BYTES_AT_ONCE = 2**24


def empty(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """In memory after all, if the cache's disk cannot take it. The temporary folder may itself be memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > MOST_BYTES_IN_MEMORY:
        with suppress(OSError):
            cache_root().mkdir(parents=True, exist_ok=True)
            with TemporaryFile(dir=cache_root()) as file:
                # A disk that filled up later would kill whoever writes to the map.
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, size)
                return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
    return np.empty(shape, dtype)


def make_room_for(size: int) -> None:
    """Before work on this many bytes of features, whose large temporaries would leave gigabytes of holes."""
    if size > MOST_BYTES_IN_MEMORY:
        return_freed_memory()


def take(array: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """`array[rows]`."""
    if array.nbytes <= MOST_BYTES_IN_MEMORY:
        return np.asarray(array[rows])
    chosen = np.arange(len(array))[rows]
    # In its default mode, NumPy would gather into memory first.
    return array.take(chosen, 0, empty((len(chosen), *array.shape[1:]), array.dtype), "clip")


def read(archive: NpzFile, name: str) -> NDArray[Any]:
    """`archive[name]`, as a copy: a map of the archive would skip its checksum, and pin it on Windows."""
    assert archive.zip is not None
    if archive.zip.getinfo(f"{name}.npy").file_size > MOST_BYTES_IN_MEMORY:
        with archive.zip.open(f"{name}.npy") as file:
            npy.read_magic(file)
            shape, is_transposed, dtype = npy.read_array_header_1_0(file)
            if dtype == np.float32 and not is_transposed:
                array = empty(shape)
                content = array.reshape(-1).view(np.uint8)
                for start in range(0, len(content), _BYTES_AT_ONCE):
                    content[start : start + _BYTES_AT_ONCE] = np.frombuffer(
                        file.read(_BYTES_AT_ONCE), np.uint8
                    )
                return array
    return np.asarray(archive[name])
