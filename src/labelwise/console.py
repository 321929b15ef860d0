"""Notes, warnings and progress, all on standard error. Standard output is for results."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def _is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


def note(message: str) -> None:
    if _is_first_rank():
        print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"warning: {message}")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under a progress bar, when a terminal is there to show it."""
    if not (sys.stderr.isatty() and _is_first_rank()):
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=escape(description))
