"""What this process may use of its machine."""

import ctypes
import math
import os
import sys
from contextlib import suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


def usable_cores() -> int:
    """The cores left by the affinity mask and a container's quota, shared among this node's ranks."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, _quota_cores() or cores) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def _quota_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int | None:
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, where it would fault in every activation afresh.

    This changes the whole process, so the commands call it and the library does not.
    """
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_MAX, 0)
        glibc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def return_freed_memory() -> None:
    """Undo `keep_freed_memory`, for work on large arrays, which would leave gigabytes of holes."""
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_MAX, 2**16)
        glibc.mallopt(_M_MMAP_THRESHOLD, 2**19)
        glibc.mallopt(_M_TRIM_THRESHOLD, 2**24)
        glibc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    library = ctypes.CDLL(None) if sys.platform == "linux" else None
    return library if hasattr(library, "malloc_trim") else None
