import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve
from torch.nn.functional import cross_entropy, one_hot

from labelwise.uncertainty.calibration import Calibration, cross_calibrate


def drawn(images, means, seed=0):
    """True logits around each label's mean, and targets drawn from them."""
    torch.manual_seed(seed)
    logits = 2 * torch.randn(images, len(means)) + torch.tensor(means)
    return logits, torch.bernoulli(logits.sigmoid()).to(torch.int8)


def test_a_common_label_gets_its_own_platt_scaling():
    truth, targets = drawn(20_000, [0.0, -1.0, 1.0])
    logits = truth * torch.tensor([4.0, 1.0, 0.6]) + torch.tensor([2.0, -3.0, 0.0])
    calibration = Calibration.fit(logits, targets)
    for label in range(3):
        expected = LogisticRegression(C=1e9).fit(logits[:, [label]], targets[:, label])
        assert calibration.slope[label].item() == pytest.approx(expected.coef_.item(), rel=0.03)
        assert calibration.intercept[label].item() == pytest.approx(expected.intercept_.item(), abs=0.05)


def test_labels_with_no_positive_or_no_known_cell_take_the_pooled_fit():
    truth, targets = drawn(2000, [0.0, 0.0, 0.0, -14.0, 0.0])
    targets[:, 4] = -1
    assert not targets[:, 3].any()
    calibration = Calibration.fit(3 * truth, targets)
    assert calibration.slope.tolist() == pytest.approx([1 / 3] * 5, abs=0.04)
    assert calibration.threshold[3] == calibration.threshold[4]
    assert calibration.threshold[3].item() == pytest.approx(calibration.threshold[:3].mean().item(), abs=0.02)


def test_unknown_cells_count_for_nothing():
    logits, targets = drawn(300, [0.0, -2.0])
    padded = Calibration.fit(torch.cat([logits, -logits]), torch.cat([targets, torch.full_like(targets, -1)]))
    torch.testing.assert_close(padded.state_dict(), Calibration.fit(logits, targets).state_dict())


def test_thresholds_come_near_the_best_f1_on_new_images():
    means = [1.0, -3.0, -6.0]
    calibration = Calibration.fit(*drawn(5000, means))
    logits, targets = drawn(50_000, means, seed=1)
    predicted, logits, targets = calibration(logits)[1].numpy(), logits.numpy(), targets.numpy()
    for label in range(3):
        precision, recall, _ = precision_recall_curve(targets[:, label], logits[:, label])
        best = np.max(2 * precision * recall / (precision + recall + 1e-12))
        assert f1_score(targets[:, label], predicted[:, label]) > best - 0.02
    assert f1_score(targets[:, 2], predicted[:, 2]) > f1_score(targets[:, 2], logits[:, 2] > 0) + 0.05


@pytest.mark.parametrize("exclusive", [False, True])
def test_an_image_is_never_calibrated_on_its_own_labels(exclusive):
    logits, _ = drawn(40, [0.0, 0.0])
    targets = one_hot((logits + torch.randn(40, 2)).argmax(1)).to(torch.int8)
    changed = targets.clone()
    changed[7] = 1 - changed[7]
    before, after = (
        cross_calibrate(logits, cells, torch.arange(len(logits)), exclusive)[0]
        for cells in (targets, changed)
    )
    assert torch.equal(before[7], after[7])
    assert not torch.equal(before, after)


def test_one_label_an_image_gets_one_temperature_and_the_top_class():
    torch.manual_seed(0)
    scores = torch.randn(4000, 5)
    classes = torch.multinomial(scores.softmax(1), 1)[:, 0]
    logits = (2 * scores).double().softmax(1).logit().float()
    calibration = Calibration.fit(logits, one_hot(classes), exclusive=True)
    best = minimize_scalar(lambda slope: cross_entropy(slope * 2 * scores, classes).item(), bounds=(0, 2)).x
    calibrated, predicted = calibration(logits)
    torch.testing.assert_close(calibrated, (best * 2 * scores).softmax(1), atol=2e-3, rtol=0)
    assert torch.equal(predicted, one_hot(scores.argmax(1)).bool())


def test_huge_logits_are_calibrated_as_they_were_fitted():
    truth, targets = drawn(4000, [0.0, -1.0])
    calibrated = Calibration.fit(1000 * truth, targets)(1000 * truth)[0]
    assert (calibrated[truth > 0.05] - targets[truth > 0.05]).mean().abs() < 0.02


def test_huge_logits_of_one_label_an_image_are_calibrated_as_they_were_fitted():
    truth, targets = drawn(4000, [0.0])
    logits, targets = 1000 * torch.cat([truth, -truth], 1), torch.cat([targets, 1 - targets], 1)
    calibrated, predicted = Calibration.fit(logits, targets, exclusive=True)(logits)
    assert (calibrated[predicted] - targets[predicted]).mean().abs() < 0.02


def test_a_label_that_the_model_has_backwards_keeps_its_frequency():
    truth, targets = drawn(4000, [-3.0, 0.0])
    logits = truth * torch.tensor([-1, 1])
    calibrated = Calibration.fit(logits, targets)(logits)[0]
    assert (calibrated[:, 0] - targets[:, 0]).mean().abs() < 0.01


@given(st.data(), st.integers(0, 8), st.integers(1, 3), st.booleans())
def test_any_input_gives_probabilities_that_rise_with_the_logit(data, images, labels, exclusive):
    logits = data.draw(arrays(np.float32, (images, labels), elements=st.floats(-1e4, 1e4, width=32)))
    targets = data.draw(arrays(np.int8, (images, labels), elements=st.integers(-1, 1)))
    calibration = Calibration.fit(torch.tensor(logits), torch.tensor(targets), exclusive)
    calibrated = calibration(torch.tensor(logits))[0]
    assert ((calibrated >= 0) & (calibrated <= 1)).all()
    assert (calibration.slope > 0).all()
    assert ((calibration.threshold > 0) & (calibration.threshold <= 0.5)).all()
