import math

import numpy as np
import pytest

from labelwise.metrics.epistemic import (
    interval_coverage,
    median_ratio,
    rank_correlation_at_equal_probability,
    selective_risk,
    size_ratio,
)


def test_a_copy_of_the_total_uncertainty_earns_little_at_equal_probability():
    random = np.random.default_rng(0)
    p, share = random.uniform(size=20_000), random.uniform(size=20_000)
    total = p * (1 - p)
    assert rank_correlation_at_equal_probability(p, total, total * share) < 0.12
    assert rank_correlation_at_equal_probability(p, share, total * share) > 0.97
    assert rank_correlation_at_equal_probability(p, -share, share) == pytest.approx(-1)


def test_the_tails_do_not_count_and_too_few_cells_are_undefined():
    p = np.r_[np.full(500, 0.05), np.full(500, 0.95), 0.4, 0.5]
    assert math.isnan(rank_correlation_at_equal_probability(p, np.arange(1002), np.arange(1002)))


def test_sizes_and_coverage():
    estimate, reference = np.array([1.0, 2.0, 9.0, 0.0]), np.array([1.0, 1.0, 1.0, 0.0])
    assert (size_ratio(estimate, reference), median_ratio(estimate, reference)) == (4, 2)
    assert math.isnan(size_ratio(estimate, 0 * reference))
    assert interval_coverage(np.zeros(4), estimate, np.array([0.5, 3, -1, 0])) == 0.5


def test_selective_risk_keeps_the_certain_first_and_shares_ties():
    uncertainty, errors = np.array([0.9, 0.1, 0.5, 0.5]), np.array([1, 0, 1, 0])
    expected = [0, 0.5 / 2, 1 / 3, 2 / 4]
    np.testing.assert_allclose(selective_risk(uncertainty, errors), expected)
    np.testing.assert_allclose(selective_risk(uncertainty[::-1], errors[::-1]), expected)
