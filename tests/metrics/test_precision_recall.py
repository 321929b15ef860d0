import itertools

import numpy as np
import pytest
from scipy.stats import hmean
from sklearn.metrics import precision_recall_fscore_support

from labelwise.metrics.precision_recall import FIGURES, precision_recall
from labelwise.runs.folder import RunFolder


def scikit_learns(predicted, targets):
    def scored(predicted, truth):
        known = truth >= 0
        return precision_recall_fscore_support(
            truth[known], predicted[known], average="binary", zero_division=0
        )[:3]

    each = [scored(*column) for column in zip(predicted.T, targets.T, strict=True) if 1 in column[1]]
    cp, cr, _ = np.mean(each, axis=0)
    return dict(zip(FIGURES, [cp, cr, hmean([cp, cr]), *scored(predicted, targets)], strict=True))


def expected(logits, targets):
    ranks = np.where(targets >= 0, -logits, np.inf).argsort(1).argsort(1)
    top = scikit_learns((logits >= 0) & (ranks < 3), targets)
    return scikit_learns(logits >= 0, targets) | {f"{name}_top3": value for name, value in top.items()}


@pytest.mark.parametrize("labels", [1, 2, 3, 9])
@pytest.mark.parametrize("unknown", [0, 0.3])
def test_the_figures_match_scikit_learn(labels, unknown):
    random = np.random.default_rng(labels)
    targets = (random.random((60, labels)) < 0.4).astype(np.int8)
    logits = random.normal(targets - 0.3)
    targets[:, 7:8] = 0  # Predicted, and in no image
    logits[:, 8:] -= 20  # In some images, and never predicted
    targets[random.random(targets.shape) < unknown] = -1
    assert precision_recall(logits, targets) == pytest.approx(expected(logits, targets))


def test_a_tie_for_the_third_place_is_shared_whatever_the_order():
    logits, targets = np.array([[np.inf, 2, 0, 0, -1]]), np.array([[1, 0, 1, 0, 1]])
    for order in map(list, itertools.permutations(range(5))):
        found = precision_recall(logits[:, order], targets[:, order])
        assert (found["op"], found["op_top3"], found["or_top3"]) == (2 / 4, 1.5 / 3, 1.5 / 3)


def test_no_prediction_gives_zero_and_no_positive_gives_no_figure():
    assert set(precision_recall(-np.ones((2, 4)), np.eye(2, 4)).values()) == {0}
    assert np.isnan(list(precision_recall(np.ones((2, 4)), np.zeros((2, 4))).values())).all()


def test_a_run_stores_them(digits_run):
    run = RunFolder(digits_run)
    wanted = expected(run.predictions("val").logits, run.predictions("val").targets)
    assert {name: run.metrics()["val"][name] for name in wanted} == pytest.approx(wanted)
