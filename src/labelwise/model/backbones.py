"""Networks from normalised images to pooled features, found by name."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from labelwise import plugins
from labelwise.config import DINOV2, SIGLIP2, BackboneSettings
from labelwise.data.cache import files_identity
from labelwise.errors import LabelwiseError, listed
from labelwise.model import convnets, dinov2, siglip
from labelwise.model.patches import blank_batch
from labelwise.model.stray_patches import without_strays
from labelwise.model.tiny import TinyNet
from labelwise.model.weights import load_whole

TINY = "tiny"
_BEARS_ROUNDING = "bfloat16"  # Its key in model.json
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True, eq=False)
class Backbone:
    network: nn.Module
    architecture: dict[str, Any]  # All that `rebuild` needs, as plain values
    features: int
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def bears_rounding(self) -> bool:
        """To eight bits, or four. The first release's models do not say so, and predict as they did."""
        return bool(self.architecture.get(_BEARS_ROUNDING))

    def as_heat(self, scores: Tensor, patches: Tensor) -> Tensor:
        """The patches' scores, (N, h, w, K), as maps to show, (N, K, h, w)."""
        maps = scores.permute(0, 3, 1, 2)
        return without_strays(maps, patches) if isinstance(self.network, siglip.Siglip) else maps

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
    # Other options can make timm read files and fetch code.
    is_ours = architecture["model"].startswith((DINOV2, SIGLIP2))
    known = dinov2.OPTIONS | dinov2.REMARKS if is_ours else {"img_size"}
    if unknown := sorted(set(architecture["options"]) - known):
        raise LabelwiseError(
            f"The saved backbone has options that labelwise does not pass on: {listed(unknown)}. Remove them "
            "from model.json. A network that needs them can be registered with timm, in a module of your own."
        )
    with _NoDraws():
        return _build(architecture, None, size)


class _NoDraws(TorchFunctionMode):
    """Zeroes the parameters that would be drawn at random. The meta device would lose unsaved buffers."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function.__name__ in ("normal_", "uniform_", "kaiming_uniform_"):
            tensor = args[0] if args else kwargs["tensor"]
            if isinstance(tensor, nn.Parameter):
                return nn.init.zeros_(tensor)
        return function(*args, **kwargs)


def _build(architecture: dict[str, Any], weights: str | None, size: int) -> Backbone:
    """With no `weights`, the caller will fill them in."""
    model, options = architecture["model"], dict(architecture["options"])
    mean, std = _IMAGENET_MEAN, _IMAGENET_STD
    network: nn.Module
    if model == TINY:
        network = TinyNet()
        if weights and weights != "random":
            load_whole(network, weights)
    elif model.startswith((DINOV2, SIGLIP2)):
        if model.startswith(DINOV2):
            network = dinov2.build(model, weights, options)
        else:
            network, mean, std = siglip.build(model, weights, options), siglip.MEAN, siglip.STD
        options = network.network.shape.model_dump()
        if weights and network.network.shape.bears_rounding:
            architecture = architecture | {_BEARS_ROUNDING: True}
    elif not (weights or architecture["module"]) and (own := convnets.NETWORKS.get(model.partition(".")[0])):
        network = own()
    else:
        from labelwise.model import timm_networks

        name = timm_networks.current_name(model)
        published = timm_networks.published_config(name)
        mean, std = published.mean, published.std
        options |= {"img_size": size} if published.fixed_input_size else {}
        network = timm_networks.build_network(name, published, weights, options)
    features = _count_features(network.eval(), model, size)
    return Backbone(network, architecture | {"options": options}, features, tuple(mean), tuple(std))


def _count_features(network: nn.Module, model: str, size: int) -> int:
    try:
        with torch.no_grad():
            return int(network(blank_batch(network, size)).shape[1])
    except (RuntimeError, AssertionError) as error:
        raise LabelwiseError(f"{model} cannot take images of recipe.size={size}: {error}") from error
