import numpy as np
import pytest
import torch
from scipy.special import logsumexp

from labelwise import LabelwiseError, SpatialHead
from labelwise.uncertainty.heads import LINKS


def head_and_inputs(link="logit", **settings):
    torch.manual_seed(0)
    head = SpatialHead(6, 3, link, channels=5, **settings).requires_grad_(False)
    head.places.weight.normal_()
    return head, torch.randn(4, 6), torch.randn(4, 2, 7, 5)


@pytest.mark.parametrize("link", LINKS)
def test_the_soft_maximum_adds_to_the_first_raw_output_alone(link):
    head, features, patches = head_and_inputs(link, sharpness=3)
    expected = head.linear(features).numpy().reshape(4, 3, -1)
    scores = np.einsum("nhwc,kc->nhwk", patches, head.places.weight)
    expected[..., 0] += logsumexp(3 * scores, (1, 2), 1 / 14) / 3
    np.testing.assert_allclose(head(features, patches), expected, atol=1e-5)


@pytest.mark.parametrize(("sharpness", "limit"), [(1e-3, torch.mean), (1e4, torch.amax)])
def test_sharpness_leads_from_the_mean_to_the_maximum(sharpness, limit):
    head, _, patches = head_and_inputs(sharpness=sharpness)
    maps = head.maps(patches)
    torch.testing.assert_close(head.pool(maps), limit(maps, (1, 2)), atol=0.01, rtol=0)


def test_the_ridge_weighs_the_pooled_weights_more_than_the_places():
    head, _, _ = head_and_inputs("softplus")
    expected = 1.5 * head.linear.weight.square().sum() + head.places.weight.square().sum()
    torch.testing.assert_close(head.penalty(), expected)


@pytest.mark.parametrize("sharpness", [0, -1, "high", float("inf")])
def test_an_unusable_sharpness_is_refused(sharpness):
    with pytest.raises(LabelwiseError, match=r"head\.sharpness"):
        head_and_inputs(sharpness=sharpness)
