"""Linear layers for predicting on an x86 CPU, in float32 or with eight-bit numbers. They take no gradient.

Torch hands a float32 `Linear` to MKL, which leaves most of an AMD core idle. Here oneDNN does the products,
on weights that are packed once, through the operators that `torch.compile` emits. Those are private, so
pyproject.toml bounds torch's version.
"""

import math
from functools import cache, reduce
from typing import Any, Literal

import torch
from torch import Tensor, nn

from labelwise.runtime.devices import has_bfloat16, has_x86_kernels

Gelu = Literal["none", "tanh"]  # oneDNN's names for the exact one and its approximation

_LARGEST, _ZERO = 127, 128  # Of the eight-bit codes. oneDNN is quick only on inputs with no sign.
_LEAST_STEP = 1e-30
# The approximate GELU is x·sigmoid(slope·(x + cubic·x³)).
_SLOPE, _CUBIC = math.sqrt(8 / math.pi), 0.044715


class Product(nn.Module):
    """A linear layer and its activation."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, gelu: Gelu | None = None) -> None:
        super().__init__()
        self.weight, self.bias, self.gelu = torch.ops.mkldnn._reorder_linear_weight(weight), bias, gelu

    def forward(self, rows: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, *_fused(None))
        return _activated(result, self.gelu) if self.gelu else result

    def add_to(self, sums: Tensor, rows: Tensor) -> None:
        sums.add_(self(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        """Packed weights cannot be copied or pickled."""
        return Product, (self.weight.to_dense(), self.bias, self.gelu)


class EightBitProduct(nn.Module):
    """As `Product`, for the tokens of one image, so that no other image sets their scale.

    A few of a transformer's channels are far larger than the rest, and would leave those few levels. So
    inputs and weights both go through one rotation, which spreads every channel over its neighbours and
    leaves their product as it was (Ashkboos et al. 2024, QuaRot). Nothing is calibrated on any images.

    The inputs are rotated, and `forward` answers, in bfloat16 on a CPU that has it.
    """

    def __init__(self, weight: Tensor, bias: Tensor, gelu: Gelu | None = None) -> None:
        mixed = _mixed(weight)
        steps = _steps(mixed)
        self.__setstate__((mixed.mul_(1 / steps).round_().short().char(), steps[:, 0], bias, gelu))

    def forward(self, rows: Tensor) -> Tensor:
        """With one scale for all the tokens, which suits a norm's outputs and lets oneDNN do the rest."""
        mixed = _mixed(rows.to(self.carrier))
        step = max(float(mixed.amax()), -float(mixed.amin()), _LEAST_STEP) / _LARGEST
        return self._of_codes(_codes(mixed.mul_(1 / step)), step, self.bias, self.carrier)

    def add_to(self, sums: Tensor, rows: Tensor) -> None:
        """With a scale for each token: after attention or an activation, some are far larger than others."""
        mixed = _mixed(rows.to(self.carrier))
        steps = _steps(mixed)
        unscaled = self._of_codes(_codes(mixed.mul_(1 / steps)), 1, None, sums.dtype)
        sums.addcmul_(unscaled, steps).add_(self.bias)

    def _of_codes(self, codes: Tensor, step: float, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
        weights = self.weight, self.steps, self.zeros
        result: Tensor = torch.ops.onednn.qlinear_pointwise(
            codes, step, _ZERO, *weights, bias, 1.0, 0, dtype, *_fused(self.gelu)
        )
        return result

    def __getstate__(self) -> Any:
        return self.weight.to_dense().T.contiguous(), self.steps, self.bias, self.gelu

    def __setstate__(self, state: Any) -> None:
        super().__init__()
        codes, self.steps, self.bias, self.gelu = state
        self.weight = torch.ops.onednn.qlinear_prepack(codes, None)
        self.zeros = torch.zeros(len(codes), dtype=torch.long)
        self.carrier = carrier(codes.device)


def carrier(device: torch.device) -> torch.dtype:
    """Of the values between eight-bit products."""
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


@cache
def has_eight_bit_products(device: torch.device) -> bool:
    """It tries one. Without the VNNI instructions, sums of the largest codes overflow sixteen bits."""
    if not has_x86_kernels(device):
        return False
    largest = _mixed(torch.ones(64, 64))
    product = EightBitProduct(largest, torch.zeros(len(largest)))
    return torch.allclose(product(largest).float(), largest @ largest.T, rtol=0.01)


def _fused(gelu: Gelu | None) -> tuple[str, list[float], str]:
    return "gelu" if gelu else "none", [], gelu or "none"


def _activated(rows: Tensor, gelu: Gelu) -> Tensor:
    """On a Zen 1, oneDNN's fused GELUs and torch's approximate one take two to three times as long."""
    if gelu == "none":
        return nn.functional.gelu(rows)
    slope = torch.addcmul(torch.tensor(_SLOPE), rows, rows, value=_SLOPE * _CUBIC)
    return slope.mul_(rows).sigmoid_().mul_(rows)


@cache
def _rotation(width: int, dtype: torch.dtype) -> Product:
    """A Hadamard matrix for up to 64 neighbours. Its rows have one sum, so what they share stays spread."""
    four = torch.full((4, 4), 0.5) - torch.eye(4)
    factors = [four for size in (4, 16, 64) if width % size == 0]
    return Product(reduce(torch.kron, factors, torch.ones(1, 1)).to(dtype))


def _mixed(rows: Tensor) -> Tensor:
    rotation = _rotation(rows.shape[-1], rows.dtype)
    mixed: Tensor = rotation(rows.reshape(-1, rotation.weight.shape[0]))
    return mixed.view(rows.shape).float()


def _steps(rows: Tensor) -> Tensor:
    """Two passes that write nothing are quicker than `abs` and one."""
    largest = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    return largest.clamp_(min=_LEAST_STEP) / _LARGEST


def _codes(scaled: Tensor) -> Tensor:
    """Casting cuts off the fraction. Straight to bytes it is nine times slower."""
    return scaled.add_(_ZERO + 0.5).short().byte()
