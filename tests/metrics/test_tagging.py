import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import precision_score, recall_score

from labelwise.metrics.tagging import Tagging, share_of_cells, share_of_images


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
    masks, known = Tagging.of(predicted, targets), targets >= 0
    for cells, score in ((masks.tagged, precision_score), (masks.present, recall_score)):
        assert share_of_cells(masks.right, cells)[0] == pytest.approx(score(targets[known], predicted[known]))


def test_chance_is_what_shuffled_tags_get_right():
    random = np.random.default_rng(0)
    targets = (random.random((200, 3)) < [0.05, 0.3, 0.8]).astype(np.int8)
    shuffled = [(random.permuted(targets, axis=0) & targets).sum() for _ in range(500)]
    by_chance = Tagging.of(targets == 1, targets).right_by_chance.sum()
    assert by_chance == pytest.approx(np.mean(shuffled), rel=0.01)


def test_mistakes_that_gather_in_images_count_once_an_image():
    hits = np.repeat(np.arange(100)[:, None] < 70, 20, axis=1)
    _, *interval = share_of_cells(hits, np.ones_like(hits))
    assert interval == pytest.approx(binomtest(70, 100).proportion_ci(), abs=0.02)


def test_no_mistakes_still_leave_a_doubt():
    cells = np.ones((10, 2), bool)
    assert share_of_cells(cells, cells) == pytest.approx((1, binomtest(20, 20).proportion_ci().low, 1))
