"""Finding and building what a `_target_` names. `runs/stored_names.py` checks the stored ones first."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar

from labelwise.errors import LabelwiseError

if TYPE_CHECKING:
    from labelwise.config import Component

Built = TypeVar("Built")

# In the environment, so that ranks and a cluster's jobs inherit it.
_FOLDERS = "_LABELWISE_CONFIG_DIRS"

_packages: set[str] = set()


def config_folders() -> list[str]:
    """The folders that `--config-dir` named."""
    return list(filter(None, os.environ.get(_FOLDERS, "").split(os.pathsep)))


@contextmanager
def importing_from(config_dir: str | None = None, *, working_folder: bool = True) -> Iterator[None]:
    """For a while, let a user's code be imported from this folder and from the working folder."""
    before, path = config_folders(), list(sys.path)
    named = [str(Path(config_dir).expanduser().resolve())] if config_dir else []
    os.environ[_FOLDERS] = os.pathsep.join(before + named)
    here = Path.cwd()
    # In a run folder, even a library's optional import could find a file that came with the run.
    is_own = working_folder and not any((each / "run.json").exists() for each in (here, *here.parents))
    sys.path += [folder for folder in [str(here)] * is_own + config_folders() if folder not in path]
    try:
        yield
    finally:
        sys.path[:], os.environ[_FOLDERS] = path, os.pathsep.join(before)
        if not before:
            del os.environ[_FOLDERS]


def has_located_own_code() -> bool:
    """Whether this process has looked for anything that is not labelwise's."""
    return bool(_packages - {"labelwise"})


def locate(option: str, target: str) -> Any:
    _packages.add(target.partition(".")[0])
    try:
        return resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise LabelwiseError(
            f"{option}={target} cannot be imported: {error}. "
            "Your own code goes in the working folder, or in one that --config-dir names."
        ) from error


def build(option: str, component: "Component", base: type[Built]) -> Built:
    """With `functools.partial` for `base`, the target is not called yet."""
    from hydra.errors import InstantiationException
    from hydra.utils import instantiate

    locate(f"{option}._target_", component.target)
    entry = {"_target_": component.target, "_partial_": base is partial, **component.arguments}
    try:
        built = instantiate(entry, _convert_="all")
    except InstantiationException as error:
        raise LabelwiseError(f"{option} cannot be built: {error.__cause__ or error}") from error
    if not isinstance(built, base):
        raise LabelwiseError(
            f"{option}._target_={component.target} must name a subclass of {base.__module__}.{base.__name__}."
        )
    return built
