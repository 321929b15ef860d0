import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, elu, softplus
from torchvision.ops import sigmoid_focal_loss

from labelwise import AsymmetricLoss, BCELoss, DirichletLoss, GibbsLoss, Head, TypeIILoss
from labelwise.uncertainty.heads import LINKS

LOSSES = {
    "typeii": TypeIILoss(),
    "typeii_bell": TypeIILoss("softplus_plus_one"),
    "gibbs": GibbsLoss(),
    "gibbs_sampled": GibbsLoss(samples=8),
    "mule": GibbsLoss("elu_plus_two"),
    "bce": BCELoss(),
    "bce_softmax": BCELoss("logit_pair"),
    "asl": AsymmetricLoss(),
    "asl_gentle": AsymmetricLoss(gamma_present=0.5, gamma_absent=0.5, margin=0),
    "dirichlet": DirichletLoss(kl_weight=0.1),
}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
EVIDENCE = {
    "softplus": softplus,
    "softplus_plus_one": lambda x: softplus(x) + 1,
    "elu_plus_two": lambda x: elu(x) + 2,
}


def batch(width, seed=0):
    random = torch.Generator().manual_seed(seed)
    return torch.randn(6, 4, width, generator=random).double(), torch.randint(2, (6, 4), generator=random)


@pytest.mark.parametrize("link", EVIDENCE)
def test_type_ii_and_gibbs_match_scipy(link):
    raw, y = batch(2)
    a, b = EVIDENCE[link](raw).numpy().transpose(2, 0, 1)
    marginal = -stats.betabinom.logpmf(y, 1, a, b).mean()
    assert TypeIILoss(link)(raw, y).item() == pytest.approx(marginal)
    right, wrong = np.where(y == 1, a, b).ravel(), np.where(y == 1, b, a).ravel()
    expected = np.mean([-stats.beta(*pair).expect(np.log) for pair in zip(right[:4], wrong[:4], strict=True)])
    assert GibbsLoss(link)(raw[:1], y[:1]).item() == pytest.approx(expected, rel=1e-5)


def test_sampled_gibbs_approaches_the_exact_loss_and_its_gradient():
    torch.manual_seed(0)
    raw, y = batch(2)
    exact, sampled = (GibbsLoss(samples=samples)(raw.requires_grad_(), y) for samples in (0, 50_000))
    torch.testing.assert_close(sampled, exact, rtol=0.01, atol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, raw) for loss in (sampled, exact)), rtol=0.05, atol=1e-3
    )


def test_cross_entropies_match_torch():
    raw, y = batch(2)
    torch.testing.assert_close(
        BCELoss()(raw[..., :1], y), binary_cross_entropy_with_logits(raw[..., 0], y.double())
    )
    torch.testing.assert_close(
        BCELoss("logit_pair")(raw, y), cross_entropy(raw.reshape(-1, 2), 1 - y.flatten())
    )


def test_the_asymmetric_loss_matches_its_formula_and_the_focal_loss():
    raw, y = batch(1)
    p = 1 / (1 + np.exp(-4 * raw[..., 0].numpy()))
    q = np.maximum(p - 0.05, 0)
    assert AsymmetricLoss()(4 * raw, y).item() == pytest.approx(
        np.where(y == 1, -np.log(p), -(q**4) * np.log(1 - q)).mean()
    )
    focal = sigmoid_focal_loss(raw[..., 0], y.double(), alpha=-1, gamma=2, reduction="mean")
    torch.testing.assert_close(AsymmetricLoss(gamma_present=2, gamma_absent=2, margin=0)(raw, y), focal)


def test_dirichlet_loss_matches_torch_distributions():
    raw, classes = batch(1)[0], torch.tensor([0, 3, 1, 1, 2, 0])
    alpha, y = softplus(raw[..., 0]), torch.eye(4)[classes]
    wrong, flat = (
        torch.distributions.Dirichlet(x) for x in (torch.where(y == 1, 1, alpha), torch.ones(4).double())
    )
    expected = (
        cross_entropy(alpha.log(), classes) + 0.3 * torch.distributions.kl_divergence(wrong, flat).mean()
    )
    torch.testing.assert_close(DirichletLoss(kl_weight=0.3)(raw, y), expected)


@given(st.floats(-9, 50), st.floats(-9, 50), st.booleans())
def test_proposition_1_type_ii_is_at_most_gibbs(raw_a, raw_b, present):
    raw, y = torch.tensor([[[raw_a, raw_b]]], dtype=torch.float64), torch.tensor([[int(present)]])
    assert TypeIILoss()(raw, y) <= GibbsLoss()(raw, y)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("name", LOSSES)
def test_everything_is_finite_for_extreme_outputs(name, dtype, device):
    torch.manual_seed(0)
    loss, values = LOSSES[name], [-1e4, -104, -90, -20, -12, -9.2, -1, 0, 1, 12, 90, 1e4]
    pairs = torch.tensor(list(itertools.product(values, values)), dtype=dtype, device=device)
    raw = torch.stack([pairs, pairs.flip(1)], 1)[..., : LINKS[loss.link].width].requires_grad_()
    for first in (0, 1):
        value = loss(raw, torch.tensor([first, 1 - first], device=device).expand(len(raw), 2), "sum")
        assert value.isfinite()
        assert torch.autograd.grad(value, raw)[0].isfinite().all()
    beta = LINKS[loss.link](raw)[1]
    assert (beta is None) == loss.link.startswith("logit")
    if beta is not None:
        parts = torch.stack([beta.probability, beta.total, beta.aleatoric, beta.epistemic, beta.a, beta.b])
        assert parts.isfinite().all()


@pytest.mark.parametrize("unknown", [-1.0, float("nan")])
@pytest.mark.parametrize("name", ["typeii", "gibbs", "bce", "asl"])
def test_unknown_cells_count_for_nothing(name, unknown):
    loss = LOSSES[name]
    raw, y = batch(LINKS[loss.link].width)
    masked = y.double().index_fill(1, torch.tensor([3]), unknown)
    value = loss(raw.requires_grad_(), masked)
    torch.testing.assert_close(value, loss(raw[:, :3], y[:, :3]))
    assert not torch.autograd.grad(value, raw)[0][:, 3].any()
    assert loss(raw, torch.full_like(masked, unknown)) == 0


@pytest.mark.parametrize("link", LINKS)
def test_a_head_can_start_at_each_labels_share(link):
    head = Head(5, 2, link)
    head.start_at_prior(torch.tensor([[1, 0]] * 2 + [[0, 1]] * 97 + [[-1, -1]]))
    torch.testing.assert_close(head.logits(head(torch.randn(1, 5))).sigmoid(), torch.tensor([[0.025, 0.975]]))
