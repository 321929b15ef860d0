"""The stand-ins in `scripts/simulated_kernels.py` against oneDNN's own eight-bit kernels."""

import pytest
import torch
from simulated_kernels import simulated

from labelwise.model.products import EightBitProduct
from labelwise.runtime.devices import has_x86_kernels

pytestmark = pytest.mark.skipif(not has_x86_kernels(torch.device("cpu")), reason="not an x86 CPU")


@pytest.mark.parametrize("gelu", [None, "none", "tanh"])
def test_a_simulated_product_is_the_real_one(gelu):
    """On weights of seven bits, whose sums do not overflow without VNNI either."""
    torch.manual_seed(0)
    state = torch.randint(-63, 64, (40, 768), dtype=torch.int8), torch.rand(40) / 99, torch.randn(40), gelu
    codes = torch.randint(1, 256, (9, 768), dtype=torch.uint8)

    def result():
        (product := EightBitProduct.__new__(EightBitProduct)).__setstate__(state)
        return product._of_codes(codes, 0.01, product.bias, torch.float32)

    real = result()
    with simulated():
        torch.testing.assert_close(result(), real, atol=1e-4, rtol=1e-4)
