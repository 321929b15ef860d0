"""Between what people type and what Hydra takes: its overrides, its resolvers and its errors."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, InstantiationException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from labelwise.errors import LabelwiseError, did_you_mean
from labelwise.runs.folder import Config, flat
from labelwise.runs.naming import PATH_KEYS, run_name, with_absolute_paths

CONFIG_MODULE = "labelwise.conf"
_PATH_KEYS = (*PATH_KEYS, "hydra.run.dir", "hydra.sweep.dir")
_WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin")


def prepared(arguments: list[str]) -> list[str]:
    """The arguments as Hydra needs them, with every backbone that they name made known to it."""
    _register_resolvers()
    if str(Path.cwd()) not in sys.path:  # So that `_target_` finds the user's own file.
        sys.path.append(str(Path.cwd()))
    own_folders = [Path(after) for flag, after in pairwise(arguments) if flag in ("-cd", "--config-dir")]
    result = []
    for argument in arguments:
        key, is_override, value = argument.partition("=")
        if not is_override or key.startswith("-"):
            result.append(argument)
        elif key == "backbone" and value.endswith(_WEIGHT_SUFFIXES):
            _register_backbone(Path(value).stem, own_folders)
            result += [f"backbone={Path(value).stem}", f"backbone.weights={_quoted_paths(value)}"]
        elif key.lstrip("+") in _PATH_KEYS and value not in ("", "null") and value[0] not in "'\"":
            result.append(f"{key}={_quoted_paths(value)}")
        else:
            for name in value.split(",") if key == "backbone" else []:
                _register_backbone(name, own_folders)
            result.append(_quoted_if_needed(key, value))
    return result


def _register_resolvers() -> None:
    OmegaConf.register_new_resolver("run_name", _run_name, replace=True)
    OmegaConf.register_new_resolver("sweep_name", _sweep_name, replace=True)


def _run_name(*, _root_: DictConfig) -> str:
    return run_name(plain(_root_))


def _sweep_name(experiment: str | None) -> str:
    return experiment or "sweep"


def _register_backbone(name: str, own_folders: list[Path]) -> None:
    """Any name with no file of its own is a timm model."""
    if not any(
        (folder / "backbone" / f"{name}.yaml").is_file() for folder in [files(CONFIG_MODULE), *own_folders]
    ):
        node = {"name": name.split(".")[0], "model": name, "weights": "pretrained"}
        ConfigStore.instance().store(group="backbone", name=name, node=node)


def _quoted_paths(value: str) -> str:
    """Unquoted, Hydra would read 2024_01 as a number, and refuse brackets and accents."""
    if "${" in value and not os.path.lexists(value):
        return value  # An interpolation, as in hydra.run.dir=runs/${seed}
    paths = [os.path.expanduser(path) for path in value.split(",")]  # noqa: PTH111
    # A comma makes a sweep only if it parts paths that exist.
    if not all(os.path.lexists(path) or path in ("pretrained", "random") for path in paths):
        paths = [os.path.expanduser(value)]  # noqa: PTH111
    return ",".join(map(_quoted, paths))


def _quoted_if_needed(key: str, value: str) -> str:
    """Hydra's grammar refuses many ordinary column and label names."""
    try:
        OverridesParser.create().parse_override(f"{key}={value}")
    except HydraException:
        if value.startswith("[") and value.endswith("]"):
            return f"{key}=[{','.join(_quoted(item.strip()) for item in value[1:-1].split(','))}]"
        return f"{key}={_quoted(value)}"
    return f"{key}={value}"


def as_literal(value: Any) -> Any:
    """Settings that OmegaConf will not search for interpolations."""
    if isinstance(value, dict):
        return {key: as_literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_literal(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _quoted(text: str) -> str:
    return QuotedString(as_literal(text), Quote.single).with_quotes()


def plain(config: DictConfig) -> Config:
    """The job's settings as plain values."""
    settings = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    try:
        values = cast(Config, OmegaConf.to_container(settings, resolve=True, throw_on_missing=True))
    except MissingMandatoryValue as error:
        raise LabelwiseError(
            f"{error.full_key} needs a value. Add {error.full_key}=... to the command."
        ) from error
    return with_absolute_paths(values)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn Hydra's errors into one message each."""
    before = os.environ.get("HYDRA_FULL_ERROR")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Or Hydra prints and exits by itself.
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        if before:
            raise
        raise LabelwiseError(explain(error)) from error
    finally:
        if before is None:
            del os.environ["HYDRA_FULL_ERROR"]


def explain(error: Exception) -> str:
    text = str(error).strip()
    if isinstance(error, InstantiationException):
        return f"{text.splitlines()[0].rstrip(':')}: {str(error.__cause__ or '').strip().split(chr(10))[0]}"
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return f"{group}={name} is not known. Choose one of {', '.join(error.options)}."
    if found := re.match(r"Could not override '([^']+)'", text):
        key = found[1]
        hint = did_you_mean(key, _known_keys() - {key})
        return f"{key} is not a setting of this command.{hint} `labelwise train --help` lists the settings."
    # An error in a resolver arrives wrapped in OmegaConf's own words.
    return text.partition("while resolving interpolation: ")[2].split("\n")[0] or text.split("\nSee https")[0]


def _known_keys() -> set[str]:
    folder = Path(str(files(CONFIG_MODULE)))
    keys: set[str] = set()
    for path in [folder / "config.yaml", *folder.glob("*/*.yaml")]:
        group = "" if path.parent.name in ("conf", "recipe", "experiment") else f"{path.parent.name}."
        settings: Any = OmegaConf.to_container(OmegaConf.load(path))
        keys |= {*flat(settings, group), path.parent.name}
    return keys
