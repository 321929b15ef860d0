"""Starting processes from a user's script, which need not have a main guard."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec

import cloudpickle

_MAIN = "__main__"
_SPAWNING = threading.RLock()


@contextmanager
def not_run_again() -> Iterator[None]:
    """A process that is spawned in this block does not run the script first, as it otherwise would.

    `multiprocessing` leaves a main module alone if its spec is named `__main__`, as a zip app's is.
    """
    with _SPAWNING:
        main = sys.modules[_MAIN]
        spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec(_MAIN, None)
        try:
            yield
        finally:
            main.__spec__ = spec


def packed_definitions(settings: Iterable[object]) -> bytes:
    """The script's classes and functions that these values name, as in `__main__.MyLoss`."""
    paths = (each.replace(":", ".").split(".") for each in settings if isinstance(each, str))
    named = {path[1] for path in paths if len(path) > 1 and path[0] == _MAIN}
    own = {name: value for name, value in vars(sys.modules[_MAIN]).items() if name in named}
    return bytes(cloudpickle.dumps(own))


def adopt_definitions(packed: bytes) -> None:
    vars(sys.modules[_MAIN]).update(cloudpickle.loads(packed))
