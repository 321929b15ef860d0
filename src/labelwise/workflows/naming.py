"""What makes two configs the same run, and the folder name that follows from it."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from labelwise.data.run_folder import Config, flat

_PATH_KEYS = {"data": ("root", "train", "val", "test"), "ood": ("root",), "backbone": ("weights",)}
EVALUATION_KEYS = ("estimator", "false_alarm_rate", "ood")


def with_absolute_paths(config: Config) -> Config:
    """The same config for any working folder. A quoted `~` is expanded too, which a shell would not do."""
    config = dict(config)
    for group, keys in _PATH_KEYS.items():
        paths = {key: config[group].get(key) for key in keys}
        given = {key: str(path) for key, path in paths.items() if path not in (None, "pretrained", "random")}
        config[group] = config[group] | {
            key: str(Path(path).expanduser().resolve()) for key, path in given.items()
        }
    return config


def training_settings(config: Config) -> dict[str, Any]:
    """The settings that decide the trained weights, flat. Devices, workers and loggers are left out."""
    data = {key: value for key, value in config["data"].items() if key != "download"}
    groups = {name: config[name] for name in ("seed", "backbone", "loss", "recipe")}
    return flat(groups | {"data": data, "trainer": {"max_epochs": config["trainer"]["max_epochs"]}})


def run_name(config: Config) -> str:
    """Readable words and a hash, so that the same command finds its run again."""
    config = with_absolute_paths(config)
    settings = training_settings(config) | {key: config[key] for key in EVALUATION_KEYS}
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
    words = [config[group]["name"] for group in ("data", "backbone", "loss", "recipe")]
    return re.sub(r"[^\w.-]+", "_", "-".join(map(str, [*words, f"seed{config['seed']}", digest])))
