"""Counting the memory that Python and NumPy take, whatever this process has done before."""

import sys
import tracemalloc
from contextlib import contextmanager


@contextmanager
def traced():
    if sys.version_info[:2] != (3, 12):  # Which never frees an interned string
        _renew_interned_strings()
    with _tracing():
        yield


def held():
    return tracemalloc.get_traced_memory()[0]


def peak():
    return tracemalloc.get_traced_memory()[1]


@contextmanager
def _tracing():
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def _renew_interned_strings():
    """Has the interpreter copy its table of them now, which takes some 15 MB, and not while a test counts.

    Paths and tables intern strings, and a freed one's slot stays used until no slot is left. The copy has at
    least as many free slots as strings.
    """
    is_renewed = False
    while not is_renewed:
        names = [f"unused {number}" for number in range(10_000)]
        with _tracing():
            all(map(sys.intern, names))
            is_renewed = peak() > 100_000
