"""The packed blocks against the plain ones, which `test_dinov2.py` holds against `transformers`."""

import copy
import os
import pickle
import subprocess
import sys

import pytest
import torch

from labelwise.model.packed_transformer import pack
from labelwise.model.products import EightBitProduct, Product
from labelwise.model.transformer import Shape, VisionTransformer
from labelwise.runtime.devices import has_x86_kernels

pytestmark = [
    pytest.mark.skipif(not has_x86_kernels(torch.device("cpu")), reason="not an x86 CPU"),
    pytest.mark.usefixtures("eight_bits"),
]
FORMATS = [torch.float32, torch.int8]


@pytest.fixture(autouse=True, params=["as this CPU is", "without bfloat16"])
def cpu(request, monkeypatch):
    if request.param == "without bfloat16":
        monkeypatch.setattr("labelwise.model.products.has_bfloat16", lambda device: False)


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


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("size", [(120, 120), (102, 99), (7, 18)])
def test_many_tokens_agree_and_so_do_sides_that_the_patches_do_not_fill(dtype, size):
    plain, packed = plain_and_packed(dtype, seed=2)
    exact, quick = plain(images := torch.randn(1, 3, *size)), packed(images)
    if dtype == torch.float32:
        torch.testing.assert_close(quick, exact, atol=1e-4, rtol=0)
    assert (quick - exact).norm() / exact.norm() < 0.02


@pytest.mark.parametrize("gelu", ["none", "tanh"])
def test_the_activations_are_torchs_at_any_size(gelu):
    rows = torch.cat([torch.linspace(-8, 8, 999), torch.tensor([-1e15, -200, 200, 1e15])])[:, None]
    exact = torch.nn.functional.gelu(rows, approximate=gelu)
    torch.testing.assert_close(Product(torch.ones(1, 1), None, gelu)(rows), exact)


@pytest.mark.parametrize("width", [768, 80, 7])
def test_eight_bits_keep_a_product_at_any_width_and_scale(width):
    torch.manual_seed(width)
    weight, bias, rows = torch.randn(40, width), torch.randn(40), torch.randn(9, width)
    product = EightBitProduct(weight, bias)
    torch.testing.assert_close(product(0 * rows), bias.to(product.carrier).expand(9, -1))
    assert (product(rows) - bias - rows @ weight.T).norm() < 0.02 * (rows @ weight.T).norm()
    rows *= 10 ** torch.linspace(-2, 6, 9)[:, None]
    product.add_to(sums := torch.ones(9, 40), rows)
    assert ((sums - 1 - bias - rows @ weight.T).norm(dim=1) < 0.02 * (rows @ weight.T).norm(dim=1)).all()


def test_one_large_channel_does_not_drown_the_others():
    torch.manual_seed(0)
    weight, rows = torch.randn(64, 768), torch.randn(50, 768)
    weight[:, 5], rows[:, 5] = 0, 100
    exact = rows @ weight.T
    unrotated = (rows * 1.27).round() / 1.27 @ weight.T
    assert (EightBitProduct(weight, torch.zeros(64))(rows) - exact).norm() < (unrotated - exact).norm() / 3


def answer(question, **held):
    asked = f"from labelwise.model.products import *; print({question}(torch.device('cpu')))"
    return subprocess.check_output([sys.executable, "-c", asked], env=os.environ | held, text=True).strip()


def test_a_cpu_without_vnni_is_told_by_its_products():
    assert answer("has_eight_bit_products", ONEDNN_MAX_CPU_ISA="AVX2") == "False"


def test_a_cpu_that_is_held_to_vnni_does_not_emulate_bfloat16():
    held = {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_VNNI", "ATEN_CPU_CAPABILITY": "avx2"}
    assert answer("carrier", **held) == "torch.float32"
