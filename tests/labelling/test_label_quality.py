"""What the app says of its model."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

from labelwise.labelling.quality import label_quality, mean_quality


def drawn(images, labels, seed=0):
    random = np.random.default_rng(seed)
    logits = random.normal(-2, 3, (images, labels))
    return logits, (random.random(logits.shape) < expit(logits)).astype(np.int8), random


def test_each_labels_interval_covers_its_true_average_precision():
    logits, targets, _ = drawn(60, 500)
    true = average_precision_score(targets.ravel(), logits.ravel())
    values, low, high = np.array(label_quality(logits, targets, np.arange(60))).T
    assert values == pytest.approx(average_precision_score(targets, logits, average=None))
    assert ((low <= true) & (true <= high)).mean() >= 0.95


def test_the_images_of_a_group_narrow_no_interval():
    logits, targets, _ = drawn(40, 4)
    units = np.arange(40).repeat(10)
    for quality in (label_quality, mean_quality):
        alone, repeated = (
            quality(logits, targets, np.arange(40)),
            quality(logits[units], targets[units], units),
        )
        assert np.array(repeated) == pytest.approx(np.array(alone), abs=1e-4)


def test_a_few_images_without_a_mistake_do_not_prove_a_perfect_model():
    targets = np.eye(40, 10, dtype=np.int8)
    value, low, high = mean_quality(targets * 1.0, targets, np.arange(40))
    assert (value, low, high) == pytest.approx((1, 0.025 ** (1 / 10), 1))
