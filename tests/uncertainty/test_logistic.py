import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from labelwise.errors import LabelwiseError
from labelwise.uncertainty import standardised
from labelwise.uncertainty.known_probability import World
from labelwise.uncertainty.logistic import fit_logistic, implied_ridge
from labelwise.uncertainty.standardised import Standardised


@pytest.fixture(scope="module")
def sample():
    """With enough of both outcomes that the prior on the bias, which scikit-learn lacks, plays no part."""
    return World(features=12, labels=4, decay=1).sample(600, flipped=0.05)


@pytest.mark.parametrize("ridge", [0.05, 3.0])
def test_agrees_with_scikit_learn_on_the_known_cells(sample, ridge):
    features, targets = 50 + 7 * sample.features, sample.targets.clone()
    targets[::3, 0] = -1
    counts = torch.arange(len(features)) % 3
    logits = fit_logistic(features, targets, ridge, counts)(features)
    scaled = Standardised(features)[:].numpy()
    for label in range(4):
        known = (targets[:, label] >= 0).numpy()
        reference = LogisticRegression(C=1 / ridge, tol=1e-8, max_iter=1000)
        reference.fit(scaled[known], targets[known, label], sample_weight=counts[known].numpy())
        np.testing.assert_allclose(logits[:, label], reference.decision_function(scaled), atol=0.05)


def test_blocks_of_rows_give_the_same_layer(sample, monkeypatch):
    whole = fit_logistic(sample.features, sample.targets)
    monkeypatch.setattr(standardised, "_CELLS_AT_ONCE", 12 * 250)
    monkeypatch.setattr(standardised, "_CELLS_KEPT", 0)
    torch.testing.assert_close(
        fit_logistic(sample.features, sample.targets).weight, whole.weight, atol=0.01, rtol=0.01
    )


@pytest.mark.parametrize("deviation", [1.0, 3.0])
def test_the_chosen_ridge_is_near_the_true_prior(deviation):
    random = torch.Generator().manual_seed(0)
    features = torch.randn(1000, 25, generator=random)
    weight = torch.randn(25, 8, generator=random) * deviation / 5
    targets = torch.bernoulli((features @ weight).sigmoid(), generator=random)
    logits = fit_logistic(features, targets)(features)
    true_ridge = 1 / weight.square().sum(0).mean().item()
    assert implied_ridge(Standardised(features), logits, targets) == pytest.approx(true_ridge, rel=0.25)


def test_the_implied_ridge_is_the_one_that_scikit_learn_used(sample):
    inputs, targets = Standardised(sample.features), sample.targets[:, :1]
    model = LogisticRegression(C=1 / 0.7, tol=1e-8).fit(inputs[:].double(), targets[:, 0])
    logits = torch.from_numpy(model.decision_function(inputs[:].double()))[:, None]
    assert implied_ridge(inputs, logits, targets) == pytest.approx(0.7, rel=0.01)


def test_labels_that_never_vary_get_the_right_side(sample):
    targets = torch.tensor([1.0, 0.0, torch.nan]).expand(600, 3)
    probability = fit_logistic(sample.features, targets)(sample.features).sigmoid()
    torch.testing.assert_close(probability, torch.tensor([1, 0, 0.5]).expand(600, 3), atol=0.002, rtol=0)


def test_a_ridge_of_zero_is_refused(sample):
    with pytest.raises(LabelwiseError, match="ridge"):
        fit_logistic(sample.features, sample.targets, 0)
