"""The transformer's blocks, rearranged around the quick `products` of an x86 CPU."""

from functools import partial

import torch
from torch import Tensor, nn

from labelwise.model.products import EightBitProduct, Product
from labelwise.model.siglip import Pooling
from labelwise.model.transformer import Block, Mlp, VisionTransformer
from labelwise.runtime.threads import map_on_cores

_Kind = type[Product] | type[EightBitProduct]

_MOST_SCORES_AT_ONCE = 2**20  # Of attention. More would not stay in the cache.


def pack(network: nn.Module, dtype: torch.dtype) -> None:
    """In place. The products with the blocks' weights run in `dtype`, float32 or int8."""
    product = EightBitProduct if dtype == torch.int8 else Product
    parts = dict(network.named_modules())
    blocks = {name: it for name, it in parts.items() if isinstance(it, Block) and it.shape.has_usual_blocks}
    packed = map_on_cores(partial(_PackedBlock, product=product), blocks.values())
    for name, block in zip(blocks, packed, strict=True):
        network.set_submodule(name, block)
    for transformer in (part for part in parts.values() if isinstance(part, VisionTransformer)):
        embedding = transformer.embeddings.patch_embeddings
        embedding["projection"] = _PackedPatches(embedding["projection"])
    for pooling in (part for part in parts.values() if isinstance(part, Pooling)):
        layers = {key: Product(*_scaled(getattr(pooling, key))) for key in ("v_proj", "o_proj")}
        for key, layer in (layers | {"mlp": _PackedMlp(pooling.mlp, product)}).items():
            setattr(pooling, key, layer)


def is_packed(network: nn.Module) -> bool:
    return any(isinstance(part, _PackedBlock) for part in network.modules())


def _scaled(layer: nn.Linear, scale: Tensor | None = None) -> tuple[Tensor, Tensor]:
    if scale is None or bool((scale == 1).all()):
        return layer.weight, layer.bias
    return layer.weight * scale[:, None], layer.bias * scale


class _PackedPatches(nn.Module):
    """A convolution whose patches do not overlap. As a product, its weights are packed only once."""

    def __init__(self, convolution: nn.Module) -> None:
        super().__init__()
        assert isinstance(convolution, nn.Conv2d)
        self.side = convolution.kernel_size[0]
        self.product = Product(convolution.weight.permute(0, 2, 3, 1).flatten(1), convolution.bias)

    def forward(self, images: Tensor) -> Tensor:
        patches = images.unfold(2, self.side, self.side).unfold(3, self.side, self.side)
        embedded: Tensor = self.product(patches.movedim(1, -1).flatten(3))
        return embedded.movedim(-1, 1)


class _PackedMlp(nn.Module):
    def __init__(self, mlp: Mlp, product: _Kind, scale: Tensor | None = None) -> None:
        super().__init__()
        self.widen = product(*_scaled(mlp.fc1), "none" if mlp.activation == "gelu" else "tanh")
        self.narrow = product(*_scaled(mlp.fc2, scale))

    def forward(self, images: Tensor) -> Tensor:
        mixed = torch.zeros_like(images)
        for sums, tokens in zip(mixed, images, strict=True):
            self.add_to(sums, tokens)
        return mixed

    def add_to(self, sums: Tensor, tokens: Tensor) -> None:
        self.narrow.add_to(sums, self.widen(tokens))


class _PackedBlock(nn.Module):
    def __init__(self, block: Block, product: _Kind) -> None:
        super().__init__()
        attention = block.attention
        assert isinstance(block.mlp, Mlp)
        self.norm1, self.norm2, self.heads = block.norm1, block.norm2, attention.heads
        queries = _scaled(attention.q_proj, torch.tensor([self.heads[1] ** -0.5]))
        # The softmax ignores a shift of all the keys, and without it the scores lose less to rounding.
        keys = attention.k_proj.weight, torch.zeros_like(attention.k_proj.bias)
        weights, biases = zip(queries, keys, _scaled(attention.v_proj), strict=True)
        self.project = product(torch.cat(weights), torch.cat(biases))
        self.merge = product(*_scaled(attention.o_proj, block.layer_scale1.lambda1))
        self.mlp = _PackedMlp(block.mlp, product, block.layer_scale2.lambda1)

    def forward(self, images: Tensor) -> Tensor:
        images = images.clone()
        for tokens in images:
            projected = self.project(self.norm1(tokens)).unflatten(1, (3, *self.heads))
            self.merge.add_to(tokens, _attended(projected))
            self.mlp.add_to(tokens, self.norm2(tokens))
        return images


def _attended(projected: Tensor) -> Tensor:
    """From scaled queries, keys and values, (tokens, 3, heads, C), to (tokens, heads·C)."""
    attend = _in_bfloat16 if projected.dtype == torch.bfloat16 else _in_float32
    heads_at_once = max(1, _MOST_SCORES_AT_ONCE // len(projected) ** 2)
    return torch.cat([attend(some) for some in projected.split(heads_at_once, 2)], 1).flatten(1)


def _in_bfloat16(projected: Tensor) -> Tensor:
    """Torch hands these products to oneDNN by itself. Its fused attention takes twice as long."""
    queries, keys, values = projected.movedim(0, 2).contiguous()
    attended: Tensor = (queries @ keys.mT).softmax(2) @ values
    return attended.transpose(0, 1)


def _in_float32(projected: Tensor) -> Tensor:
    queries, keys, values = projected.unbind(1)
    return _by_head(_by_head(queries, keys.transpose(0, 1)).softmax(2), values.permute(1, 2, 0))


def _by_head(rows: Tensor, weights: Tensor) -> Tensor:
    """(tokens, heads, in) by (heads, out, in). As a grouped convolution, it goes to oneDNN and not to MKL."""
    picture, kernels = rows.reshape(1, len(rows), 1, -1).permute(0, 3, 1, 2), weights.flatten(0, 1)
    result = torch.mkldnn_convolution(
        picture, kernels[..., None, None], None, [0, 0], [1, 1], [1, 1], len(weights)
    )
    return result.permute(0, 2, 3, 1).reshape(len(rows), len(weights), -1)
