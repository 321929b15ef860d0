import pytest
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from labelwise.ood.mahalanobis import Mahalanobis
from labelwise.ood.odin import Odin
from labelwise.ood.synthetic import KINDS, synthetic_outliers
from labelwise.uncertainty.outputs import Outputs

MEAN, DEVIATION = 0.45, torch.tensor([0.1, 0.2, 0.3])[:, None, None]


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.backbone = nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 8, 6), nn.Tanh())
        self.head = nn.Linear(6, 2)
        self.calls = []

    def forward(self, pixels):
        self.calls.append(torch.is_grad_enabled())
        features = self.backbone((pixels - MEAN) / DEVIATION)
        return Outputs(self.head(features), features)


@pytest.fixture
def network():
    return Network().double()


@pytest.fixture
def pixels(network):
    return torch.rand(40, 3, 8, 8, dtype=torch.float64)


@pytest.mark.parametrize("temperature", [1, 10, 100, 1000])
def test_odin_is_the_published_procedure_at_every_temperature(network, pixels, temperature):
    normalised = ((pixels - MEAN) / DEVIATION).requires_grad_()
    top = network.head(network.backbone(normalised)).amax(1)
    assert (top > 0).any()
    assert (top < 0).any()
    binary_cross_entropy_with_logits(top / temperature, (top > 0).double()).backward()
    moved = normalised - 0.004 * normalised.grad.sign() / DEVIATION
    published = (network.head(network.backbone(moved)) / temperature).sigmoid().amax(1)
    still, stepped = Odin().stepped_scores(network, pixels, [0, 0.004])
    torch.testing.assert_close(stepped, published.logit() * temperature)
    torch.testing.assert_close(still, top)


def test_the_mahalanobis_step_moves_towards_the_nearest_mean(network, pixels):
    with torch.no_grad():
        known = network(pixels)
    detector = Mahalanobis()
    detector.fit(Outputs(known.logits, known.features, targets=(known.logits > 0).to(torch.int8)), seed=0)
    still, stepped = detector.stepped_scores(network, torch.rand_like(pixels), [0, 1e-4])
    assert (stepped > still).all()


def test_tuning_takes_one_gradient_for_all_steps_and_leaves_the_weights_alone(network, pixels):
    detector = Odin([0.004, 0, 0.002])
    fpr95 = detector.tune(network, [pixels], seed=0)
    assert network.calls == [True, False, False] * 2
    assert all(weight.grad is None for weight in network.parameters())
    assert list(fpr95) == [0, 0.002, 0.004]
    assert detector.tune(network, [pixels], seed=0) == fpr95


def test_the_five_kinds_of_outlier():
    torch.manual_seed(0)
    images = torch.rand(len(KINDS), 3, 34, 34) ** 3
    gaussian, uniform, arithmetic, geometric, jigsaw = synthetic_outliers(images, torch.Generator())
    assert (gaussian == 0).float().mean().item() == pytest.approx(0.309, abs=0.03)
    assert uniform.var().item() == pytest.approx(1 / 12, abs=0.01)
    torch.testing.assert_close(2 * arithmetic, images[1] + images[2])
    torch.testing.assert_close(geometric**2, images[2] * images[3])
    assert not torch.equal(jigsaw, images[4])
    assert torch.equal(jigsaw.flatten(1).sort().values, images[4].flatten(1).sort().values)
