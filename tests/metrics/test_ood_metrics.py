import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from labelwise.metrics.ood import ood_metrics

scores = st.lists(st.integers(-15, 15), min_size=1, max_size=70).map(lambda values: np.array(values, float))


@given(scores, scores)
def test_metrics_equal_scikit_learn_with_in_distribution_as_positive(inside, outside):
    truth, both = np.repeat([1, 0], [len(inside), len(outside)]), np.concatenate([inside, outside])
    false_rate, true_rate, _ = roc_curve(truth, both, drop_intermediate=False)
    expected = {
        "fpr95": false_rate[np.argmax(true_rate >= 0.95)],
        "auroc": roc_auc_score(truth, both),
        "aupr": average_precision_score(truth, both),
    }
    assert ood_metrics(inside, outside) == pytest.approx(expected, abs=1e-6)


@given(scores, scores)
def test_metrics_are_unchanged_by_an_increasing_map(inside, outside):
    assert ood_metrics(1e3 + np.exp(inside), 1e3 + np.exp(outside)) == ood_metrics(inside, outside)


@pytest.mark.parametrize("outside", [[], [1.0, math.nan]])
def test_an_empty_set_or_a_missing_score_gives_no_figure(outside):
    names = ood_metrics(np.arange(5.0), np.arange(5.0))
    assert ood_metrics(np.arange(5.0), np.array(outside)) == pytest.approx(
        dict.fromkeys(names, math.nan), nan_ok=True
    )
