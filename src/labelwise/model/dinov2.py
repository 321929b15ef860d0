"""DINOv2 as a backbone: its class token beside its mean patch token."""

from typing import Any

import torch
from torch import Tensor, nn

from labelwise.errors import LabelwiseError

# What shapes the network, of all that transformers stores about it.
OPTIONS = {
    "hidden_size", "num_hidden_layers", "num_attention_heads", "mlp_ratio", "hidden_act", "use_swiglu_ffn",
    "hidden_dropout_prob", "attention_probs_dropout_prob", "drop_path_rate", "initializer_range", "qkv_bias",
    "layer_norm_eps", "layerscale_value", "image_size", "patch_size", "num_channels", "use_mask_token",
}  # fmt: skip
# Saved models may hold these too. They are not passed on.
REMARKS = {
    "transformers_version", "architectures", "model_type", "dtype", "torch_dtype", "_name_or_path",
    "stage_names", "out_features", "out_indices", "apply_layernorm", "reshape_hidden_states",
    "id2label", "label2id", "problem_type",
}  # fmt: skip
_SMALL = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518, "patch_size": 14}


class Dinov2(nn.Module):
    num_prefix_tokens = 1

    def __init__(self, source: str | None, options: dict[str, Any]) -> None:
        """Load `source`, a hub name or a folder; without one, build the network that `options` describe."""
        super().__init__()
        try:
            import transformers
        except ImportError as error:
            raise LabelwiseError("DINOv2 needs the dinov2 extra: pip install '.[dinov2]'.") from error
        transformers.logging.disable_progress_bar()
        if source is None:
            self.network = transformers.Dinov2Model(transformers.Dinov2Config(**_shaping(options or _SMALL)))
        else:  # Or the source's config could name an attention kernel to download.
            self.network = transformers.Dinov2Model.from_pretrained(source, attn_implementation="sdpa")
        self.options = _shaping(self.network.config.to_dict())

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))

    def forward_features(self, images: Tensor) -> Tensor:
        tokens: Tensor = self.network(pixel_values=images).last_hidden_state
        return tokens

    def forward_head(self, tokens: Tensor) -> Tensor:
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


def _shaping(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in OPTIONS}
