"""`model.json` and `model.safetensors`: a model that loads with no pickle, network or training data."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from labelwise import atomic
from labelwise.errors import LabelwiseError
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.posthoc import PostHoc
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.folder import RunFolder, read_json

FORMAT_VERSION = 1
_POSTHOC = "posthoc."


def save_model(folder: Path, classifier: Classifier, posthoc: PostHoc) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "kind": "images",
        "labels": classifier.labels,
        "backbone": classifier.source.architecture,
        "hidden": classifier.hidden_width,
        "link": classifier.head.link,
        "preprocessing": asdict(classifier.preprocessing),
    }
    # `evaluate` may refit the post-hoc parts. With their settings beside their tensors, one rename does it.
    write_tensors(folder, classifier.state_dict() | posthoc.state_dict(prefix=_POSTHOC), posthoc.settings())
    atomic.write_json(folder / "model.json", description)


def load_model(folder: Path) -> tuple[Classifier, PostHoc]:
    description = read_description(folder)
    tensors, settings = read_tensors(folder)
    fitted = {
        name.removeprefix(_POSTHOC): tensors.pop(name) for name in list(tensors) if name.startswith(_POSTHOC)
    }
    try:
        steps = description["preprocessing"]
        preprocessing = Preprocessing(**steps | {"mean": tuple(steps["mean"]), "std": tuple(steps["std"])})
        with torch.random.fork_rng(devices=[]):  # Loading should not move the caller's random stream.
            backbone = backbones.rebuild(description["backbone"], preprocessing.size)
            classifier = Classifier(
                backbone, description["labels"], description["link"], preprocessing, description["hidden"]
            )
        classifier.load_state_dict(tensors)
        return classifier.eval(), PostHoc.from_state(settings, fitted)
    except (KeyError, TypeError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise LabelwiseError(
            f"{folder / 'model.json'} is damaged or does not fit its weights ({cause})."
        ) from error


def read_description(folder: Path) -> dict[str, Any]:
    """`model.json`, of a finished run or of a folder that holds just a model."""
    if RunFolder(folder).exists or not (folder / "model.json").exists():
        RunFolder.finished(folder)
    return read_json(folder / "model.json", FORMAT_VERSION)


def write_tensors(folder: Path, tensors: dict[str, Tensor], settings: dict[str, Any]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = json.dumps({"checksum": _checksum(tensors), "posthoc": settings})
    atomic.write_bytes(folder / "model.safetensors", save(tensors, {"labelwise": header}))


def read_tensors(folder: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    path = folder / "model.safetensors"
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["labelwise"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a mapping
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise LabelwiseError(f"{path} is missing or damaged ({error}).") from error
    if header.get("checksum") != _checksum(tensors):
        raise LabelwiseError(f"{path} is damaged: its tensors do not match their checksum.")
    return tensors, header["posthoc"]


def _checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        if tensors[name].numel():
            checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum
