"""A head that trains on fixed features, centred and scaled so that one recipe suits any backbone."""

import copy

import torch
from torch import Tensor, nn

from labelwise.uncertainty.heads import Head

_ROWS_AT_ONCE = 4096


class Probe(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self, features: Tensor, labels: int, link: str) -> None:
        super().__init__()
        self.head = Head(features.shape[1], labels, link)
        centre = features.mean(0)
        squares = torch.stack([(chunk - centre).square().sum(0) for chunk in features.split(_ROWS_AT_ONCE)])
        variance = squares.sum(0) / len(features)
        # Halfway to the mean variance, so that a nearly constant feature is not blown up into noise.
        scale = ((variance + variance.mean()) / 2 * len(variance)).sqrt()
        self.register_buffer("centre", centre)
        self.register_buffer("scale", torch.where(scale > 0, scale, 1.0))

    def raw(self, features: Tensor) -> Tensor:
        raw: Tensor = self.head((features - self.centre) / self.scale)
        return raw

    @torch.no_grad()
    def folded(self) -> Head:
        """The same function as a plain head on the unscaled features."""
        head = copy.deepcopy(self.head)
        head.linear.weight.div_(self.scale)
        head.linear.bias.sub_(head.linear.weight @ self.centre)
        return head.cpu()
