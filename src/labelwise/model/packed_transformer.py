"""The transformer's blocks, rearranged to predict on an x86 CPU. They take no gradient.

Torch hands a float32 `Linear` to MKL, which leaves most of an AMD core idle, and packs a bfloat16 one's
weights anew in every pass. Here oneDNN does the products, on weights that are packed once.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from labelwise.model.transformer import Block, Mlp, VisionTransformer


def pack(network: VisionTransformer, dtype: torch.dtype) -> None:
    """In place. The products run in `dtype`; the norms, and the tokens between blocks, stay in float32."""
    network.encoder["layer"] = nn.Sequential(*(_PackedBlock(block, dtype) for block in network.blocks()))


class _Product:
    """A linear layer and its activation, through the operators that `torch.compile` emits for them."""

    def __init__(self, weight: Tensor, bias: Tensor, activation: Literal["none", "gelu"] = "none") -> None:
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight)
        self.bias, self.activation = bias, activation

    def __call__(self, tokens: Tensor) -> Tensor:
        given = tokens.to(self.weight.dtype)
        result: Tensor = torch.ops.mkldnn._linear_pointwise(
            given, self.weight, self.bias, self.activation, [], "none"
        )
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        """Packed weights cannot be copied or pickled."""
        return _Product, (self.weight.to_dense(), self.bias, self.activation)


class _PackedBlock(nn.Module):
    def __init__(self, block: Block, dtype: torch.dtype) -> None:
        super().__init__()
        attention, mlp = block.attention, block.mlp
        assert isinstance(mlp, Mlp)
        self.norm1, self.norm2, self.heads = block.norm1, block.norm2, attention.heads

        def scaled(layer: nn.Linear, scale: Tensor) -> tuple[Tensor, Tensor]:
            return (layer.weight * scale[:, None]).to(dtype), (layer.bias * scale).to(dtype)

        one = torch.ones(1)
        parts = [scaled(attention.q_proj, one * self.heads[1] ** -0.5)]
        parts += [scaled(attention.k_proj, one), scaled(attention.v_proj, one)]
        weights, biases = zip(*parts, strict=True)
        self.project = _Product(torch.cat(weights), torch.cat(biases))
        self.merge = _Product(*scaled(attention.o_proj, block.layer_scale1.lambda1))
        self.widen = _Product(*scaled(mlp.fc1, one), "gelu")
        self.narrow = _Product(*scaled(mlp.fc2, block.layer_scale2.lambda1))

    def forward(self, tokens: Tensor) -> Tensor:
        projected = self.project(self.norm1(tokens)).unflatten(2, (3, *self.heads))
        attended = _attended(*projected.permute(2, 0, 3, 1, 4))
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        return tokens.add_(self.narrow(self.widen(self.norm2(tokens))))


def _attended(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """All are (N, heads, tokens, C), and the queries are already scaled."""
    if queries.dtype == torch.float32:
        return scaled_dot_product_attention(queries, keys, values, scale=1.0)
    # Torch's kernel is no quicker in bfloat16 without AMX. The softmax ignores a shift of all the keys, and
    # centring them keeps the scores small, which halves the error of rounding those to eight bits.
    keys, attended = keys - keys.mean(2, keepdim=True), torch.empty_like(values)
    for image, (query, key, value) in enumerate(zip(queries, keys, values, strict=True)):
        attended[image] = (query @ key.mT).softmax(-1) @ value
    return attended
