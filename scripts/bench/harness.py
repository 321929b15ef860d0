"""What the benchmark's parts share."""

import multiprocessing
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from labelwise.cli.main import main
from labelwise.data.cache import cache_root
from labelwise.data.manifest import Manifest
from labelwise.data.table.label_table import read_label_table
from labelwise.model.siglip import MODEL
from labelwise.runtime.host import tune_torch

_TRAINING_IMAGES = 24


@dataclass(frozen=True)
class Setting:
    table: Path
    val: Path | None
    others: list[Path]  # Tables of other kinds of images
    backbone: str
    batch_size: int
    steps: int
    repeats: int
    scratch: Path
    weights: str
    has_gpu: bool


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str
    figure: float | None
    unit: str

    def __str__(self) -> str:
        result = "" if self.figure is None else f"{self.figure:.2f} {self.unit}"
        return f"| {self.work} | {self.ours} | {self.baseline} | {result} |"


def cpu_facts() -> dict[str, str]:
    return {"flags": ""} | dict(re.findall(r"(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))


def apart(function: Callable[..., Any], *arguments: Any, environment: dict[str, str] | None = None) -> Any:
    """Call it in a process of its own, so that one side's allocator and caches do not help the other.

    With an `environment`, that is a fresh one, since libraries read theirs as they load.
    """
    start = multiprocessing.get_context("fork" if environment is None else "spawn")
    with patch.dict(os.environ, environment or {}), ProcessPoolExecutor(1, start) as pool:
        return pool.submit(function, *arguments).result()


def as_in_a_command() -> dict[str, str]:
    """The environment that the commands give torch."""
    with patch.dict(os.environ):
        tune_torch()
        return dict(os.environ)


def medians(setting: Setting, *sides: Callable[[], float]) -> list[float]:
    """The sides take turns, so that a busy moment does not fall on one of them."""
    turns = [[apart(side) for side in sides] for _ in range(setting.repeats)]
    return [statistics.median(rates) for rates in zip(*turns, strict=True)]


def against(work: str, ours: float, baseline: float, name: str) -> Row:
    return Row(work, f"{ours:,.1f} images/s", f"{name}: {baseline:,.1f}", ours / baseline, "×")


def repeated_images(table: Path, count: int) -> Manifest:
    manifest = read_label_table(table).manifest
    return manifest.take(np.arange(count) % len(manifest))


def linked(setting: Setting, images: Manifest) -> Path:
    """A new folder of these images."""
    folder = Path(mkdtemp(dir=setting.scratch))
    for row, path in enumerate(map(Path, images.paths())):
        (folder / f"{row}{path.suffix}").symlink_to(path.absolute())
    return folder


def forget_features() -> None:
    """The cache knows images by their content, under any name."""
    shutil.rmtree(cache_root() / "features", ignore_errors=True)


def trained_run(setting: Setting, backbone: str) -> Path:
    """On a few images, once."""
    run, table = setting.scratch / Path(backbone).name, setting.scratch / "few.csv"
    if not run.exists():
        images = repeated_images(setting.table, _TRAINING_IMAGES)
        frame = pd.DataFrame(images.targets, pd.Index(images.paths(), name="image"), list(images.labels))
        frame.to_csv(table)
        probe = ["data=table", "recipe=probe", f"backbone.model={backbone}", "recipe.size=224"]
        model = ["experiment=tagger"] if backbone == MODEL else probe
        weights = f"backbone.weights={setting.weights}"
        apart(command, "train", *model, weights, f"data.train={table}", f"hydra.run.dir={run}")
    return run


def memory(name: str, file: str = "status") -> float:
    """One of Linux's figures for this process, in GB."""
    return int(re.findall(rf"{name}:\s+(\d+) kB", Path("/proc/self", file).read_text())[0]) * 1024 / 1e9


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], Any]) -> float:
    started = now()
    work()
    return now() - started


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)


def command(*arguments: object) -> None:
    with redirect_stdout(None):
        if main([str(argument) for argument in arguments]):
            raise RuntimeError(f"labelwise {arguments} failed")
