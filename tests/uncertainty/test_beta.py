import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from labelwise import Beta, Dirichlet, LabelwiseError

PARTS = ("total", "aleatoric", "epistemic")
shapes = st.floats(-6, 9).map(np.exp)


@pytest.mark.parametrize(("a", "b"), [(0.6, 0.7), (1.0, 1.0), (8.0, 2.0), (3.0, 140.0)])
def test_closed_forms_match_integration(a, b):
    def expectation(function):
        return integrate.quad(lambda mu: function(mu) * stats.beta.pdf(mu, a, b), 0, 1)[0]

    beta, mean = Beta(a, b), expectation(lambda mu: mu)
    assert beta.probability.item() == pytest.approx(mean, rel=1e-5)
    assert beta.aleatoric.item() == pytest.approx(expectation(lambda mu: mu * (1 - mu)), rel=1e-5)
    assert beta.epistemic.item() == pytest.approx(expectation(lambda mu: (mu - mean) ** 2), rel=1e-5)


@given(shapes, shapes)
def test_the_parts_add_up_to_the_total(a, b):
    beta = Beta(a, b)
    assert (beta.aleatoric + beta.epistemic).item() == pytest.approx(a * b / (a + b) ** 2, rel=1e-9)
    assert beta.total.item() == pytest.approx(a * b / (a + b) ** 2, rel=1e-9)


@given(shapes, shapes, st.floats(0.01, 0.99))
def test_density_matches_scipy(a, b, x):
    assert Beta(a, b).density(x).item() == pytest.approx(stats.beta.pdf(x, a, b), rel=1e-7, abs=1e-200)


def test_an_interval_holds_its_mass_of_samples():
    low, high = Beta([2.0, 0.5], [9.0, 0.5]).interval(0.8)
    samples = np.random.default_rng(0).beta([2.0, 0.5], [9.0, 0.5], size=(100_000, 2))
    np.testing.assert_allclose((samples < low.numpy()).mean(0), 0.1, atol=0.004)
    np.testing.assert_allclose((samples > high.numpy()).mean(0), 0.1, atol=0.004)


@pytest.mark.parametrize("a", [0, -1, float("nan"), float("inf")])
def test_impossible_parameters_are_refused(a):
    with pytest.raises(LabelwiseError, match="a must be positive"):
        Beta(a, 1)


def test_dirichlet_matches_sampling():
    alpha = np.array([0.7, 2.0, 5.0, 1.3])
    random = np.random.default_rng(0)
    mu = random.dirichlet(alpha, 400_000)
    total, epistemic = np.cov(random.multinomial(1, mu).T), np.cov(mu.T)
    dirichlet = Dirichlet(alpha)
    for part, sampled in {"total": total, "epistemic": epistemic, "aleatoric": total - epistemic}.items():
        np.testing.assert_allclose(dirichlet.covariance(part), sampled, atol=1e-3)
        np.testing.assert_allclose(dirichlet.classwise(part), sampled.diagonal(), atol=1e-3)
        np.testing.assert_allclose(dirichlet.uncertainty(part), sampled.trace(), atol=2e-3)
    np.testing.assert_allclose(dirichlet.correlation, np.corrcoef(mu.T), atol=5e-3)
    expected_entropy = stats.entropy(mu, axis=1).mean()
    assert dirichlet.entropy("aleatoric").item() == pytest.approx(expected_entropy, abs=2e-3)
    assert dirichlet.entropy("epistemic").item() == pytest.approx(
        stats.entropy(alpha) - expected_entropy, abs=2e-3
    )


@given(shapes, shapes, st.sampled_from(PARTS))
def test_a_dirichlet_of_two_classes_is_a_beta(a, b, part):
    variance = getattr(Beta(a, b), part).item()
    covariance = Dirichlet(np.array([a, b])).covariance(part)
    np.testing.assert_allclose(covariance, [[variance, -variance], [-variance, variance]], rtol=1e-8)


def test_dirichlet_diagonals_need_no_matrix():
    classes = 1_000_000  # The matrix would take 4 TB.
    assert Dirichlet(torch.ones(classes)).uncertainty().item() == pytest.approx(1, rel=1e-4)
