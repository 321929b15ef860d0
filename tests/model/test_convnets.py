import pytest
import timm
import torch
from torch import nn

from labelwise.config import BackboneSettings
from labelwise.model import backbones, convnets
from labelwise.model.patches import WithPatches


def as_if_trained(name):
    """A fresh batch norm changes nothing, or zeroes its whole block, and would hide a mistake."""
    torch.manual_seed(0)
    backbone = backbones.create(BackboneSettings(model=name, weights="random"), 64)
    for norm in (layer for layer in backbone.network.modules() if isinstance(layer, nn.BatchNorm2d)):
        for values in (norm.weight, norm.running_var):
            nn.init.uniform_(values, 0.5, 1)
        for values in (norm.bias, norm.running_mean):
            nn.init.normal_(values, std=0.1)
    return backbone


@pytest.mark.parametrize("name", convnets.NETWORKS)
@torch.no_grad()
def test_a_saved_network_opens_without_timm_and_computes_exactly_what_timms_does(name):
    trained = as_if_trained(name)
    opened = backbones.rebuild(trained.architecture, 64)
    opened.network.load_state_dict(trained.network.state_dict())
    assert [type(it.network).__module__.split(".")[0] for it in (trained, opened)] == ["timm", "labelwise"]
    assert (opened.features, opened.digest) == (trained.features, trained.digest)  # One cache serves both.
    images = torch.randn(2, 3, 77, 77)
    ours, timms = (WithPatches(it.network, name, 77)(images) for it in (opened, trained))
    torch.testing.assert_close(ours, timms, rtol=0, atol=0)
    assert torch.equal(opened.network(images), timms[0])


def test_a_users_network_of_the_same_name_is_still_timms_to_build():
    opened = backbones.rebuild({"model": "resnet18", "module": "mine", "options": {}}, 64)
    assert isinstance(opened.network, timm.models.ResNet)
