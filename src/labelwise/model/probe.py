"""A head that trains on fixed features, centred and scaled so that one recipe suits any backbone."""

import copy

import torch
from torch import Tensor, nn

from labelwise.uncertainty.heads import Head
from labelwise.uncertainty.standardised import Standardised


class Probe(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self, features: Tensor, labels: int, link: str) -> None:
        super().__init__()
        self.head = Head(features.shape[1], labels, link)
        standardised = Standardised(features)
        self.register_buffer("centre", standardised.mean)
        self.register_buffer("scale", standardised.scale)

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
