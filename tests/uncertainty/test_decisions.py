import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from labelwise.uncertainty.decisions import (
    ASK,
    NO,
    YES,
    Cells,
    decide,
    precision_walk,
    recall_walk,
    thresholds,
)
from labelwise.uncertainty.label_walks import LabelWalks


def uniform(images, labels=1, seed=0):
    """Above a threshold t, precision is (1 + t) / 2 and recall is 1 − t²."""
    draw = torch.Generator().manual_seed(seed)
    calibrated = torch.rand(images, labels, generator=draw)
    return apart(calibrated, torch.bernoulli(calibrated, generator=draw))


def apart(calibrated, targets):
    return Cells(calibrated, targets, torch.arange(len(targets)))


def copied(cells, times):
    return apart(cells.calibrated.repeat(1, times), cells.targets.repeat(1, times))


def walks(cells):
    return precision_walk(cells), recall_walk(cells)


def cuts(cells, precision, recall):
    return thresholds(precision_walk(cells), precision, recall_walk(cells), recall)


def exact_bound(hits, trials):
    return stats.binomtest(int(hits), int(trials), alternative="greater").proportion_ci(0.9).low


@pytest.mark.parametrize("digits", [7, 1])  # With one digit, nearly every cell ties.
def test_with_one_cell_an_image_the_bounds_are_clopper_and_pearsons(digits):
    calibrated, targets, _ = uniform(120)
    calibrated = calibrated.round(decimals=digits)
    of_yes, of_no = (walk(apart(calibrated, targets)) for walk in (precision_walk, recall_walk))
    accepted = [targets[calibrated >= threshold] for threshold in of_yes.thresholds]
    caught = [calibrated[targets == 1] >= threshold for threshold in of_no.thresholds]
    for walk, trials in ((of_yes, accepted), (of_no, caught)):
        expected = [exact_bound(each.sum(), len(each)) for each in trials]
        assert len(expected) > 5
        np.testing.assert_allclose(walk.promises(), np.minimum.accumulate(expected), atol=1e-6)


def test_the_promises_are_true_nine_times_in_ten_though_an_images_cells_are_copies():
    def true_shares(shape):
        kept = []
        for seed in range(200):
            cells = (each.reshape(shape) for each in copied(uniform(300, seed=seed), 6)[:2])
            yes, no = cuts(apart(*cells), 0.8, 0.9)
            kept.append([(1 + yes) / 2 >= 0.8, 1 - no**2 >= 0.9])
        return np.mean(kept, 0)

    assert true_shares((300, 6)).min() >= 0.88  # One standard error of 200 trials is 0.02.
    assert true_shares((1800, 1)).max() < 0.8


@pytest.mark.parametrize("walk", [precision_walk, recall_walk])
def test_copies_of_a_cell_in_one_image_or_group_are_worth_that_one_cell(walk):
    once = walk(uniform(600))
    assert once.best > 0.8
    in_one_group = Cells(*(each.repeat_interleave(6, 0) for each in uniform(600)))
    for copies in (walk(copied(uniform(600), 6)), walk(in_one_group)):
        np.testing.assert_array_equal(copies.thresholds, once.thresholds)
        np.testing.assert_allclose(copies.promises(), once.promises(), atol=1e-9)


def test_the_bound_is_a_quantile_of_reweighted_groups_with_one_more_that_is_all_wrong():
    calibrated, targets, _ = uniform(400, 5)
    random = np.random.default_rng(0)
    units = torch.from_numpy(random.integers(60, size=400))
    calibrated[units % 2 == 0] **= 4  # Every second group is hard throughout.
    walk = recall_walk(Cells(calibrated, targets, units))
    for step in (0, 30, 300):
        found = targets * (calibrated >= walk.thresholds[step])
        present, caught = (np.bincount(units, each.sum(1)) for each in (targets, found))
        weights, usual = random.dirichlet(np.ones(61), 20_000), present @ present / present.sum()
        shares = weights @ [*caught, 0] / (weights @ [*present, usual])
        assert walk.promises()[step] == pytest.approx(np.quantile(shares, 0.1), abs=2e-3)


