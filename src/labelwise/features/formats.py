"""The number format that a backbone predicts in, and copies of a classifier that predict in it."""

import copy
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import nn

from labelwise.features.patch_files import as_stored
from labelwise.model.backbones import Backbone
from labelwise.model.classifier import Classifier
from labelwise.model.packed_transformer import pack
from labelwise.model.products import carrier, has_eight_bit_products
from labelwise.runtime.devices import Runtime, has_x86_kernels, memory_format


class NumberFormat(NamedTuple):
    products: torch.dtype
    patch_bits: int  # Of a patch's features in the cache
    name: str  # Of the products and of the values between them, in Lightning's words where it has any


def number_format(backbone: Backbone, runtime: Runtime) -> NumberFormat:
    bits = patch_bits(backbone, may_round=runtime.may_round)
    if runtime.half_precision_inference:
        return NumberFormat(torch.float16, bits, "16-mixed")
    if runtime.may_round and backbone.bears_rounding and has_eight_bit_products(runtime.device):
        is_mixed = carrier(runtime.device) == torch.bfloat16
        return NumberFormat(torch.int8, bits, "int8 with bf16" if is_mixed else "int8")
    return NumberFormat(torch.float32, bits, "32-true")


def patch_bits(backbone: Backbone, *, may_round: bool) -> int:
    return 4 if may_round and backbone.bears_rounding else 8


def for_inference(classifier: Classifier, runtime: Runtime) -> Classifier:
    """A copy that only predicts, as quickly as the device can."""
    fast, numbers = _frozen_copy(classifier, runtime), number_format(classifier.source, runtime)
    if has_x86_kernels(runtime.device):
        pack(fast, numbers.products)
    if numbers.patch_bits == 4:
        fast.rounded = partial(as_stored, bits=4)
    return fast


def for_input_gradients(classifier: Classifier, runtime: Runtime) -> Classifier:
    """In float32: half precision would round small steps away, and the gradients would underflow."""
    return _frozen_copy(classifier, replace(runtime, precision="32-true"))


def _frozen_copy(classifier: Classifier, runtime: Runtime) -> Classifier:
    """On the device, with batch norm folded into the convolutions."""
    # The copy shares the backbone's numbers, which nothing here writes to, and holds no unfolded network.
    weights = classifier.backbone.parameters()
    shared: dict[int, object] = {id(it): nn.Parameter(it.detach(), False) for it in weights}
    shared[id(classifier.source)] = classifier.source
    fast = copy.deepcopy(classifier, shared).eval().requires_grad_(False)
    fast.backbone, fast.precision = _folded(fast.backbone), runtime.inference_precision
    return on_device(fast, runtime.device)


def on_device(classifier: Classifier, device: torch.device) -> Classifier:
    classifier.to(device, memory_format=memory_format(device, classifier))  # type: ignore[call-overload]
    return classifier


def _folded(backbone: nn.Module) -> nn.Module:
    if any(type(module) is nn.BatchNorm2d for module in backbone.modules()):
        from torch.fx.experimental.optimization import fuse

        # Tracing fails in many ways on data-dependent control flow; such a network runs unfolded.
        with suppress(Exception):
            return fuse(backbone).eval().requires_grad_(False)
    return backbone
