"""A network small enough to train from scratch in seconds, for the demo and the tests."""

from itertools import pairwise

from torch import Tensor, nn


class TinyNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for (inputs, outputs), stride in zip(pairwise((3, 16, 32, 64, 96)), (2, 1, 2, 2), strict=True):
            layers += [
                nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(),
            ]
        self.layers = nn.Sequential(*layers)

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))

    def forward_features(self, images: Tensor) -> Tensor:
        maps: Tensor = self.layers(images)
        return maps

    def forward_head(self, maps: Tensor) -> Tensor:
        return maps.amax((2, 3))
