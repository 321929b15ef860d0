"""Networks from normalised images to pooled features, found by name."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from labelwise import plugins
from labelwise.config import BackboneSettings
from labelwise.data.cache import files_identity
from labelwise.errors import LabelwiseError, did_you_mean, listed
from labelwise.model import dinov2
from labelwise.model.tiny import TinyNet

TINY, DINOV2 = "tiny", "facebook/dinov2-"


@dataclass(frozen=True, eq=False)
class Backbone:
    network: nn.Module
    architecture: dict[str, Any]  # All that `rebuild` needs, as plain values
    features: int
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @cached_property
    def digest(self) -> str:
        """Identifies the weights. Kept once computed, so ask it only of a backbone that no longer trains."""
        digest = hashlib.sha256(self.architecture["model"].encode())
        for tensor in self.network.state_dict().values():
            digest.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()


def create(settings: BackboneSettings, size: int) -> Backbone:
    """A backbone with its weights. Weights that cannot be had are an error."""
    model, weights = settings.model, settings.weights
    if weights not in ("pretrained", "random") and not Path(weights).exists():
        raise LabelwiseError(f"backbone.weights={weights} is not a file. Give a file, pretrained or random.")
    if settings.module:
        plugins.locate("backbone.module", settings.module)
    architecture: dict[str, Any] = {"model": model, "module": settings.module, "options": {}}
    try:
        return _build(architecture, weights, size)
    except LabelwiseError:
        raise
    # The hub, safetensors and torch each have exceptions of their own for weights that do not load.
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        source = (
            "Its pretrained weights could not be fetched"
            if weights == "pretrained"
            else f"{weights} does not fit it"
        )
        raise LabelwiseError(
            f"Cannot load the backbone {model}. {source} ({cause}). Name other weights, as in "
            "backbone=resnet50.a1_in1k, give backbone.weights=FILE, or ask for backbone.weights=random."
        ) from error


def create_frozen(settings: BackboneSettings, size: int) -> Backbone:
    """As `create`, for a backbone that nobody will train: the jobs of a sweep share one copy."""
    weights = Path(settings.weights)
    if settings.weights == "random" or weights.is_dir():
        return create(settings, size)
    return _shared(settings, size, files_identity([weights] if weights.is_file() else []))


@lru_cache(maxsize=2)
def _shared(settings: BackboneSettings, size: int, file_identity: str) -> Backbone:
    with torch.random.fork_rng(devices=[]):  # Whether the copy was shared must not change later draws.
        return create(settings, size)


def rebuild(architecture: dict[str, Any], size: int) -> Backbone:
    """The network of a saved model, ready for its weights. Needs no hub."""
    # Other options can make timm or transformers read files and fetch code.
    known = dinov2.OPTIONS | dinov2.REMARKS if architecture["model"].startswith(DINOV2) else {"img_size"}
    if unknown := sorted(set(architecture["options"]) - known):
        raise LabelwiseError(
            f"The saved backbone has options that labelwise does not pass on: {listed(unknown)}. Remove them "
            "from model.json. A network that needs them can be registered with timm, in a module of your own."
        )
    return _build(architecture, "random", size)


def _build(architecture: dict[str, Any], weights: str, size: int) -> Backbone:
    model, options = architecture["model"], dict(architecture["options"])
    mean, std = IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
    network: nn.Module
    if model == TINY:
        network = TinyNet()
        if weights != "random":
            network.load_state_dict(timm.models.load_state_dict(weights))
    elif model.startswith(DINOV2):
        network = dinov2.Dinov2({"pretrained": model, "random": None}.get(weights, weights), options)
        options = network.options
    else:
        published = _timm_config(model)
        mean, std = published.mean, published.std
        options |= {"img_size": size} if published.fixed_input_size else {}
        network = _timm_network(model, published, weights, options)
    features = _count_features(network.eval(), model, size)
    return Backbone(network, architecture | {"options": options}, features, tuple(mean), tuple(std))


def _timm_config(model: str) -> Any:
    name = model.split(".")[0]
    if not timm.is_model(name):
        raise LabelwiseError(f"backbone={model} is not a timm model.{did_you_mean(name, timm.list_models())}")
    try:
        return timm.models.get_pretrained_cfg(model) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        nearest = did_you_mean(model, timm.list_pretrained(f"{name}.*"))
        raise LabelwiseError(f"timm has no weights called {model}.{nearest}") from error


def _timm_network(model: str, published: Any, weights: str, options: dict[str, Any]) -> nn.Module:
    file: object = None if weights in ("pretrained", "random") else weights
    if weights == "pretrained" and (published.hf_hub_id or "").count("/") == 1:
        # Asking the hub for news first would stall a node with no network.
        file = try_to_load_from_cache(published.hf_hub_id, "model.safetensors")
    overlay = {"file": file, "custom_load": False} if isinstance(file, str) else None
    return timm.create_model(
        model, pretrained=weights != "random", pretrained_cfg_overlay=overlay, num_classes=0, **options
    )


def _count_features(network: nn.Module, model: str, size: int) -> int:
    try:
        with torch.no_grad():
            return int(network(torch.zeros(1, 3, size, size)).shape[1])
    except (RuntimeError, AssertionError) as error:
        raise LabelwiseError(f"{model} cannot take images of recipe.size={size}: {error}") from error
