import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from labelwise.metrics.intervals import paired_intervals
from labelwise.metrics.precision_recall import precision_recall
from labelwise.metrics.probability import negative_log_likelihood
from labelwise.metrics.ranking import average_precisions, row_average_precision
from labelwise.metrics.resampled import NAMES, figures_of


@pytest.mark.parametrize("seed", range(4))
def test_weights_give_the_figures_of_repeated_images(seed):
    random = np.random.default_rng(seed)
    targets = (random.random((40, 6)) < [0.5, 0, 0.3, 0.03, 0.3, 0]).astype(np.int8)
    logits = np.round(random.normal(targets), 1)  # Rounded, for ties
    targets[random.random(targets.shape) < 0.2] = -1
    rows = random.integers(40, size=40)
    found = figures_of(logits, targets)(np.bincount(rows, minlength=40))

    z, y = logits[rows], targets[rows]
    expected = average_precisions(z, y) | precision_recall(z, y) | {"nll": negative_log_likelihood(z, y)}
    np.testing.assert_allclose(found, [*map(expected.get, NAMES), *row_average_precision(z.T, y.T)])


def test_the_interval_of_a_gain_in_map_is_that_of_scipys_paired_bootstrap():
    random = np.random.default_rng(0)
    targets = (random.random((300, 2)) < 0.3).astype(np.int8)
    a = random.normal(targets)
    b = a + 0.3 * random.normal(targets)

    def gain(rows):
        return average_precision_score(targets[rows], b[rows]) - average_precision_score(
            targets[rows], a[rows]
        )

    of_a, of_b = figures_of(a, targets), figures_of(b, targets)
    found = paired_intervals(lambda weights: of_b(weights) - of_a(weights), np.arange(300), 500)[0]
    error = stats.bootstrap(
        [np.arange(300)], gain, n_resamples=150, method="basic", random_state=1
    ).standard_error
    assert found.value == pytest.approx(gain(np.arange(300)))
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.15)
