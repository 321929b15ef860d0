"""What the benchmark's parts share."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from labelwise.cli.main import main


@dataclass(frozen=True)
class Setting:
    table: Path
    val: Path | None
    backbone: str
    batch_size: int
    steps: int
    repeats: int
    scratch: Path


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str
    figure: float
    target: str  # Such as "≥ 1.5 ×"

    def __str__(self) -> str:
        sign, bound, unit = self.target.split(" ", 2)
        met = self.figure >= float(bound) if sign == "≥" else self.figure <= float(bound)
        verdict = "met" if met else "**missed**"
        cells = (self.work, self.ours, self.baseline, f"{self.figure:.2f} {unit}", self.target, verdict)
        return f"| {' | '.join(cells)} |"


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a process of its own, so that one side's allocator and caches do not help the other."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], Any]) -> float:
    started = now()
    work()
    return now() - started


def command(*arguments: object) -> None:
    with redirect_stdout(None):
        if main([str(argument) for argument in arguments]):
            raise RuntimeError(f"labelwise {arguments} failed")
