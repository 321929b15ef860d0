"""The names of a network's tensors, in models and in checkpoints."""

import re

import torch
from torch import Tensor

_RENAMED = {
    r"^((?:network\.)?scaling\.)(centre|scale)$": r"\1pooled.\2",
    r"^((?:network\.)?scaling\.)patch_(centre|scale)$": r"\1patches.\2",
}


def with_scalers(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Before version 3, the scaling held its vectors itself. With no power, patches kept their lengths."""
    for old, new in _RENAMED.items():
        tensors = {re.sub(old, new, name): value for name, value in tensors.items()}
    prefixes = [
        name.removesuffix("patches.scale") for name in tensors if name.endswith("scaling.patches.scale")
    ]
    return {f"{prefix}length_power": torch.zeros(()) for prefix in prefixes} | tensors
