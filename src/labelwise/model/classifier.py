"""The whole network: preprocessing, backbone, an optional hidden layer, and the head."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from labelwise.config import HeadSettings
from labelwise.model.backbones import Backbone
from labelwise.model.features import Features
from labelwise.model.heads import new_head, read_raw, takes_patches
from labelwise.model.patches import WithPatches
from labelwise.model.preprocessing import Preprocessing
from labelwise.model.probe import Probe
from labelwise.model.scaling import Scaling
from labelwise.runtime.devices import memory_format
from labelwise.uncertainty.heads import Head
from labelwise.uncertainty.outputs import Outputs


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
        head: HeadSettings | None = None,
    ) -> None:
        super().__init__()
        self.source, self.labels, self.preprocessing = backbone, tuple(labels), preprocessing
        self.hidden_width, self.head_settings = hidden, head or HeadSettings.pooled()
        # For inference; training leaves precision to Lightning.
        self.precision: Callable[[], AbstractContextManager[object]] = nullcontext
        self.rounded: Callable[[Tensor], Tensor] = _unchanged  # Fresh patches, on their way to the head
        self.backbone = backbone.network
        self.patch_shape: tuple[int, ...] = ()  # h, w and C, if the head takes patches
        if takes_patches(self.head_settings):
            self.backbone = WithPatches(backbone.network, backbone.architecture["model"], preprocessing.size)
            rows, *rest = self.backbone.shape
            self.patch_shape = rows * len(preprocessing.crops(torch.empty(0, 0))), *rest
        width, channels = hidden or backbone.features, self.patch_shape[-1] if self.patch_shape else 0
        layers = [nn.Linear(backbone.features, hidden), nn.BatchNorm1d(hidden), nn.ReLU()] if hidden else []
        self.neck = nn.Sequential(*layers)
        self.head = new_head(self.head_settings, width, len(labels), link, channels)
        # A plain head takes a probe's scaling into its own weights.
        self.scaling = nn.Identity() if type(self.head) is Head else Scaling(width, channels)
        for name in ("mean", "std"):
            self.register_buffer(
                name, torch.tensor(getattr(preprocessing, name))[:, None, None], persistent=False
            )

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def adopt(self, probe: Probe) -> None:
        """Take over a head that was trained on this backbone's features."""
        self.head, self.scaling = probe.plain_parts()

    def crop_features(self, crops: Tensor) -> Features:
        """The backbone's features for images that are already of the training size."""
        # On MPS a copy that does not block may be read before it has arrived.
        crops = crops.to(self.device, non_blocking=self.device.type == "cuda")
        full_scale = 255 if crops.dtype == torch.uint8 else 1
        images = (crops - self.mean * full_scale) / (self.std * full_scale)
        with self.precision():
            found = self.backbone(images.contiguous(memory_format=memory_format(self.device, self.backbone)))
        return Features(found.float()) if isinstance(found, Tensor) else Features(*map(Tensor.float, found))

    def features(self, pixels: Tensor) -> Features:
        return _joined([self.crop_features(crop) for crop in self.preprocessing.crops(pixels)])

    def raw(self, crops: Tensor) -> Tensor:
        """What a loss takes."""
        pooled, patches = self.crop_features(crops)
        return self.raw_of(Features(self.neck(pooled), patches))

    def raw_of(self, features: Features) -> Tensor:
        """From the features after any hidden layer."""
        raw: Tensor = self.head(*self.scaling(features).given())
        return raw

    def read(self, features: Features, hidden: Tensor | None = None) -> Outputs:
        last = features if hidden is None else Features(hidden, features.patches)
        raw = self.raw_of(last.to(self.device))
        return read_raw(raw, self.head, features.pooled, hidden)

    def forward(self, pixels: Tensor) -> Outputs:
        each = [self.crop_features(crop) for crop in self.preprocessing.crops(pixels)]
        hidden = torch.stack([self.neck(crop.pooled) for crop in each]).mean(0) if self.hidden_width else None
        return self.read(self.as_cached(_joined(each)), hidden)

    def as_cached(self, features: Features) -> Features:
        return Features(features.pooled, None if features.patches is None else self.rounded(features.patches))

    def outputs_on_cpu(self, pixels: Tensor) -> Outputs:
        outputs: Outputs = self(pixels)
        return outputs.on_cpu()


def _unchanged(patches: Tensor) -> Tensor:
    return patches


def _joined(crops: list[Features]) -> Features:
    """Averaging the pooled features averages a linear head's outputs. Every crop's patches are places."""
    patches = [crop.patches for crop in crops if crop.patches is not None]
    return Features(
        torch.stack([crop.pooled for crop in crops]).mean(0), torch.cat(patches, 1) if patches else None
    )
