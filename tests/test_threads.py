"""Work shared among threads that each run torch alone."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest
import torch

from labelwise.runtime.threads import map_on_cores


def in_a_new_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_every_core_works_alone_and_other_threads_keep_their_own(cores):
    together = threading.Barrier(cores)

    def work(item):
        together.wait(60)
        return item, torch.get_num_threads(), in_a_new_thread(torch.get_num_threads)

    assert list(map_on_cores(work, range(60))) == [(item, 1, cores) for item in range(60)]
    assert torch.get_num_threads() == cores


def test_it_reads_only_a_little_ahead_and_leaves_no_thread(cores):
    items, before = count(), set(threading.enumerate())
    results = map_on_cores(str, items)
    assert list(islice(results, 3)) == ["0", "1", "2"]
    results.close()
    assert next(items) <= 3 + 4 * cores
    assert set(threading.enumerate()) <= before


def test_an_error_comes_in_its_turn(cores):
    results = map_on_cores(lambda item: 6 // item, [3, 2, 0, 1])
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)
