import numpy as np
import pytest
import torch

from labelwise.ood.scatter import scatter_of


@pytest.mark.parametrize("width", [1, 255, 256, 257, 600])
def test_the_strips_make_up_the_whole_product(width):
    rows = np.random.default_rng(width).normal(size=(50, width))
    found = scatter_of(torch.from_numpy(rows).split(16), width)
    np.testing.assert_allclose(found, rows.T @ rows, atol=1e-10)
