"""What a job returns to Hydra's sweeper, and what a search such as Optuna's needs beside that."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from filelock import FileLock
from omegaconf import DictConfig, ListConfig

from labelwise import console
from labelwise.errors import LabelwiseError
from labelwise.evaluation.objective import FALLING, RISING, check_objective, figure_at
from labelwise.runs.folder import RunFolder


def is_search(sweeper: Any) -> bool:
    return not sweeper._target_.endswith("BasicSweeper")


def objectives(config: DictConfig) -> list[str]:
    names = list(map(str, _each(config.objective)))
    for name in names:
        check_objective(name)
    return names


def check_directions(config: DictConfig) -> None:
    """Optuna minimises unless it is told otherwise."""
    names, directions = objectives(config), _directions(config.hydra.sweeper)
    if directions and len(directions) != len(names):
        raise LabelwiseError(f"Give hydra.sweeper.direction one direction for each of {', '.join(names)}.")
    for name, direction in zip(names, directions, strict=False):
        wrong, right = (RISING, "maximize") if direction == "minimize" else (FALLING, "minimize")
        if name.rpartition("/")[2] in wrong:
            console.warn(f"This search looks for the worst {name}. Add hydra.sweeper.direction={right}.")


def returned(names: list[str], metrics: dict[str, Any] | None, sweeper: DictConfig) -> float | list[float]:
    """A run with no `metrics`, or an undefined figure, gives the worst value: NaN would end the search."""
    values, directions = [], dict(enumerate(_directions(sweeper)))
    for place, name in enumerate(names):
        value = None if metrics is None else figure_at(name, metrics)
        direction = directions.get(place, "minimize" if name.endswith(FALLING) else "maximize")
        values.append(value if value is not None else math.inf if direction == "minimize" else -math.inf)
    return values if len(values) != 1 else values[0]


def taking_turns(run: RunFolder, sweeper: DictConfig) -> AbstractContextManager[object]:
    """A search may start the same settings twice at once. The second trial waits, and finds them finished."""
    return FileLock(run.path.with_name(f".{run.path.name}.lock")) if is_search(sweeper) else nullcontext()


def _directions(sweeper: DictConfig) -> list[str]:
    return [getattr(each, "name", each) for each in _each(sweeper.get("direction") or ListConfig([]))]


def _each(value: Any) -> list[Any]:
    return list(value) if isinstance(value, ListConfig) else [value]
