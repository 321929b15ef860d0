"""oneDNN's eight-bit and bfloat16 kernels, worked out in float32 for an x86 CPU that lacks the instructions.

They round as the real ones do, which also take narrow numbers and sum them in 32 bits. They are no quicker
than float32, so they tell what a format costs in accuracy, and nothing of its speed.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from labelwise.model import products
from labelwise.runtime.devices import has_x86_kernels


@contextmanager
def eight_bit_kernels() -> Iterator[None]:
    """In the block, an x86 CPU without VNNI predicts as one with VNNI and bfloat16 does."""
    cpu = torch.device("cpu")
    with simulated() if has_x86_kernels(cpu) and not products.has_eight_bit_products(cpu) else nullcontext():
        yield


@contextmanager
def simulated() -> Iterator[None]:
    mkldnn = torch.ops.mkldnn
    reorder = mkldnn._reorder_linear_weight
    stand_ins = [
        (torch.ops.onednn, "qlinear_prepack", _PackedCodes),
        (torch.ops.onednn, "qlinear_pointwise", _eight_bit_linear),
        (mkldnn, "_reorder_linear_weight", lambda weight: reorder(weight.float())),
        (mkldnn, "_linear_pointwise", _widened(mkldnn._linear_pointwise)),
        (products, "has_bfloat16", lambda device: True),
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(patch.object(*stand_in))
        for remembered in (products.has_eight_bit_products, products._rotation):
            remembered.cache_clear()
            stack.callback(remembered.cache_clear)
        yield


def _widened(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda inputs, weight, *rest: kernel(inputs.float(), weight.float(), *rest).to(inputs.dtype)


class _PackedCodes:
    def __init__(self, codes: Tensor, _shape: None) -> None:
        self.product = products.Product(codes.float())

    def to_dense(self) -> Tensor:
        return self.product.weight.to_dense().char().T


def _eight_bit_linear(
    codes: Tensor, step: float, zero: int, packed: _PackedCodes, steps: Tensor, *rest: Any
) -> Tensor:
    _, bias, _, _, dtype, activation, _, kind = rest
    result = packed.product(codes.float().sub_(zero)).mul_(steps * step)
    if bias is not None:
        result += bias
    return (products._activated(result, kind) if activation == "gelu" else result).to(dtype)
