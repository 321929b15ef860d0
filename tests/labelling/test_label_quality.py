"""What the app says of its model."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

from labelwise.labelling.quality import label_quality, progress


def drawn(images, labels, seed=0):
    random = np.random.default_rng(seed)
    logits = random.normal(-2, 3, (images, labels))
    return logits, (random.random(logits.shape) < expit(logits)).astype(np.int8), random


def test_each_labels_interval_covers_its_true_average_precision():
    logits, targets, _ = drawn(60, 500)
    true = average_precision_score(targets.ravel(), logits.ravel())
    values, low, high = np.array(label_quality(logits, targets)).T
    assert values == pytest.approx(average_precision_score(targets, logits, average=None))
    assert ((low <= true) & (true <= high)).mean() >= 0.95


@pytest.mark.parametrize(
    ("noise_now", "noise_before", "trend"), [(0, 3, "rising"), (0.1, 0.1, "flat"), (1e3, 1e3, "unclear")]
)
def test_only_a_model_that_has_learnt_something_has_stopped_improving(noise_now, noise_before, trend):
    logits, targets, random = drawn(300, 6)
    noise = random.normal(size=logits.shape)
    assert progress(logits + noise_now * noise, logits + noise_before * noise, targets)[2] == trend


def test_the_images_of_a_group_narrow_no_interval():
    logits, targets, random = drawn(40, 4)
    before = logits + random.normal(size=logits.shape)
    units = np.arange(40).repeat(10)
    alone, repeated = label_quality(logits, targets), label_quality(logits[units], targets[units], units)
    assert np.array(repeated) == pytest.approx(np.array(alone))
    gain = progress(logits[units], before[units], targets[units], units)[1]
    assert gain == pytest.approx(progress(logits, before, targets)[1], abs=1e-4)


def test_a_few_images_without_a_mistake_do_not_prove_a_perfect_model():
    targets = np.eye(40, 10, dtype=np.int8)
    value, low, high = progress(targets * 1.0, targets * 1.0, targets)[0]
    assert (value, low, high) == pytest.approx((1, 0.025 ** (1 / 10), 1))
