import math

import numpy as np
import pytest
import torch
from sklearn.calibration import calibration_curve
from torchmetrics.functional.classification import binary_calibration_error

from labelwise.metrics.calibration import expected_calibration_error, noise_bound, reliability_curve
from labelwise.uncertainty.calibration import cross_calibrate


@pytest.fixture
def cells():
    random = np.random.default_rng(0)
    probability = random.beta(0.3, 2, (400, 3))
    targets = (random.random((400, 3)) < probability**0.7).astype(np.int8)
    return probability, np.where(random.random((400, 3)) < 0.2, -1, targets)


def test_the_curve_equals_scikit_learns_on_the_known_cells(cells):
    probability, targets = cells
    probability[0], targets[0] = [0, 0.2, 1], 1
    known = targets >= 0
    frequency, mean = calibration_curve(targets[known], probability[known], n_bins=15)
    curve = reliability_curve(probability, targets)
    assert curve.frequency == pytest.approx(frequency)
    assert curve.probability == pytest.approx(mean)
    assert curve.count.sum() == known.sum()


def test_the_error_equals_torchmetrics(cells):
    expected = binary_calibration_error(*map(torch.from_numpy, cells), ignore_index=-1)
    assert expected_calibration_error(*cells) == pytest.approx(expected.item())


def test_no_known_cell_gives_no_figure():
    probability, targets = np.full((4, 2), 0.5), np.full((4, 2), -1)
    assert math.isnan(expected_calibration_error(probability, targets))
    assert np.isnan(noise_bound(probability, targets)).all()


def test_the_noise_bound_is_tight_for_a_model_that_knows_all_and_loose_for_one_that_does_not():
    torch.manual_seed(0)
    true_logits = 2 * torch.randn(20_000, 1).expand(-1, 2)
    truth = true_logits.sigmoid()
    targets = torch.bernoulli(truth).to(torch.int8)
    logits = 3 * true_logits + 1 + torch.randn(20_000, 2) * torch.tensor([0.0, 6.0])
    tight, loose = noise_bound(
        cross_calibrate(logits, targets, torch.arange(len(logits)))[0].numpy(), targets.numpy()
    )
    noise = (truth * (1 - truth)).mean().item()
    assert tight == pytest.approx(noise, abs=0.004)
    assert loose > noise + 0.03
