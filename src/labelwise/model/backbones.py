"""Networks from normalised images to pooled features, found by name."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn
from torch.nn.modules.module import register_module_module_registration_hook

from labelwise import plugins
from labelwise.config import BackboneSettings
from labelwise.data.cache import files_identity
from labelwise.errors import LabelwiseError, did_you_mean, listed
from labelwise.model import dinov2
from labelwise.model.tiny import TinyNet
from labelwise.model.weights import State, cached_file, load_whole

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
    if (model, weights) == (TINY, "pretrained"):
        raise LabelwiseError("tiny has no pretrained weights. Give backbone.weights=random, or a file.")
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
            load_whole(network, weights)
    elif model.startswith(DINOV2):
        options = options or dinov2.SIZES.get(model, {})
        network = dinov2.Dinov2({"pretrained": model, "random": None}.get(weights, weights), options)
        options = network.options
    else:
        published = _timm_config(_timm_name(model))
        mean, std = published.mean, published.std
        options |= {"img_size": size} if published.fixed_input_size else {}
        network = _timm_network(_timm_name(model), published, weights, options)
    features = _count_features(network.eval(), model, size)
    return Backbone(network, architecture | {"options": options}, features, tuple(mean), tuple(std))


def _timm_name(model: str) -> str:
    """What timm now calls `model`. An alias has no published settings of its own, such as its mean."""
    name, _, tag = model.partition(".")
    name, _, alias_tag = (timm.models.get_deprecated_models().get(name) or name).partition(".")
    return f"{name}.{tag or alias_tag}".removesuffix(".")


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
    build: Callable[..., nn.Module] = partial(timm.create_model, model, num_classes=0, **options)
    if weights == "pretrained":
        # Asking the hub for news first would stall a node with no network.
        file = cached_file(published.hf_hub_id, "model.safetensors")
        overlay = {"file": file, "custom_load": False} if file else None
        return build(pretrained=True, pretrained_cfg_overlay=overlay)
    if weights == "random":
        return build(pretrained=False)
    network = build(pretrained=False, pretrained_cfg_overlay={"file": weights})
    # A user's function that drops the overlay would answer `pretrained=True` with other weights.
    takes_overlay = getattr(network, "pretrained_cfg", {}).get("file") == weights
    load_whole(network, weights, partial(_converted_by_timm, build) if takes_overlay else dict)
    return network


def _converted_by_timm(build: Callable[..., nn.Module], state: State) -> State:
    """`state` with other publishers' keys renamed, and position embeddings resized.

    timm converts only while it builds a network, and does not tell what then failed to load. So this
    builds one to throw away, and stops timm as it hands the tensors over.
    """

    def keep(module: nn.Module, converted: State, *_: object) -> None:
        nonlocal state
        state = converted
        raise StopIteration

    def listen(parent: nn.Module, *_: object) -> None:
        parent.register_load_state_dict_pre_hook(keep)

    # Another network's tensors can fail in any way here. The caller counts what does not match.
    with register_module_module_registration_hook(listen), torch.random.fork_rng([]), suppress(Exception):
        build(pretrained=bool(state), pretrained_cfg_overlay={"state_dict": dict(state)})
    return state


def _count_features(network: nn.Module, model: str, size: int) -> int:
    try:
        with torch.no_grad():
            return int(network(torch.zeros(1, 3, size, size)).shape[1])
    except (RuntimeError, AssertionError) as error:
        raise LabelwiseError(f"{model} cannot take images of recipe.size={size}: {error}") from error
