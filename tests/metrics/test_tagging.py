import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import precision_score, recall_score

from labelwise.evaluation.tagging import Tagging, share_of_cells, share_of_images


@given(hits=st.integers(0, 60), misses=st.integers(0, 60))
def test_one_labels_interval_is_scipys(hits, misses):
    found = share_of_images(hits, hits + misses)
    if not hits + misses:
        assert np.isnan(found).all()
        return
    expected = binomtest(hits, hits + misses)
    assert found == pytest.approx((expected.statistic, *expected.proportion_ci()), abs=1e-8)


def test_precision_and_recall_are_scikit_learns_over_the_known_cells():
    random = np.random.default_rng(0)
    targets, predicted = random.integers(-1, 2, (80, 5)), random.random((80, 5)) < 0.4
    masks, known = Tagging.of(predicted, targets, np.arange(80)), targets >= 0
    for estimate, score in ((masks.precision, precision_score), (masks.recall, recall_score)):
        assert estimate[0] == pytest.approx(score(targets[known], predicted[known]))


def test_chance_is_what_shuffled_tags_get_right():
    random = np.random.default_rng(0)
    targets = (random.random((200, 3)) < [0.05, 0.3, 0.8]).astype(np.int8)
    shuffled = [(random.permuted(targets, axis=0) & targets).sum() for _ in range(500)]
    by_chance = Tagging.of(targets == 1, targets, np.arange(200)).right_by_chance.sum()
    assert by_chance == pytest.approx(np.mean(shuffled), rel=0.01)


@pytest.mark.parametrize("right", [0, 70, 100])
@pytest.mark.parametrize(("images", "labels"), [(1, 1), (1, 20), (5, 4)])
def test_mistakes_that_gather_in_a_group_count_once(right, images, labels):
    units = np.arange(100).repeat(images)
    hits = np.repeat(units[:, None] < right, labels, axis=1)
    expected = binomtest(right, 100)
    found = share_of_cells(hits, np.ones_like(hits), units)
    assert found == pytest.approx((expected.statistic, *expected.proportion_ci()), abs=1e-6)
