"""timm's networks, with their published settings and weights. Importing timm takes seconds."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import timm
import torch
from torch import nn
from torch.nn.modules.module import register_module_module_registration_hook

from labelwise.errors import LabelwiseError, did_you_mean
from labelwise.model.weights import State, cached_file, load_whole


def is_registered(model: str) -> bool:
    return bool(timm.is_model(model))


def current_name(model: str) -> str:
    """What timm now calls `model`. An alias has no published settings of its own, such as its mean."""
    name, _, tag = model.partition(".")
    name, _, alias_tag = (timm.models.get_deprecated_models().get(name) or name).partition(".")
    return f"{name}.{tag or alias_tag}".removesuffix(".")


def published_config(model: str) -> Any:
    name = model.split(".")[0]
    if not timm.is_model(name):
        raise LabelwiseError(f"backbone={model} is not a timm model.{did_you_mean(name, timm.list_models())}")
    try:
        return timm.models.get_pretrained_cfg(model) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        nearest = did_you_mean(model, timm.list_pretrained(f"{name}.*"))
        raise LabelwiseError(f"timm has no weights called {model}.{nearest}") from error


def build_network(model: str, published: Any, weights: str | None, options: dict[str, Any]) -> nn.Module:
    """With no `weights`, the caller will fill them in."""
    build: Callable[..., nn.Module] = partial(timm.create_model, model, num_classes=0, **options)
    if weights == "pretrained":
        # Asking the hub for news first would stall a node with no network.
        file = cached_file(published.hf_hub_id, "model.safetensors")
        overlay = {"file": file, "custom_load": False} if file else None
        return build(pretrained=True, pretrained_cfg_overlay=overlay)
    if weights in ("random", None):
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
