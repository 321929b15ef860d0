from collections import Counter

import numpy as np
import pytest
from scipy import stats

from labelwise.inference.batch_check import drifts, most_by_chance


@pytest.mark.parametrize(("images", "rate", "held_out"), [(1, 0.05, 99), (500, 0.05, 60), (9000, 0.2, 4000)])
def test_what_chance_allows_is_a_beta_binomial_quantile(images, rate, held_out):
    count = stats.betabinom(images, rate * (held_out + 1), (1 - rate) * (held_out + 1))
    assert most_by_chance(images, rate, held_out) == count.ppf(0.999)


def test_a_batch_is_taken_to_come_in_groups_as_the_held_out_images_did():
    assert most_by_chance(1000, 0.05, 500, group_size=10) == 10 * stats.betabinom(100, 2.55, 48.45).ppf(0.999)


def drifted(rates, usual_rates, images, random, group_size=1):
    """The labels and answers that are found to drift. Rates are of yes, no and ask, a row a label."""
    batch, usual = (
        random.multinomial(count // group_size, each).T * group_size
        for count, each in ((images, rates), (1000, usual_rates))
    )
    answers = ("yes", "no", "ask")
    counts = Counter({f"{answers[row]} {k}": count for (row, k), count in np.ndenumerate(batch)})
    found = drifts(counts, dict(zip(answers, usual, strict=True)), group_size)
    return [(drift.column, drift.answer) for drift in found]


@pytest.mark.parametrize(("images", "group_size"), [(1, 1), (200, 1), (200, 20), (1_000_000, 1)])
def test_an_ordinary_batch_seldom_drifts(images, group_size):
    random = np.random.default_rng(0)
    rates = random.dirichlet([1, 20, 1], 30)
    assert sum(bool(drifted(rates, rates, images, random, group_size)) for _ in range(100)) <= 2


def test_a_drift_is_found_in_either_direction_and_in_its_label_alone():
    usual = np.array([[0.4, 0.55, 0.05]] * 4)
    rates = np.array([[0.2, 0.75, 0.05], [0.6, 0.35, 0.05], [0.4, 0.4, 0.2], usual[0]])
    assert drifted(rates, usual, 400, np.random.default_rng(0)) == [(0, "yes"), (1, "yes"), (2, "ask")]
