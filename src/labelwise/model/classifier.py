"""The whole network: preprocessing, backbone, an optional hidden layer, and the head."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from labelwise.model.backbones import Backbone
from labelwise.model.preprocessing import Preprocessing
from labelwise.runtime.devices import memory_format
from labelwise.uncertainty.heads import Head, find_link
from labelwise.uncertainty.outputs import Outputs


def read_head(head: Head, features: Tensor, hidden: Tensor | None = None) -> Outputs:
    logits, beta = find_link(head.link)(head(features if hidden is None else hidden))
    a, b = (None, None) if beta is None else (beta.a, beta.b)
    return Outputs(logits, features, a, b, hidden)


class Classifier(nn.Module):
    """Takes pixels as uint8, or as floats in [0, 1]."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        backbone: Backbone,
        labels: Sequence[str],
        link: str,
        preprocessing: Preprocessing,
        hidden: int = 0,
    ) -> None:
        super().__init__()
        self.source, self.labels, self.preprocessing = backbone, tuple(labels), preprocessing
        self.hidden_width = hidden
        # For inference; training leaves precision to Lightning.
        self.precision: Callable[[], AbstractContextManager[object]] = nullcontext
        self.backbone = backbone.network
        layers = [nn.Linear(backbone.features, hidden), nn.BatchNorm1d(hidden), nn.ReLU()] if hidden else []
        self.neck = nn.Sequential(*layers)
        self.head = Head(hidden or backbone.features, len(labels), link)
        for name in ("mean", "std"):
            self.register_buffer(
                name, torch.tensor(getattr(preprocessing, name))[:, None, None], persistent=False
            )

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def pooled(self, crops: Tensor) -> Tensor:
        """The backbone's features for images that are already of the training size."""
        # On MPS a copy that does not block may be read before it has arrived.
        crops = crops.to(self.device, non_blocking=self.device.type == "cuda")
        full_scale = 255 if crops.dtype == torch.uint8 else 1
        images = (crops - self.mean * full_scale) / (self.std * full_scale)
        with self.precision():
            features: Tensor = self.backbone(images.contiguous(memory_format=memory_format(self.device)))
        return features.float()

    def raw(self, crops: Tensor) -> Tensor:
        """What a loss takes."""
        raw: Tensor = self.head(self.neck(self.pooled(crops)))
        return raw

    def forward(self, pixels: Tensor) -> Outputs:
        each = [self.pooled(crop) for crop in self.preprocessing.crops(pixels)]
        # The head is linear, so averaging its inputs over the crops averages its raw outputs.
        hidden = (
            torch.stack([self.neck(features) for features in each]).mean(0) if self.hidden_width else None
        )
        return read_head(self.head, torch.stack(each).mean(0), hidden)

    def outputs_on_cpu(self, pixels: Tensor) -> Outputs:
        """For the estimators and detectors, which live there, in float32."""
        return Outputs(**{name: value.float().cpu() for name, value in self(pixels).tensors().items()})
