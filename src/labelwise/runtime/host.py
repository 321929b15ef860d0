"""What this process may use of its machine."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


def usable_cores() -> int:
    """The cores left by the affinity mask and a container's quota, shared among this node's ranks."""
    from joblib import cpu_count

    return max(1, int(cpu_count()) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


class RaisedLimit:
    """Raises a library's process-wide limit while any thread is in the block, and then puts it back."""

    def __init__(self, read: Callable[[], int | None], write: Callable[[int], object], least: int) -> None:
        self._read, self._write, self._least = read, write, least
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = self._read()
                if self._before is not None:  # None is no limit
                    self._write(max(self._before, self._least))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside and self._before is not None:
                self._write(self._before)


def tune_torch() -> None:
    """Before torch is imported. It changes the whole process, and leaves the user's own settings."""
    # Weights that are read anew for each image miss the page tables' cache less in large pages.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # A waiting thread spins 300,000 times by default, which on a busy machine halves a CPU second's work.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, where it would fault in every activation afresh.

    This changes the whole process, so the commands call it and the library does not.
    """
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_MAX, 0)
        glibc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def return_freed_memory() -> None:
    """Undo `keep_freed_memory`."""
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_MAX, 2**16)
        glibc.mallopt(_M_MMAP_THRESHOLD, 2**19)
        glibc.mallopt(_M_TRIM_THRESHOLD, 2**24)
        glibc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    library = ctypes.CDLL(None) if sys.platform == "linux" else None
    return library if hasattr(library, "malloc_trim") else None
