"""`model.json` and `model.safetensors`: a model that loads with no pickle, network or training data."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from labelwise import atomic, claims, plugins
from labelwise.config import HeadSettings, OwnEstimator
from labelwise.data.cache import key_of
from labelwise.errors import LabelwiseError
from labelwise.heads.posthoc import PostHoc
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs import stored_names
from labelwise.runs.folder import RunFolder, read_json
from labelwise.runs.migrations import models as migration
from labelwise.runs.migrations.decodings import decoding_in
from labelwise.runs.updates import WEIGHTS

FORMAT_VERSION = 3
IMAGES, FEATURES = "images", "features"  # What a model of each kind takes
_POSTHOC = "posthoc."
_DAMAGE = (KeyError, TypeError, AttributeError, RuntimeError, ValidationError)


def save_model(folder: Path, classifier: Classifier, posthoc: PostHoc) -> None:
    description = {
        "kind": IMAGES,
        "labels": classifier.labels,
        "backbone": classifier.source.architecture,
        "hidden": classifier.hidden_width,
        "head": classifier.head_settings.plain(),
        "link": classifier.head.link,
        "preprocessing": asdict(classifier.preprocessing),
    }
    write_model(folder, description, classifier.state_dict(), posthoc)


@contextmanager
def claimed_for_model(place: str | Path, *, overwrite: bool) -> Iterator[Path]:
    """A folder for a model that has no run."""
    with claims.claimed_folder(folder := Path(place).expanduser(), "a model"):
        if (folder / "run.json").exists():
            raise LabelwiseError(f"{folder} is a run's folder, and its model is the run's. Choose another.")
        if (folder / "model.json").exists() and not overwrite:
            raise LabelwiseError(f"{folder} holds a model. Choose another folder, or pass overwrite=True.")
        yield folder


def load_model(folder: Path) -> tuple[Classifier, PostHoc]:
    """The model of a finished run, or of a folder with just its two files."""
    with reading_model(folder) as (description, tensors, posthoc):
        return _classifier(folder, description, tensors), posthoc


def load_classifier(folder: Path) -> Classifier:
    """The network alone, which needs no estimator's code."""
    description, (tensors, _) = read_description(folder), read_tensors(folder)
    with atomic.named_damage(folder / "model.json", *_DAMAGE):
        return _classifier(folder, description, migration.network_of(description, tensors))


def load_posthoc(folder: Path) -> PostHoc:
    """What turns a network's outputs into tags and promises, less the estimator, which may need its code."""
    description, (tensors, settings) = read_description(folder), read_tensors(folder)
    with atomic.named_damage(folder / "model.json", *_DAMAGE):
        fitted = _posthoc_tensors(folder, description, settings, tensors)
        kept = {key: tensor for key, tensor in fitted.items() if not key.startswith("estimator.")}
        return PostHoc.from_state(settings | {"estimator": "trained"}, kept)


def _posthoc_tensors(
    folder: Path, description: dict[str, Any], settings: dict[str, Any], tensors: dict[str, Tensor]
) -> dict[str, Tensor]:
    """They are taken out of `tensors`."""
    fitted = {key.removeprefix(_POSTHOC): tensors.pop(key) for key in [*tensors] if key.startswith(_POSTHOC)}
    return migration.posthoc_of(folder, description["format_version"], settings, tensors, fitted)


def _classifier(folder: Path, description: dict[str, Any], tensors: dict[str, Tensor]) -> Classifier:
    if description["kind"] == FEATURES:
        raise LabelwiseError(
            f"The model in {folder} takes features, not images. Open it in Python with labelwise.load."
        )
    architecture, steps = description["backbone"], description["preprocessing"]
    if architecture["module"]:
        from labelwise.model.timm_networks import is_registered

        if not is_registered(architecture["model"]):
            stored_names.import_backbone(folder, architecture["module"])
    steps["decoding"] = decoding_in(steps, folder / "model.json")
    preprocessing = Preprocessing(**steps | {"mean": tuple(steps["mean"]), "std": tuple(steps["std"])})
    head = HeadSettings.parse(description["head"])
    # Loading should not move the caller's random stream.
    with torch.random.fork_rng(devices=[]), plugins.importing_from():
        stored_names.require_class(folder, "head", head.target)
        backbone = backbones.rebuild(architecture, preprocessing.size)
        classifier = Classifier(
            backbone,
            description["labels"],
            description["link"],
            preprocessing,
            description["hidden"],
            head,
        )
    state = {key: tensors[key] for key in tensors if not key.startswith(_POSTHOC)}
    classifier.load_state_dict(state, assign=True)
    return classifier.eval()


def write_model(
    folder: Path, description: dict[str, Any], state: dict[str, Tensor], posthoc: PostHoc
) -> None:
    state = state | {_POSTHOC + name: tensor for name, tensor in posthoc.tensors().items()}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}
    # `evaluate` may refit the post-hoc parts. With their settings beside their tensors, one rename does it.
    header = json.dumps({"checksum": _checksum(tensors), "posthoc": posthoc.settings()})
    atomic.write_bytes(folder / WEIGHTS, save(tensors, {"labelwise": header}))
    atomic.write_json(folder / "model.json", {"format_version": FORMAT_VERSION} | description)


@contextmanager
def reading_model(folder: Path) -> Iterator[tuple[dict[str, Any], dict[str, Tensor], PostHoc]]:
    """What `write_model` took. If the block cannot put the parts together, the files are named as damaged."""
    description, (tensors, settings) = read_description(folder), read_tensors(folder)
    with atomic.named_damage(folder / "model.json", *_DAMAGE):
        fitted = _posthoc_tensors(folder, description, settings, tensors)
        tensors = migration.network_of(description, tensors)
        with plugins.importing_from():
            if not isinstance(settings["estimator"], str):
                stored_names.require_class(
                    folder, "estimator", OwnEstimator.parse(settings["estimator"]).target
                )
            posthoc = PostHoc.from_state(settings, fitted)
        yield description, tensors, posthoc


def read_description(folder: Path) -> dict[str, Any]:
    if RunFolder(folder).exists or not (folder / "model.json").exists():
        RunFolder.finished(folder)
    return read_json(folder / "model.json", FORMAT_VERSION)


def read_tensors(folder: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    path = folder / WEIGHTS
    with atomic.named_damage(path, SafetensorError, KeyError, ValueError), safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {})["labelwise"])
        # Copies, since a view would keep the file mapped, and Windows cannot replace a mapped file.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 - not a mapping
        if header["checksum"] != _checksum(tensors):
            raise ValueError("its tensors do not match their checksum")
        return tensors, header["posthoc"]


def model_digest(folder: Path) -> str:
    """Changes with the model, and not with its place. The weights' header holds their checksum."""
    with safe_open(folder / WEIGHTS, "pt") as file:
        return key_of(read_description(folder), file.metadata())


def _checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for _, tensor in sorted(tensors.items()):
        if tensor.numel():  # A lone element counts as contiguous at any stride, which `view` refuses.
            content = tensor.as_strided([tensor.numel()], [1]).view(torch.uint8)
            checksum = zlib.crc32(content.numpy().data, checksum)
    return checksum
