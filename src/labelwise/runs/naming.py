"""What makes two configs the same run, and the folder name that follows from it."""

import copy
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from labelwise.runs.folder import Config, flat

PATH_KEYS = ("data.root", "data.train", "data.val", "data.test", "ood.root", "backbone.weights")
EVALUATION_KEYS = ("estimator", "false_alarm_rate", "ood")


def with_absolute_paths(config: Config) -> Config:
    """The same config for any working folder. Links stay links: a table's images lie beside its name."""
    config = copy.deepcopy(config)
    labels_file = Path(str(config["data"].get("labels"))).suffix == ".txt"
    for group, key in (name.split(".") for name in PATH_KEYS + ("data.labels",) * labels_file):
        if config[group].get(key) not in (None, "pretrained", "random"):
            config[group][key] = os.path.abspath(Path(str(config[group][key])).expanduser())  # noqa: PTH100
    return config


def training_settings(config: Config) -> dict[str, Any]:
    """The settings that decide the trained weights, flat. Devices, workers and loggers are left out."""
    groups = {name: config[name] for name in ("seed", "data", "backbone", "loss", "recipe")}
    settings = flat(
        groups | {"trainer": {key: config["trainer"][key] for key in ("max_epochs", "precision")}}
    )
    settings.pop("data.download", None)
    # 1 and 1.0 are the same setting.
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in settings.items()
    }


def run_name(config: Config) -> str:
    """Readable words and a hash, so that the same command finds its run again."""
    config = with_absolute_paths(config)
    settings = training_settings(config) | {key: config[key] for key in EVALUATION_KEYS}
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
    words = [config[group]["name"] for group in ("data", "backbone", "loss", "recipe")]
    return re.sub(r"[^\w.-]+", "_", "-".join(map(str, [*words, f"seed{config['seed']}", digest])))
