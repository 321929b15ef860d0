"""The papers' ResNets and DenseNet, for opening saved models. Their weights have timm's names.

timm builds them for training, but importing it takes longer than importing torch and predicting an image.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn


class _Pooled(nn.Module):
    takes_no_images = True  # An empty batch gives its outputs' shapes for nothing.
    forward_features: Callable[[Tensor], Tensor]

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))

    def forward_head(self, maps: Tensor) -> Tensor:
        return nn.functional.adaptive_avg_pool2d(maps, 1).flatten(1)


def _convolution(inputs: int, outputs: int, side: int = 1, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)


def _in_turn(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


class _Residual(nn.Module):
    """Two 3 × 3 convolutions, or a bottleneck: one between two of 1 × 1."""

    def __init__(self, inputs: int, width: int, outputs: int, stride: int) -> None:
        super().__init__()
        steps = [(inputs, width, 3, stride), (width, outputs, 3, 1)]
        if outputs > width:
            steps = [(inputs, width, 1, 1), (width, width, 3, stride), (width, outputs, 1, 1)]
        self.depth = len(steps)
        for number, step in enumerate(steps, 1):
            self.add_module(f"conv{number}", _convolution(*step))
            self.add_module(f"bn{number}", nn.BatchNorm2d(step[1]))
        shortcut = [_convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut) if inputs != outputs else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        change = maps
        for number in range(1, self.depth + 1):
            change = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(change))
            change = change.relu_() if number < self.depth else change.add_(self.downsample(maps))
        return change.relu_()


class _ResNet(_Pooled):
    """He et al. 2016."""

    def __init__(self, depths: Sequence[int], widening: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(3, channels := 64, 7, 2), nn.BatchNorm2d(64)
        self.relu, self.pool = nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
        for stage, depth in enumerate(depths):
            width, blocks = 64 * 2**stage, nn.Sequential()
            for number in range(depth):
                blocks.append(_Residual(channels, width, width * widening, 2 if stage and not number else 1))
                channels = width * widening
            self.add_module(f"layer{stage + 1}", blocks)

    def forward_features(self, maps: Tensor) -> Tensor:
        for layer in self.children():
            maps = layer(maps)
        return maps


class _DenseBlock(nn.ModuleDict):
    def __init__(self, inputs: int, depth: int, growth: int) -> None:
        super().__init__()
        for number in range(depth):
            channels, width = inputs + number * growth, 4 * growth
            self[f"denselayer{number + 1}"] = _in_turn(
                norm1=nn.BatchNorm2d(channels),
                relu1=nn.ReLU(inplace=True),
                conv1=_convolution(channels, width),
                norm2=nn.BatchNorm2d(width),
                relu2=nn.ReLU(inplace=True),
                conv2=_convolution(width, growth, 3),
            )

    def forward(self, maps: Tensor) -> Tensor:
        for layer in self.values():
            maps = torch.cat([maps, layer(maps)], 1)
        return maps


class _DenseNet(_Pooled):
    """Huang et al. 2017."""

    def __init__(self, depths: Sequence[int], growth: int) -> None:
        super().__init__()
        self.features = _in_turn(
            conv0=_convolution(3, channels := 64, 7, 2),
            norm0=nn.BatchNorm2d(64),
            relu0=nn.ReLU(inplace=True),
            pool0=nn.MaxPool2d(3, 2, 1),
        )
        for stage, depth in enumerate(depths, 1):
            self.features.add_module(f"denseblock{stage}", _DenseBlock(channels, depth, growth))
            channels += depth * growth
            norm, relu = nn.BatchNorm2d(channels), nn.ReLU(inplace=True)
            if stage < len(depths):
                narrow = _convolution(channels, channels := channels // 2)
                transition = _in_turn(norm=norm, relu=relu, conv=narrow, pool=nn.AvgPool2d(2))
                self.features.add_module(f"transition{stage}", transition)
        self.features.norm5, self.features.relu5 = norm, relu

    def forward_features(self, images: Tensor) -> Tensor:
        maps: Tensor = self.features(images)
        return maps


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "resnet18": partial(_ResNet, (2, 2, 2, 2), widening=1),
    "resnet34": partial(_ResNet, (3, 4, 6, 3), widening=1),
    "resnet50": partial(_ResNet, (3, 4, 6, 3), widening=4),
    "densenet121": partial(_DenseNet, (6, 12, 24, 16), growth=32),
}
