"""DINOv2 as a backbone: its class token beside its mean patch token."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from labelwise.model import weights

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
# For weights that come with no config.
SIZES = {
    "facebook/dinov2-base": _SMALL | {"hidden_size": 768, "num_attention_heads": 12},
    "facebook/dinov2-large": _SMALL
    | {"hidden_size": 1024, "num_attention_heads": 16, "num_hidden_layers": 24},
}


class Dinov2(nn.Module):
    num_prefix_tokens = 1

    def __init__(self, source: str | None, options: dict[str, Any]) -> None:
        """Load a hub name, a folder or a file. With a file or None, `options` shape the network."""
        super().__init__()
        import transformers  # It takes seconds, which other backbones are spared.

        transformers.logging.disable_progress_bar()
        config = transformers.Dinov2Config(**_shaping(options or _SMALL))
        self.network = transformers.Dinov2Model(config) if source is None else _load(source, config)
        self.options = _shaping(self.network.config.to_dict())

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))

    def forward_features(self, images: Tensor) -> Tensor:
        tokens: Tensor = self.network(pixel_values=images).last_hidden_state
        return tokens

    def forward_head(self, tokens: Tensor) -> Tensor:
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


def _load(source: str, config: Any) -> Any:
    """transformers does the loading, since it knows the keys of its earlier releases."""
    from transformers import Dinov2Model, logging

    if Path(source).is_file():
        with torch.device("meta"):
            outline = Dinov2Model(config)
        name, given = None, {"config": config, "state_dict": weights.read_for(outline, source)}
    elif Path(source).is_dir():
        name, given = source, {}
    else:  # Asking the hub for news first would stall a node with no network.
        cached = all(weights.cached_file(source, file) for file in ("config.json", "model.safetensors"))
        name, given = source, {"local_files_only": cached}
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # Its table of keys would bury the one message below.
    try:
        loaded: Any = Dinov2Model.from_pretrained(
            name,
            attn_implementation="sdpa",  # Or the source's config could name a kernel to download.
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **given,
        )
    finally:
        logging.set_verbosity(verbosity)
    network, report = loaded
    unexpected = [key for key in report["unexpected_keys"] if not weights.is_head(key)]
    # transformers 4 lists names, and 5 adds both shapes.
    misshapen = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    weights.require_whole(source, report["missing_keys"], unexpected, misshapen)
    return network


def _shaping(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in OPTIONS}
