import numpy as np
import pytest
import torch
from scipy import stats

from labelwise.uncertainty.bounds import least_cells
from labelwise.uncertainty.decisions import Cells
from labelwise.uncertainty.label_walks import LabelWalks, Lack


def apart(calibrated, targets):
    return Cells(calibrated, targets, torch.arange(len(targets)))


def drawn(chance, seed=0):
    return apart(chance, torch.bernoulli(chance, generator=torch.Generator().manual_seed(seed)))


@pytest.mark.parametrize(("level", "confidence"), [(0.9, 0.9), (0.5, 0.99), (0.999, 0.95)])
def test_the_least_cells_are_where_the_binomial_test_first_passes(level, confidence):
    errors, cells = (each.numpy() for each in least_cells(level, confidence))
    assert (stats.binom.cdf(errors, cells, 1 - level) <= 1 - confidence + 1e-9).all()
    assert (stats.binom.cdf(errors, cells - 1, 1 - level) > 1 - confidence - 1e-9).all()


def test_a_label_that_passes_by_luck_among_many_gets_no_promise():
    def promised(precision, seed):
        return len(LabelWalks.of_precision(drawn(torch.full((100, 40), precision), seed), 0.9).own)

    # Tested one by one, about half of these tables would have a label that passes.
    assert sum(promised(0.88, seed) > 0 for seed in range(20)) <= 2
    assert promised(0.99, seed=0) >= 38


def test_nine_in_ten_of_the_precisions_that_labels_earn_are_true():
    """The model is overconfident, and above a threshold t label k's precision is top[k] (1 + t) / 2."""
    top, kept = torch.linspace(0.85, 1, 30), []
    for seed in range(10):
        calibrated = torch.rand(1500, 30, generator=torch.Generator().manual_seed(100 + seed))
        own = LabelWalks.of_precision(apart(calibrated, drawn(calibrated * top, seed).targets), 0.9).own
        kept += [top[label] * (1 + walk.threshold(0.9)) / 2 >= 0.9 for label, walk in own.items()]
    assert len(kept) > 30
    assert np.mean(kept) >= 0.9


@pytest.mark.parametrize("law", [stats.norm(), stats.uniform(-3, 6), stats.t(3, scale=0.3)])
@pytest.mark.parametrize("examples", [45, 70])
def test_a_labels_own_recall_is_true_nine_times_in_ten_and_no_safer(law, examples):
    logits = torch.from_numpy(law.rvs((examples, 500), random_state=0))
    own = LabelWalks.of_recall(apart(logits.sigmoid(), torch.ones_like(logits)), 0.9).own
    recalls = law.sf(torch.tensor([walk.threshold(0.9) for walk in own.values()]).logit())
    assert len(recalls) == 500
    assert 0.87 <= (recalls >= 0.9).mean() <= 0.935  # Whole steps would give 0.95 and 0.93.


def test_a_recall_never_steps_part_of_the_way_past_a_tie():
    calibrated = torch.tensor([0.2] * 20 + [0.8] * 40)[:, None]
    (walk,) = LabelWalks.of_recall(apart(calibrated, torch.ones(60, 1)), 0.9).own.values()
    assert walk.threshold(0.9) == calibrated.min()


def test_a_label_is_rare_until_its_groups_can_bear_one_miss():
    targets = (torch.arange(3000)[:, None] < torch.tensor([38, 37, 0, 300])).float()
    units = torch.arange(3000)
    units[38:300] = (
        38  # Most of the last label is one group: it has no recall, and must not carry the others.
    )
    walks = LabelWalks.of_recall(Cells(torch.rand(3000, 4), targets, units), 0.9)
    assert (list(walks.own), walks.lacks) == ([0], {1: Lack(1), 2: Lack(38)})


def test_the_examples_that_a_label_is_said_to_lack_are_about_what_it_takes():
    def table(images, seed):
        logits = 5 * torch.randn(images, 30, generator=torch.Generator().manual_seed(seed)) - 6
        return drawn(logits.sigmoid(), seed)

    few = table(120, seed=0)
    walks = LabelWalks.of_precision(few, 0.9)
    assert not walks.own
    growth = np.median([1 + it.examples / few.targets[:, k].sum() for k, it in walks.lacks.items()])
    earned = [len(LabelWalks.of_precision(table(int(120 * growth * it), 1), 0.9).own) for it in (0.4, 1.5)]
    assert earned[0] < 10 < 20 < earned[1]


def test_a_hard_label_lacks_no_examples_and_an_unseen_one_at_least_22():
    walks = LabelWalks.of_precision(drawn(torch.rand(2000, 2) * torch.tensor([0.6, 0])), 0.9)
    assert (walks.own, walks.lacks) == ({}, {1: Lack(22, is_least=True)})
