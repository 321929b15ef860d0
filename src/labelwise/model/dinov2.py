"""DINOv2 as a backbone: its class token beside its mean patch token."""

from typing import Any

import torch
from torch import Tensor, nn

from labelwise.errors import LabelwiseError


class Dinov2(nn.Module):
    def __init__(self, source: str | None, settings: dict[str, Any] | None = None) -> None:
        """Load `source`, a hub name or a folder; without one, build the network that `settings` describe."""
        super().__init__()
        try:
            import transformers
        except ImportError as error:
            raise LabelwiseError("DINOv2 needs the dinov2 extra: pip install '.[dinov2]'.") from error
        transformers.logging.disable_progress_bar()
        if source is None:
            small = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518, "patch_size": 14}
            self.network = transformers.Dinov2Model(transformers.Dinov2Config.from_dict(settings or small))
        else:
            self.network = transformers.Dinov2Model.from_pretrained(source)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.network.config.to_diff_dict())

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.network(pixel_values=images).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)
