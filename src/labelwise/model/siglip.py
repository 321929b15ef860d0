"""SigLIP 2's image network as a backbone (Tschannen et al. 2025).

Its features lie in the space of its text encoder: the whole image's, and each patch's, which goes through
the pooling head as if it were the only one. All have a mean square of 1.
"""

import json
import math
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from labelwise import console
from labelwise.model import weights
from labelwise.model.transformer import Linear, Mlp, Shape, VisionTransformer, randomise

MODEL = "google/siglip2-base-patch16-224"
MEAN = STD = (0.5, 0.5, 0.5)

_WEIGHTS = "model.safetensors"
FILES = ("config.json", "tokenizer.json", _WEIGHTS)
_BLOCK_NAMES = {
    "layer_norm": "norm",
    "self_attn.out_proj": "attention.o_proj",
    "self_attn.": "attention.",
}
_IMAGE_NAMES = _BLOCK_NAMES | {
    "encoder.layers": "network.encoder.layer",
    "embeddings.patch_embedding.": "network.embeddings.patch_embeddings.projection.",
    "post_layernorm": "network.layernorm",
    "head.attention.out_proj": "pooling.o_proj",
    "head.": "pooling.",
}


class SiglipShape(Shape):
    class_tokens: ClassVar[int] = 0
    learns_layer_scale: ClassVar[bool] = False

    hidden_act: Literal["gelu", "gelu_new", "gelu_pytorch_tanh"] = "gelu_pytorch_tanh"
    patch_size: int = 16
    use_mask_token: bool = False

    @classmethod
    def published(cls, folder: Path, tower: str) -> Self:
        """Of the `vision` or the `text` tower. A published config leaves out what is as in the base model."""
        given = json.loads((folder / "config.json").read_bytes())[f"{tower}_config"]
        return cls(**given, mlp_ratio=given.get("intermediate_size", 3072) / given.get("hidden_size", 768))


class Siglip(nn.Module):
    """Its weights start unset."""

    num_prefix_tokens = 1  # The whole image's
    takes_no_images = True  # An empty batch gives its outputs' shapes for nothing.

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.network, self.pooling = VisionTransformer(shape), Pooling(shape)

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.pooling(self.network(images), with_patches=False))

    def forward_features(self, images: Tensor) -> Tensor:
        embeddings: Tensor = self.pooling(self.network(images), with_patches=True)
        return embeddings

    def forward_head(self, embeddings: Tensor) -> Tensor:
        return embeddings[:, 0]


class Pooling(nn.Module):
    """One learnt query attends to the tokens. A token that is alone gets all of its attention."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, self.heads = shape.hidden_size, shape.num_attention_heads
        self.probe = nn.Parameter(torch.empty(1, 1, width))
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (Linear(width, width) for _ in range(4))
        self.layernorm, self.mlp = nn.LayerNorm(width, shape.layer_norm_eps), Mlp(shape)

    def forward(self, tokens: Tensor, with_patches: bool) -> Tensor:
        """The whole image's embedding, (N, 1, C), and then any patches'."""
        # With one query, the keys need not be made: their weights meet it first, and their bias cancels.
        query = self.q_proj(self.probe).reshape(self.heads, 1, -1)
        wanted = query @ self.k_proj.weight.unflatten(0, (self.heads, -1)) * query.shape[-1] ** -0.5
        attention, values = (tokens @ wanted[:, 0].T).softmax(1), self.v_proj(tokens)
        whole = (attention[..., None] * values.unflatten(2, (self.heads, -1))).sum(1, keepdim=True).flatten(2)
        # Apart, so that the patches do not set the scale at which the whole image is rounded.
        return torch.cat([self._embedded(each) for each in [whole, values][: 1 + with_patches]], 1)

    def _embedded(self, values: Tensor) -> Tensor:
        mixed = self.o_proj(values).float()
        return normalize(mixed + self.mlp(self.layernorm(mixed)), dim=-1) * math.sqrt(values.shape[-1])


def build(model: str, source: str | None, options: dict[str, Any]) -> Siglip:
    """`source` is pretrained, random, a folder, a file, or None. Only a folder brings its own shape."""
    folder = folder_of(model, source)
    backbone = Siglip(SiglipShape.published(folder, "vision") if folder else SiglipShape(**options))
    if source == "random":
        randomise(backbone, backbone.network.shape)
    elif source:
        weights.load_whole(backbone, str(folder or source), _image_weights)
    return backbone


def folder_of(model: str, source: str | None) -> Path | None:
    """Where both towers and the tokenizer are, if `source` has them."""
    if source == "pretrained":
        if not weights.cached_file(model, _WEIGHTS):
            console.note(f"Downloading {model}, once. The base model takes 1.5 GB.")
        return weights.published_folder(model, *FILES)
    return Path(source) if source and source != "random" and Path(source).is_dir() else None


def tower_weights(state: weights.State, tower: str, names: dict[str, str] = _BLOCK_NAMES) -> weights.State:
    """The `vision` or `text` tower's part of the published weights, under our names."""
    own = {}
    for key in (key for key in state if key.startswith(f"{tower}_model.")):
        name = key.partition(".")[2]
        for old, new in names.items():
            name = name.replace(old, new)
        own[name] = state[key]
    return own


def _image_weights(state: weights.State) -> weights.State:
    own = tower_weights(state, "vision", _IMAGE_NAMES)
    for key in [*own]:
        if key.startswith("pooling.attention.in_proj_"):
            parts = zip("qkv", own.pop(key).chunk(3), strict=True)
            own |= {f"pooling.{letter}_proj.{key.rpartition('_')[2]}": part for letter, part in parts}
        elif key == "embeddings.position_embedding.weight":
            own["network.embeddings.position_embeddings"] = own.pop(key)[None]
    return own
