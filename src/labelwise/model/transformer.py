"""The vision transformer of DINOv2 (Oquab et al. 2024) and of SigLIP 2 (Tschannen et al. 2025).

It is written out here so that the tensors' names in a saved model stay put, which those of `transformers` do
not, and so that predicting does not wait seconds for an import. Its weights start unset.
"""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal

import torch
from pydantic import BaseModel, ConfigDict, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
}
_NARROWEST_PUBLISHED = 384


class Shape(BaseModel):
    """What shapes the network, under the names and defaults of a published `config.json`."""

    model_config = ConfigDict(frozen=True)
    class_tokens: ClassVar[int] = 1
    learns_layer_scale: ClassVar[bool] = True

    hidden_size: PositiveInt = 768
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    mlp_ratio: float = 4
    hidden_act: Literal["gelu", "gelu_new", "gelu_pytorch_tanh", "relu", "silu"] = "gelu"
    use_swiglu_ffn: bool = False
    hidden_dropout_prob: float = 0
    attention_probs_dropout_prob: float = 0
    drop_path_rate: float = 0
    initializer_range: float = 0.02
    qkv_bias: bool = True
    layer_norm_eps: float = 1e-6
    layerscale_value: float = 1
    image_size: PositiveInt = 224
    patch_size: PositiveInt = 14
    num_channels: PositiveInt = 3
    use_mask_token: bool = True

    @property
    def has_usual_blocks(self) -> bool:
        """Those of every published model but DINOv2's giant."""
        return self.hidden_act.startswith("gelu") and self.qkv_bias and not self.use_swiglu_ffn

    @property
    def bears_rounding(self) -> bool:
        """A narrower network than the smallest published one has too few channels to average it out."""
        is_wide = self.hidden_size >= _NARROWEST_PUBLISHED
        return self.has_usual_blocks and is_wide and self.hidden_size % 64 == 0


class VisionTransformer(nn.Module):
    """From images to tokens, (N, h·w, C), after any class token."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.embeddings = shape, _Embeddings(shape)
        blocks = nn.Sequential(*(Block(shape) for _ in range(shape.num_hidden_layers)))
        self.encoder = nn.ModuleDict({"layer": blocks})
        self.layernorm = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)

    def forward(self, images: Tensor) -> Tensor:
        tokens: Tensor = self.layernorm(self.encoder["layer"](self.embeddings(images)))
        return tokens


def randomise(network: nn.Module, shape: Shape) -> None:
    for name, parameter in network.named_parameters():
        if name.endswith(("bias", "mask_token")):
            nn.init.zeros_(parameter)
        elif parameter.ndim > 1:
            nn.init.trunc_normal_(parameter, std=shape.initializer_range)


class Linear(nn.Linear):
    def reset_parameters(self) -> None:
        """Drawing weights only to overwrite them takes longer than predicting an image."""


class _Embeddings(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, self.side = shape.hidden_size, shape.image_size // shape.patch_size
        self.leading = shape.class_tokens
        self.cls_token = nn.Parameter(torch.empty(1, 1, width)) if self.leading else None
        # Only pretraining uses it, but the published weights and saved models hold it.
        self.mask_token = nn.Parameter(torch.empty(1, width)) if shape.use_mask_token else None
        self.position_embeddings = nn.Parameter(torch.empty(1, self.leading + self.side**2, width))
        projection = nn.Conv2d(shape.num_channels, width, shape.patch_size, shape.patch_size)
        self.patch_embeddings = nn.ModuleDict({"projection": projection})
        self.dropout = nn.Dropout(shape.hidden_dropout_prob)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patch_embeddings["projection"](images)
        learnt = self.position_embeddings[:, self.leading :].mT.unflatten(2, (self.side, self.side))
        if learnt.shape[2:] != patches.shape[2:]:
            learnt = functional.interpolate(learnt, patches.shape[2:], mode="bicubic")
        tokens = (patches + learnt).flatten(2).mT
        if self.cls_token is not None:
            leading = (self.cls_token + self.position_embeddings[:, :1]).expand(images.shape[0], -1, -1)
            tokens = torch.cat([leading, tokens], dim=1)
        dropped: Tensor = self.dropout(tokens.contiguous())
        return dropped


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        # A checkpoint's optimiser knows the parameters by this order.
        self.norm1 = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self.attention = _Attention(shape)
        self.layer_scale1 = _Residual(shape)
        self.norm2 = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self.mlp = _GatedMlp(shape) if shape.use_swiglu_ffn else Mlp(shape)
        self.layer_scale2 = _Residual(shape)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.layer_scale1(tokens, self.attention(self.norm1(tokens)))
        mixed: Tensor = self.layer_scale2(tokens, self.mlp(self.norm2(tokens)))
        return mixed


class _Residual(nn.Module):
    """Adds a branch, scaled channel by channel. In training, some images skip it."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        scale = torch.full([shape.hidden_size], float(shape.layerscale_value))
        self.lambda1 = nn.Parameter(scale) if shape.learns_layer_scale else nn.Buffer(scale, persistent=False)
        self.skipped = shape.drop_path_rate

    def forward(self, tokens: Tensor, branch: Tensor) -> Tensor:
        if self.training and self.skipped:
            branch = branch * functional.dropout(torch.ones_like(branch[:, :1, :1]), self.skipped)
        return torch.addcmul(tokens, branch, self.lambda1)


class _Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, self.dropout = shape.hidden_size, shape.attention_probs_dropout_prob
        self.heads = (shape.num_attention_heads, width // shape.num_attention_heads)
        self.q_proj, self.k_proj, self.v_proj = (Linear(width, width, shape.qkv_bias) for _ in range(3))
        self.o_proj = Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            projection(tokens).unflatten(2, self.heads).transpose(1, 2)
            for projection in (self.q_proj, self.k_proj, self.v_proj)
        )
        dropout = self.dropout if self.training else 0.0
        attended = functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        mixed: Tensor = self.o_proj(attended.transpose(1, 2).flatten(2))
        return mixed


class Mlp(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, inner = shape.hidden_size, int(shape.hidden_size * shape.mlp_ratio)
        self.fc1, self.fc2, self.activation = Linear(width, inner), Linear(inner, width), shape.hidden_act

    def forward(self, tokens: Tensor) -> Tensor:
        mixed: Tensor = self.fc2(_ACTIVATIONS[self.activation](self.fc1(tokens)))
        return mixed


class _GatedMlp(nn.Module):
    """SwiGLU, which the giant model has: two thirds as wide as a plain one, in whole multiples of 8."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        inner = -(-(int(width * shape.mlp_ratio) * 2 // 3) // 8) * 8
        self.gate_proj, self.up_proj = Linear(width, inner), Linear(width, inner)
        self.down_proj = Linear(inner, width)

    def forward(self, tokens: Tensor) -> Tensor:
        mixed: Tensor = self.down_proj(functional.silu(self.gate_proj(tokens)) * self.up_proj(tokens))
        return mixed
