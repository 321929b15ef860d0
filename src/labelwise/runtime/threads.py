"""Torch on a CPU, with a piece of work for each core, and not every core on each piece.

Torch's own threads wait for each other after every operation, spinning. If another program takes one's core,
all of them stall. Threads that each work alone lose only the time that is taken from them.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 4  # Items for each thread
_changing_threads = threading.Lock()


def map_on_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, on as many cores as torch would use. Torch's modes, such as `no_grad`, do not carry over."""
    with _changing_threads:
        cores = torch.get_num_threads()
    if cores == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(cores, initializer=_work_alone)
    started: deque[Future[Result]] = deque()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > _AHEAD * cores:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _work_alone() -> None:
    """Torch's setting holds for this thread and for all that start later, so another thread puts it back."""
    with _changing_threads:
        restoring = threading.Thread(target=torch.set_num_threads, args=[torch.get_num_threads()])
        torch.set_num_threads(1)
        restoring.start()
        restoring.join()
