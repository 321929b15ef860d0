"""The packed blocks against the plain ones, which `test_dinov2.py` holds against `transformers`."""

import copy
import pickle

import pytest
import torch

from labelwise.model.packed_transformer import pack
from labelwise.model.transformer import Shape, VisionTransformer
from labelwise.runtime.devices import Runtime, has_x86_kernels

pytestmark = pytest.mark.skipif(not has_x86_kernels(torch.device("cpu")), reason="not an x86 CPU")
needs_bfloat16 = pytest.mark.skipif(not Runtime.choose("cpu").cpu_bfloat16, reason="no bfloat16 on this CPU")
FORMATS = [torch.float32, pytest.param(torch.bfloat16, marks=needs_bfloat16)]


def plain_and_packed(dtype, seed=0):
    torch.manual_seed(seed)
    heads = 1 + seed % 3
    shape = Shape(hidden_size=24 * heads, num_attention_heads=heads, num_hidden_layers=2, patch_size=4)
    plain = VisionTransformer(shape).eval().requires_grad_(False)
    for parameter in plain.parameters():
        torch.nn.init.normal_(parameter, std=0.15 if parameter.ndim > 1 else 0.7)
    packed = copy.deepcopy(plain)
    pack(packed, dtype)
    return plain, packed


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("seed", range(4))
def test_the_tokens_agree(dtype, seed):
    plain, packed = plain_and_packed(dtype, seed)
    images = torch.randn(1 + seed, 3, 16, 8 + 4 * seed)
    exact, quick = plain(images), packed(images)
    assert quick.dtype == torch.float32
    assert (quick - exact).norm() / exact.norm() < (1e-5 if dtype == torch.float32 else 0.02)


@pytest.mark.parametrize("dtype", FORMATS)
def test_a_packed_network_can_be_copied_and_pickled(dtype):
    packed, images = plain_and_packed(dtype)[1], torch.randn(2, 3, 16, 16)
    for twin in (copy.deepcopy(packed), pickle.loads(pickle.dumps(packed))):
        assert torch.equal(twin(images), packed(images))
