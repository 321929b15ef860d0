import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve

from labelwise.metrics.intervals import auroc_of, fpr95_of, mean_of, paired_interval


def test_with_equal_images_it_is_the_paired_t_interval():
    by_seed = np.array([0.3, 0.5, 1.0])
    interval = paired_interval(mean_of(np.repeat(by_seed[:, None], 40, 1)), [np.arange(40)])
    expected = stats.ttest_1samp(by_seed, 0).confidence_interval()
    assert (interval.low, interval.high) == pytest.approx(expected)


def test_with_one_seed_it_is_the_bootstrap_interval():
    values = np.random.default_rng(0).normal(1, 2, 500)
    interval = paired_interval(mean_of(values[None]), [np.arange(500)])
    expected = stats.bootstrap([values], np.mean, n_resamples=3000, random_state=1).confidence_interval
    assert interval.seeds == 1
    assert (interval.low, interval.high) == pytest.approx(expected, abs=0.02)


def test_no_difference_gives_an_empty_interval():
    interval = paired_interval(mean_of(np.zeros((3, 1))), [np.arange(1)])
    assert (interval.low, interval.value, interval.high) == (0, 0, 0)


@pytest.mark.parametrize(("over_seeds", "over_images"), [(1, 1), (0.1, 1), (0, 1)])
def test_it_covers_the_true_difference_with_three_seeds(over_seeds, over_images):
    random = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        values = over_seeds * random.normal(size=(3, 1)) + over_images * random.normal(size=100)
        interval = paired_interval(
            mean_of(values + 0.5 * random.normal(size=(3, 100))), [np.arange(100)], resamples=60
        )
        covered.append(interval.low < 0 < interval.high)
    assert 0.91 <= np.mean(covered) <= 0.98


scores = st.lists(st.integers(0, 12), min_size=1, max_size=60).map(lambda x: np.array(x, float))


@given(scores, scores)
def test_ood_statistics_match_scikit_learn(inside, outside):
    rows = np.arange(len(inside)), np.arange(len(outside))
    truth, pooled = np.repeat([1, 0], [len(inside), len(outside)]), np.concatenate([inside, outside])
    false, true, _ = roc_curve(truth, pooled, drop_intermediate=False)
    assert auroc_of(inside[None], outside[None])(*rows)[0] == pytest.approx(roc_auc_score(truth, pooled))
    assert fpr95_of(inside[None], outside[None])(*rows)[0] == pytest.approx(false[true >= 0.95 - 1e-12][0])


def test_resampled_auroc_follows_the_exact_one():
    random = np.random.default_rng(0)
    inside, outside = random.normal(1, size=300), random.normal(size=200)
    statistic, truth = auroc_of(inside[None], outside[None]), np.repeat([1, 0], [300, 200])
    draws = [(random.integers(300, size=300), random.integers(200, size=200)) for _ in range(50)]
    exact = np.array([roc_auc_score(truth, np.concatenate([inside[i], outside[j]])) for i, j in draws])
    assert np.std([statistic(*rows)[0] for rows in draws] - exact) < 0.1 * exact.std()
