"""What makes two configs the same run, and the folder name that follows from it.

Both work on plain values, as they were typed: a released run's name must come out the same for ever.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from labelwise.config import as_released, flat

PATH_KEYS = (
    "data.root",
    "data.train",
    "data.val",
    "data.test",
    "data.answers",
    "ood.root",
    "backbone.weights",
)
EVALUATION_KEYS = ("estimator", "false_alarm_rate", "ood")

_DECIDING = ("seed", "data", "backbone", "head", "loss", "recipe", "trainer", "callbacks")
_INCIDENTAL = re.compile(
    r"(data\.download|callbacks\.rate_monitor|trainer\.(accelerator|devices|num_nodes|workers|checkpoint_seconds"
    r"|log_every_n_steps|enable_\w+|profiler|detect_anomaly|num_sanity_val_steps|default_root_dir))(\..*)?"
)
# Keys that the first release did not have. At these values they leave its names as they were.
_LATER_DEFAULTS = [
    ("data.encoding", None),
    ("data.disagree", "unknown"),
    ("data.bands", None),
    ("data.answers", None),
    ("data.near_ood", None),
    ("data.near_ood", False),
    ("head.name", "pooled"),
    ("head._target_", "labelwise.Head"),
    ("recipe.shortest_epoch", 0),
    ("recipe.tuning", None),
]


def training_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that may decide the trained weights, flat. Devices, workers and loggers are left out."""
    settings = flat({group: config[group] for group in _DECIDING if group in config})
    if settings.get("data.name") == "folder" and settings.get("data.group") is None:
        settings.pop("data.group", None)  # A later key of class folders, though tables always had it
    # 1 and 1.0 are the same setting.
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in settings.items()
        if not _INCIDENTAL.fullmatch(key) and (key, value) not in _LATER_DEFAULTS
    }


def run_name(config: Mapping[str, Any]) -> str:
    """Readable words and a hash, so that the same command finds its run again."""
    settings = training_settings(config) | {key: config[key] for key in EVALUATION_KEYS}
    settings["ood"] = as_released(config["ood"])
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
    words = [config[group]["name"] for group in ("data", "backbone", "loss", "recipe")]
    return re.sub(r"[^\w.-]+", "_", "-".join(map(str, [*words, f"seed{config['seed']}", digest])))
