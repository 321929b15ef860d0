"""Everything that a job reads, read and checked before any training starts."""

import hashlib
import inspect
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.utils import get_method

from labelwise.data.cache import content_digest
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest, Splits
from labelwise.data.prepare import prepare, without_bad_images
from labelwise.errors import LabelwiseError, listed, require_choice
from labelwise.evaluation.ood_scores import build_detectors
from labelwise.model.posthoc import checked_rate
from labelwise.runs.folder import Config
from labelwise.uncertainty.estimators import ESTIMATORS


@dataclass(frozen=True)
class Inputs:
    splits: Splits
    ood: dict[str, Manifest]
    fingerprint: str  # Of the whole data set, whatever its fraction and wherever it lies
    weights_digest: str | None  # Of the backbone's weights, if they are a file of the user's


def read_inputs(config: Config) -> Inputs:
    check_settings(config)
    splits, fingerprint = read_splits(config)
    for name in ("train", "val"):
        if (splits.named()[name].targets == UNKNOWN).all():
            raise LabelwiseError(
                f"The {name} split has no known label, so there is nothing to learn or measure."
            )
    if config["loss"].get("link") == "dirichlet":
        _require_one_label_each(splits.train)
    weights = str(config["backbone"]["weights"])
    weights_digest = content_digest([weights]) if Path(weights).is_file() else None
    return Inputs(splits, read_ood_sets(config), fingerprint, weights_digest)


def check_settings(config: Config) -> None:
    require_choice("estimator", config["estimator"], ESTIMATORS)
    checked_rate(config["false_alarm_rate"])
    build_detectors(config["ood"])
    for option, value in {
        "overwrite": config["overwrite"],
        "ood.gradients": config["ood"]["gradients"],
    }.items():
        if not isinstance(value, bool):
            raise LabelwiseError(f"{option}={value} must be true or false.")
    numbers = {
        "seed": (config["seed"], 0),
        "trainer.num_nodes": (config["trainer"]["num_nodes"], 1),
        "trainer.checkpoint_seconds": (config["trainer"]["checkpoint_seconds"], 0),
    }
    for option, (value, least) in numbers.items():
        if not isinstance(value, int) or not least <= value < 2**32:
            raise LabelwiseError(f"{option}={value} must be a whole number, {least} or more.")


def read_splits(config: Config) -> tuple[Splits, str]:
    data = config["data"]
    whole = _call_reader("data", data, own_keys=("fraction", "missing"))
    splits = prepare(whole, data["fraction"], data["missing"], config["seed"])
    return splits, _fingerprint(whole)


def read_ood_sets(config: Config) -> dict[str, Manifest]:
    if config["ood"]["_target_"] is None:
        return {}
    sets = _call_reader("ood", config["ood"], own_keys=("gradients", "scores"))
    missing = config["data"]["missing"]
    return {name: without_bad_images(images, missing, f"the OOD set {name}") for name, images in sets.items()}


def _call_reader(group: str, settings: Config, own_keys: tuple[str, ...]) -> Any:
    """Not through `instantiate`, which would bury the reader's message and reinterpret the user's text."""
    arguments = {key: value for key, value in settings.items() if key not in ("name", "_target_", *own_keys)}
    try:
        reader = get_method(settings["_target_"])
        inspect.signature(reader).bind(**arguments)
    except (ImportError, TypeError, ValueError) as error:
        raise LabelwiseError(
            f"{group}={settings['name']} cannot be used: {str(error).splitlines()[0]}"
        ) from error
    return reader(**arguments)


def _fingerprint(splits: Splits) -> str:
    digest = hashlib.sha256(repr(splits.train.labels).encode())
    for manifest in splits.named().values():
        digest.update(manifest.targets.tobytes())
        digest.update(content_digest(list(filter(os.path.isfile, manifest.paths()))).encode())
    return digest.hexdigest()[:16]


def _require_one_label_each(train: Manifest) -> None:
    others = train.images[(train.targets == PRESENT).sum(1) != 1]
    if len(others) or len(train.labels) < 2:
        raise LabelwiseError(
            f"loss=dirichlet needs two or more classes and exactly one for each image, which {len(others):,} "
            f"training images lack ({listed(others, 3)}). Use loss=typeii for several labels an image."
        )