def patients(kind, groups, size, draw):
    """Images in groups that are near copies, share a bias, or are now and then wrong throughout."""
    units = torch.arange(groups).repeat_interleave(size)
    shared, own = torch.randn(groups, 4, generator=draw)[units], torch.randn(len(units), 4, generator=draw)
    if kind == "copies":
        chance = torch.rand(groups, 4, generator=draw)[units]
        return Cells((6 * shared + own / 3).sigmoid(), (chance < (6 * shared).sigmoid()).float(), units)
    targets = torch.bernoulli((8 * own).sigmoid(), generator=draw)
    if kind == "biased":
        return Cells((8 * own + 2 * shared).sigmoid(), targets, units)
    return Cells((8 * own).sigmoid(), torch.where(shared[:, :1] > 1.6, 1 - targets, targets), units)


@pytest.mark.parametrize("kind", ["copies", "biased", "wrong throughout"])
@pytest.mark.parametrize(("groups", "size"), [(25, 20), (100, 5)])
def test_the_promises_are_true_nine_times_in_ten_for_images_in_groups(kind, groups, size):
    draw, level = torch.Generator().manual_seed(0), 0.85
    calibrated, targets, _ = patients(kind, 10_000, 1, draw)

    def trial(cells):
        yes, no = (walk.threshold(level) for walk in walks(cells))
        precision = yes and targets[calibrated >= yes].mean()
        recall = no and (calibrated[targets == 1] >= no).float().mean()
        return [np.nan if share is None else bool(share < level) for share in (precision, recall)]

    broken = np.array([trial(patients(kind, groups, size, draw)) for _ in range(100)])
    assert (~np.isnan(broken)).mean() > 0.6  # They are not kept by never being made.
    assert np.nansum(broken, 0).max() <= 10


@given(seed=st.integers(0, 10**6), errors=st.sampled_from([0, 0.002, 0.02, 0.05]), groups=st.integers(1, 21))
def test_under_22_groups_never_promise_nine_in_ten(seed, errors, groups):
    draw = torch.Generator().manual_seed(seed)
    units = torch.arange(groups).repeat_interleave(torch.randint(90, 100, (groups,), generator=draw))
    targets = (torch.rand(len(units), 3, generator=draw) >= errors).float()
    cells = Cells(1 - torch.rand(targets.shape, generator=draw) / 100, targets, units)
    for walk in (precision_walk, recall_walk):
        assert walk(cells).best < 0.9
    for of_labels in (LabelWalks.of_precision, LabelWalks.of_recall):
        assert not of_labels(cells, 0.9).own


def test_one_error_at_the_very_top_does_not_end_the_walk():
    calibrated, targets, _ = uniform(5000)
    targets[calibrated.argmax()] = 0
    assert 0.8 < cuts(apart(calibrated, targets), 0.9, None)[0] < 0.85


def test_unknown_cells_count_for_nothing():
    calibrated, targets, _ = cells = uniform(500, 3)
    wider = torch.cat([calibrated, torch.rand(500, 2)], 1), torch.cat([targets, -torch.ones(500, 2)], 1)
    assert cuts(apart(*wider), 0.8, 0.8) == cuts(cells, 0.8, 0.8)


def test_thresholds_that_would_cross_meet_at_the_likelier_answer():
    for precision, recall, cut in [(0.6, 0.5, 0.5), (0.8, 0.3, 0.62), (0.52, 0.9, 0.3)]:
        yes, no = cuts(uniform(3000), precision, recall)
        assert yes == no == pytest.approx(cut, abs=0.04)
        assert (1 + yes) / 2 >= precision - 0.01
        assert 1 - no**2 >= recall - 0.01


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
    found = cuts(uniform(1000), precision, recall)
    cells = torch.tensor([[0.0, 0.5, 1.0]] * 2)
    assert decide(cells, torch.tensor([False, True]), *found).tolist() == [answers, [ASK] * 3]


@pytest.mark.parametrize("images", [0, 1, 21, 22])
def test_a_promise_of_nine_in_ten_takes_22_cells_with_no_error(images):
    for walk in walks(apart(torch.ones(images, 1), torch.ones(images, 1))):
        assert (walk.threshold(0.9) is not None) == (images == 22)
        if 0 < images < 22:
            assert images * walk.growth(0.9) == pytest.approx(22, rel=0.06)
