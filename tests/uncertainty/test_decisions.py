import numpy as np
import pytest
import torch
from scipy import stats

from labelwise.uncertainty.decisions import (
    ASK,
    NO,
    YES,
    Promises,
    label_walks,
    most_by_chance,
    precision_walk,
    recall_walk,
)


def uniform(images, labels=1, seed=0):
    """Above a threshold t, precision is (1 + t) / 2 and recall is 1 − t²."""
    draw = torch.Generator().manual_seed(seed)
    calibrated = torch.rand(images, labels, generator=draw)
    return calibrated, torch.bernoulli(calibrated, generator=draw)


def exact_bound(hits, trials):
    return stats.binomtest(int(hits), int(trials), alternative="greater").proportion_ci(0.9).low


@pytest.mark.parametrize("digits", [7, 1])  # With one digit, nearly every cell ties.
def test_with_one_cell_an_image_the_bounds_are_clopper_and_pearsons(digits):
    calibrated, targets = uniform(120)
    calibrated = calibrated.round(decimals=digits)
    of_yes, of_no = precision_walk(calibrated, targets), recall_walk(calibrated, targets)
    accepted = [targets[calibrated >= threshold] for threshold in of_yes.thresholds]
    caught = [calibrated[targets == 1] >= threshold for threshold in of_no.thresholds]
    for walk, trials in ((of_yes, accepted), (of_no, caught)):
        expected = [exact_bound(each.sum(), len(each)) for each in trials]
        assert len(expected) > 5
        np.testing.assert_allclose(walk.promises, np.minimum.accumulate(expected), atol=1e-6)


def test_the_promises_are_true_nine_times_in_ten_though_an_images_cells_are_copies():
    def true_shares(shape):
        kept = []
        for seed in range(200):
            cells = (each.repeat(1, 6).reshape(shape) for each in uniform(300, seed=seed))
            found = Promises.fit(*cells).thresholds(0.8, 0.9)
            kept.append([(1 + found.yes) / 2 >= 0.8, 1 - found.no**2 >= 0.9])
        return np.mean(kept, 0)

    assert true_shares((300, 6)).min() >= 0.88  # One standard error of 200 trials is 0.02.
    assert true_shares((1800, 1)).max() < 0.8


def test_a_label_that_passes_by_luck_among_many_gets_no_promise():
    def promised(precision, seed):
        chance = torch.full((100, 40), precision)
        targets = torch.bernoulli(chance, generator=torch.Generator().manual_seed(seed))
        return len(label_walks(precision_walk, chance, targets, 0.9))

    # Tested one by one, about half of these tables would have a label that passes.
    assert sum(promised(0.88, seed) > 0 for seed in range(20)) <= 2
    assert promised(0.99, seed=0) >= 38


@pytest.mark.parametrize("walk", [precision_walk, recall_walk])
def test_copies_of_a_cell_in_one_image_are_worth_that_one_cell(walk):
    once, copied = walk(*uniform(600)), walk(*(each.repeat(1, 6) for each in uniform(600)))
    assert once.best > 0.8
    np.testing.assert_array_equal(copied.thresholds, once.thresholds)
    np.testing.assert_allclose(copied.promises, once.promises, atol=1e-9)


def test_the_bound_by_image_rests_on_the_variance_between_images():
    calibrated, targets = uniform(400, 5)
    calibrated[::2] = calibrated[::2] ** 4  # Every second image is hard throughout.
    walk = recall_walk(calibrated, targets)
    present, caught = targets.sum(1), (targets * (calibrated >= walk.thresholds[300])).sum(1)
    recall = caught.sum() / present.sum()
    error = (caught - recall * present).square().sum().sqrt() / present.sum()
    assert error > 1.1 * (recall * (1 - recall) / present.sum()).sqrt()
    assert walk.promises[300] == pytest.approx(float(recall - stats.norm.ppf(0.9) * error), abs=1.5e-3)


def test_one_error_at_the_very_top_does_not_end_the_walk():
    calibrated, targets = uniform(5000)
    targets[calibrated.argmax()] = 0
    assert 0.8 < Promises.fit(calibrated, targets).thresholds(0.9, None).yes < 0.85


def test_unknown_cells_count_for_nothing():
    calibrated, targets = uniform(500, 3)
    wider = torch.cat([calibrated, torch.rand(500, 2)], 1), torch.cat([targets, -torch.ones(500, 2)], 1)
    assert Promises.fit(*wider).thresholds(0.8, 0.8) == Promises.fit(calibrated, targets).thresholds(0.8, 0.8)


def test_thresholds_that_would_cross_meet_at_the_likelier_answer():
    promises = Promises.fit(*uniform(3000))
    for precision, recall, cut in [(0.6, 0.5, 0.5), (0.8, 0.3, 0.62), (0.52, 0.9, 0.3)]:
        found = promises.thresholds(precision, recall)
        assert found.yes == found.no == pytest.approx(cut, abs=0.04)
        assert (1 + found.yes) / 2 >= precision - 0.01
        assert 1 - found.no**2 >= recall - 0.01


@pytest.mark.parametrize(
    ("precision", "recall", "answers"),
    [
        (0.9, 0.9, [NO, ASK, YES]),
        (0.9, None, [ASK, ASK, YES]),
        (None, 0.9, [NO, ASK, ASK]),
        (0.9999, 0.9999, [ASK, ASK, ASK]),
    ],
)
def test_an_answer_is_given_only_with_its_promise_and_to_a_familiar_image(precision, recall, answers):
    found = Promises.fit(*uniform(1000)).thresholds(precision, recall)
    cells = torch.tensor([[0.0, 0.5, 1.0]] * 2)
    assert found.decide(cells, torch.tensor([False, True])).tolist() == [answers, [ASK] * 3]


@pytest.mark.parametrize("images", [0, 1, 21, 22])
def test_a_promise_of_nine_in_ten_takes_22_cells_with_no_error(images):
    promises = Promises.fit(torch.ones(images, 1), torch.ones(images, 1))
    for walk in (promises.precision, promises.recall):
        assert (walk.threshold(0.9) is not None) == (images == 22)
        if 0 < images < 22:
            assert images * walk.growth(0.9) == pytest.approx(22, rel=0.06)


@pytest.mark.parametrize(("images", "rate", "held_out"), [(1, 0.05, 99), (500, 0.05, 60), (9000, 0.2, 4000)])
def test_what_chance_allows_is_a_beta_binomial_quantile(images, rate, held_out):
    count = stats.betabinom(images, rate * (held_out + 1), (1 - rate) * (held_out + 1))
    assert most_by_chance(images, rate, held_out) == count.ppf(0.999)
