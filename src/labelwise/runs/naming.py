"""What makes two configs the same run, and the folder name that follows from it."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from labelwise.config import flat

PATH_KEYS = (
    "data.root",
    "data.train",
    "data.val",
    "data.test",
    "data.answers",
    "data.describe",
    "ood.root",
    "backbone.weights",
)
EVALUATION_KEYS = ("estimator", "false_alarm_rate", "ood")

_DECIDING = ("seed", "data", "backbone", "head", "loss", "recipe", "trainer", "callbacks")
_INCIDENTAL = re.compile(
    r"(data\.download|callbacks\.rate_monitor|trainer\.(accelerator|devices|num_nodes|workers|checkpoint_seconds"
    r"|log_every_n_steps|enable_\w+|profiler|detect_anomaly|num_sanity_val_steps|default_root_dir))(\..*)?"
)


def training_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that may decide the trained weights, flat. Devices, workers and loggers are left out."""
    settings = flat({group: config[group] for group in _DECIDING if group in config})
    if settings.get("data.name") == "folder" and settings.get("data.group") is None:
        settings.pop("data.group", None)  # A later key of class folders, though tables always had it
    # 1 and 1.0 are the same setting, and null is the same as none.
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in settings.items()
        if not _INCIDENTAL.fullmatch(key) and value is not None
    }


def run_name(config: Mapping[str, Any]) -> str:
    """Readable words and a hash, so that the same command finds its run again."""
    settings = training_settings(config) | {key: config[key] for key in EVALUATION_KEYS}
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
    words = [config[group]["name"] for group in ("data", "backbone", "loss", "recipe")]
    return re.sub(r"[^\w.-]+", "_", "-".join(map(str, [*words, f"seed{config['seed']}", digest])))
