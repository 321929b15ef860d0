"""A backbone's features place by place, from its feature map or its patch tokens."""

import math
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from labelwise.errors import LabelwiseError


class WithPatches(nn.Module):
    """Wraps a network that has timm's `forward_features` and `forward_head`, in any of timm's layouts."""

    def __init__(self, network: Any, name: str, size: int) -> None:
        super().__init__()
        self.network = network
        example = _example_map(network, size)
        self.leading = getattr(network, "num_prefix_tokens", 0)  # Class tokens and registers
        self.are_tokens = example.ndim == 3
        self.are_channels_first = example.ndim == 4 and getattr(network, "output_fmt", "") != "NHWC"
        self.side = math.isqrt(max(example.shape[1] - self.leading, 0)) if self.are_tokens else 0
        is_grid = self.are_tokens and 0 < self.side**2 == example.shape[1] - self.leading
        if not (is_grid or example.ndim == 4):
            raise LabelwiseError(
                f"{name} has no feature map or grid of patch tokens, which head=spatial and heat maps need. "
                "Choose another backbone."
            )
        self.shape: tuple[int, ...] = tuple(self._patches(example).shape[1:])  # h, w, C

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The pooled features, (N, D), and the patches', (N, h, w, C)."""
        found = self.network.forward_features(images)
        return self.network.forward_head(found), self._patches(found)

    def pooled_alone(self, patches: Tensor) -> Tensor:
        """For each patch, the pooled features of an image that held nothing else, (N·h·w, D)."""
        alone = patches.flatten(0, 2)[:, None]
        if self.are_tokens:
            alone = alone.expand(-1, self.leading + 1, -1)
        else:
            alone = alone.mT[..., None] if self.are_channels_first else alone[:, None]
        pooled: Tensor = self.network.forward_head(alone)
        return pooled

    def _patches(self, found: Tensor) -> Tensor:
        if self.are_tokens:
            return found[:, self.leading :].reshape(found.shape[0], self.side, self.side, found.shape[2])
        return found.permute(0, 2, 3, 1) if self.are_channels_first else found


def blank_batch(network: Any, size: int) -> Tensor:
    """The least that shows the shapes of the network's outputs, on its device."""
    device = next(chain(network.parameters(), network.buffers()), torch.empty(0)).device
    # On a GPU one image costs nothing, and not every kernel there takes an empty batch.
    is_empty = device.type == "cpu" and getattr(network, "takes_no_images", False)
    return torch.zeros(0 if is_empty else 1, 3, size, size, device=device)


@torch.no_grad()
def _example_map(network: Any, size: int) -> Tensor:
    if not (hasattr(network, "forward_features") and hasattr(network, "forward_head")):
        return torch.empty(0)
    found = network.eval().forward_features(blank_batch(network, size))
    return found if isinstance(found, Tensor) else torch.empty(0)
