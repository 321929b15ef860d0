"""Work shared between the processes of one job. With one process, every function here is trivial."""

from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch.distributed as dist

Value = TypeVar("Value")


def rank() -> int:
    return dist.get_rank() if dist.is_available() and dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


@cache
def _host_group() -> Any:
    # Ranks may wait hours while the first one evaluates. Gloo still fails at once when a peer dies.
    return dist.new_group(backend="gloo", timeout=timedelta(days=1))


def gather(value: Value) -> list[Value]:
    """Every rank's value, in rank order, on every rank."""
    values = [value] * count()
    if count() > 1:
        dist.all_gather_object(values, value, group=_host_group())
    return values


def wait_for_all() -> None:
    gather(None)


def batches(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def own_batches(length: int, size: int) -> list[slice]:
    """This rank's stretch of the batches that one process would make: no row is padded or repeated."""
    every = batches(length, size)
    return every[len(every) * rank() // count() : len(every) * (rank() + 1) // count()]
