import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as sk

from labelwise.metrics.probability import brier_score, f1_scores, negative_log_likelihood
from labelwise.metrics.ranking import average_precisions, ranking_metrics

LABELS = tuple("abcde")


def example(seed, unknown=0.0):
    random = np.random.default_rng(seed)
    targets = (random.random((40, 5)) < 0.3).astype(np.int8)
    logits = np.round(random.normal(targets, 1.0), 1)  # Rounded, for ties
    targets[random.random(targets.shape) < unknown] = -1
    return logits, targets


def mean_ap(scores, targets):
    rows = [(s[t >= 0], t[t >= 0]) for s, t in zip(scores, targets, strict=True) if (t == 1).any()]
    return np.mean([sk.average_precision_score(t, s) for s, t in rows])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("unknown", [0, 0.2])
def test_every_metric_matches_scikit_learn(seed, unknown):
    logits, targets = example(seed, unknown)
    known = targets >= 0
    z, y = logits[known], targets[known]
    expected = {
        "image_ap": mean_ap(logits, targets),
        "map": mean_ap(logits.T, targets.T),
        "micro_ap": sk.average_precision_score(y, z),
    }
    metrics = ranking_metrics(logits, targets, LABELS)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert average_precisions(logits, targets) == pytest.approx(expected)
    columns = [(targets[known[:, k], k], logits[known[:, k], k]) for k in range(5)]
    aurocs = [entry["auroc"] for entry in metrics["per_label"].values()]
    assert aurocs == pytest.approx([sk.roc_auc_score(*column) for column in columns], abs=1e-6)
    assert negative_log_likelihood(logits, targets) == pytest.approx(sk.log_loss(y, expit(z)))
    assert brier_score(expit(logits), targets) == pytest.approx(sk.brier_score_loss(y, expit(z)))
    macro = np.mean([sk.f1_score(truth, score > 0) for truth, score in columns])
    assert f1_scores(logits > 0, targets) == pytest.approx({"f1": sk.f1_score(y, z > 0), "macro_f1": macro})


@given(st.integers(0, 1000), st.floats(0.01, 1000), st.floats(-1000, 1000))
def test_an_increasing_map_of_the_scores_changes_nothing(seed, scale, shift):
    logits, targets = example(seed)
    assert ranking_metrics(scale * logits + shift, targets, LABELS) == ranking_metrics(
        logits, targets, LABELS
    )


def test_labels_and_images_with_no_positive_are_left_out_and_counted():
    targets = np.array([[1, 0], [0, 0], [1, 0]], np.int8)
    metrics = ranking_metrics(np.array([[0.9, 0.1], [0.2, 0.5], [0.8, 0.3]]), targets, ("seen", "never"))
    assert (metrics["map"], metrics["image_ap"]) == (1, 1)
    assert (metrics["labels_without_positive"], metrics["images_without_positive"]) == (["never"], 1)
