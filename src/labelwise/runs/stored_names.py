"""People exchange run folders, so a stored name may lead only to labelwise or to the user's own code."""

import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.util import find_spec
from inspect import isclass, isfunction
from pathlib import Path
from typing import Any

from labelwise import plugins
from labelwise.config import Component, OodSettings, Settings
from labelwise.data.manifest import Manifest, Splits
from labelwise.errors import LabelwiseError
from labelwise.ood import Detector
from labelwise.runs.folder import RunFolder

_ELSEWHERE = "is not in labelwise, the working folder or a --config-dir"


def import_backbone(folder: Path, module: str) -> None:
    with plugins.importing_from():
        if not _is_own(module, folder):
            raise LabelwiseError(
                f"The model in {folder} needs the module {module}, which {_ELSEWHERE}. If you trust it, "
                "name its folder with --config-dir, or in Python import it first."
            )
        plugins.locate("backbone.module", module)


def require_class(folder: Path, part: str, target: str) -> None:
    """A class that is imported already runs no new code. Any other name might be a submodule, which would."""
    module, _, name = target.rpartition(".")
    if not (name in getattr(sys.modules.get(module), "__dict__", ()) or _is_own(target, folder)):
        raise LabelwiseError(
            f"The model in {folder} needs the {part} {target}, which {_ELSEWHERE}. If you trust it, "
            "name its folder with --config-dir, or in Python import it first."
        )


def require_allowed(
    run: RunFolder, settings: Settings, typed: Collection[str], readers: Collection[str]
) -> None:
    """Check the estimator, the detectors and these groups' readers, unless their names were `typed`."""
    stored = run.settings()
    for group in readers:
        target = getattr(settings, group).target
        is_typed = group in typed or f"{group}._target_" in typed
        if target and not is_typed:
            _require_reader(run.path, group, target)
    if not (isinstance(settings.estimator, str) or {"estimator", "estimator._target_"} & set(typed)):
        _own_object(run.path, "estimator._target_", settings.estimator.target)
    if "ood" not in typed:
        _require_detectors(run.path, settings.ood, stored.ood, typed)


def _require_reader(folder: Path, group: str, target: str) -> None:
    """Only the user's own functions pass, and those of labelwise's that return data."""
    option = f"{group}._target_"
    reader = _own_object(folder, option, target)
    if not (isfunction(reader) or isclass(reader)) or not _is_own(reader.__module__, folder):
        raise _refusal(folder, option, target, _ELSEWHERE)
    returns = getattr(reader, "__annotations__", {}).get("return")
    if reader.__module__.startswith("labelwise.") and returns not in (Splits, dict[str, Manifest]):
        raise _refusal(folder, option, target, "is not a reader")


def _require_detectors(folder: Path, ood: OodSettings, stored: OodSettings, typed: Collection[str]) -> None:
    for name, entry in (ood.scores or {}).items():
        option = f"ood.scores.{name}"
        old = dict(_leaves((stored.scores or {}).get(name), option))
        for key, value in _leaves(entry, option):
            is_replaced = old.get(key) != value and any(key.startswith(f"{above}.") for above in typed)
            if key in typed or is_replaced:
                continue
            if key == f"{option}._target_":
                found = _own_object(folder, key, value)
                if not (isclass(found) and issubclass(found, Detector)):
                    raise _refusal(folder, key, value, "is not a subclass of labelwise.ood.Detector")
            elif key.endswith("._target_") or "${" in str(value):
                raise _refusal(folder, key, value, "would run code to make an argument")


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    value = value.plain() if isinstance(value, Component) else value
    if isinstance(value, dict | list | tuple):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{key}.{name}")
    else:
        yield key, value


def _own_object(folder: Path, option: str, target: str) -> Any:
    if not _is_own(target, folder):
        raise _refusal(folder, option, target, f"{_ELSEWHERE}. --config-dir DIR allows the code in DIR")
    return plugins.locate(option, target)


def _is_own(name: str, run: Path) -> bool:
    """Decided without importing anything. Code that came with the run is not the user's, wherever it lies."""
    top, here, run = name.partition(".")[0], Path.cwd().resolve(), run.resolve()
    homes = set()
    with suppress(ValueError):
        if top.isidentifier() and (spec := find_spec(top)):
            places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
            homes = {Path(place).parent.resolve() for place in places}
    came_along = here.is_relative_to(run) or run.is_relative_to((here / top).resolve())
    allowed = set(map(Path, plugins.config_folders())) | (set() if came_along else {here})
    return top == "labelwise" or (bool(homes) and homes <= allowed)


def _refusal(folder: Path, option: str, value: object, reason: str) -> LabelwiseError:
    return LabelwiseError(
        f"{folder / 'config.yaml'} has {option}={value}, which {reason}. "
        f"If you trust it, give {option} on the command line, where any value is taken."
    )
