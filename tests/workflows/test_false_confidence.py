"""Promises and tags that would flatter: on rows that a model has seen, in groups, or of untaught labels."""

import shutil

import numpy as np
import pandas as pd
import pytest
from commands import TINY
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import labelwise
from labelwise import LabelwiseError
from labelwise.cli.main import main
from labelwise.data.digits import read_digits
from labelwise.runs.folder import RunFolder

PROMISE = {"precision": 0.9, "recall": 0.9}


def noisy(images, seed, width=300):
    random = np.random.default_rng(seed)
    features = random.normal(size=(images, width))
    return features, (random.random((images, 4)) < expit(3 * features[:, :4])).astype(int)


@pytest.fixture(scope="module")
def overfitted():
    """The logits of heads that know their 800 training rows by heart."""
    features, targets = noisy(800, seed=0)
    heads = [LogisticRegression(C=100).fit(features, column) for column in targets.T]
    return lambda rows: np.column_stack([head.decision_function(rows) for head in heads])


@pytest.mark.parametrize("share", [{}, {"held_out": 0.5}])
def test_rows_that_the_model_may_have_seen_calibrate_and_promise_nothing(overfitted, share, tmp_path, capsys):
    (features, targets), (fresh, _) = noisy(800, seed=0), noisy(2000, seed=1)
    labelwise.fit(features, targets, overfitted(features), **share).save(tmp_path)
    model = labelwise.load(tmp_path)
    with pytest.raises(LabelwiseError, match="held_out=MASK"):
        model.predict(fresh, overfitted(fresh), **PROMISE)
    assert "not calibrated" in capsys.readouterr().err
    result = model.predict(fresh, overfitted(fresh), false_alarm_rate=0.05)
    np.testing.assert_allclose(result.calibrated, result.probability, atol=1e-6)
    np.testing.assert_array_equal(model.predict(fresh, overfitted(fresh) / 9).familiarity, result.familiarity)
    assert 0.01 < result.is_ood.mean() < 0.1


def test_rows_that_are_named_as_unseen_keep_their_promise(overfitted):
    features, targets = map(np.concatenate, zip(noisy(800, seed=0), noisy(800, seed=2), strict=True))
    model = labelwise.fit(features, targets, overfitted(features), held_out=np.arange(1600) >= 800)
    fresh, truth = noisy(4000, seed=1)
    decision = model.predict(fresh, overfitted(fresh), precision=0.8, recall=0.9).decision
    assert truth[decision == "yes"].mean() >= 0.8
    assert (decision[truth == 1] != "no").mean() >= 0.9


def flawless(groups, size, jitter):
    """Groups of like rows whose labels are plain to see."""
    random = np.random.default_rng(0)
    signs = random.choice([-1.0, 1.0], (groups, 3))
    features = np.column_stack([3 * signs, random.normal(size=(groups, 5))]).repeat(size, 0)
    return features + jitter * random.normal(size=features.shape), features[:, :3] > 0


@pytest.mark.parametrize(("held_out", "is_promised"), [(16, False), (100, True)])
@pytest.mark.parametrize("named", [False, True])
def test_a_promise_counts_groups_and_copies_and_not_rows(held_out, is_promised, named, capsys):
    groups = np.arange(200).repeat(20)
    features, targets = flawless(200, 20, jitter=0.01 * named)
    model = labelwise.fit(
        features, targets, held_out=groups < held_out, **{"groups": groups} if named else {}
    )
    promised = model.predict(features, **PROMISE).promised
    assert [promised[name] is not None for name in PROMISE] == [is_promised] * 2
    assert ("320 labelled held-out images in 16 groups" in capsys.readouterr().err) != is_promised


def test_a_held_out_row_whose_group_was_fitted_on_is_not_used(capsys):
    (features, targets), groups = flawless(100, 4, jitter=0.01), [f"p{row // 4}" for row in range(400)]
    with pytest.raises(LabelwiseError, match="Mark whole groups"):
        labelwise.fit(features, targets, groups=groups, held_out=np.arange(400) % 4 == 0)
    labelwise.fit(features, targets, groups=groups, held_out=np.arange(400) < 202)
    assert "2 of the 202 held-out rows" in capsys.readouterr().err
    with pytest.raises(LabelwiseError, match="each of the 400 images"):
        labelwise.fit(features, targets, groups=groups[1:])


@pytest.mark.parametrize("estimator", ["blend", "delta", "sandwich", "ensemble"])
def test_copies_of_the_training_rows_do_not_narrow_the_beta(estimator):
    features, targets = noisy(500, seed=0, width=6)

    def epistemic(copies):
        rows = np.arange(500).repeat(copies)
        model = labelwise.fit(features[rows], targets[rows], held_out=rows < 100, estimator=estimator)
        return model.predict(features).epistemic.mean()

    assert 0.7 < epistemic(10) / epistemic(1) < 1.5


def assert_is_never_believed(result, columns):
    assert set(result.decision[:, columns].flat) == {"ask"}
    assert not result.predicted[:, columns].any()
    assert max(result.probability[:, columns].max(), result.calibrated[:, columns].max()) < 0.5
    low, high = result.beta[:, columns].interval(0.9)
    assert (high - low).min() > 0.7


@pytest.mark.parametrize("with_logits", [False, True])
def test_a_label_that_training_could_not_teach_is_never_believed(with_logits, tmp_path, capsys):
    (features, targets), held_out = noisy(1000, seed=0, width=6), np.arange(1000) >= 500
    never, unanswered, only_present = (
        np.where(held_out, targets[:, 0], 0),
        -np.ones(1000),
        2 * targets[:, 0] - 1,
    )
    cells = np.column_stack([targets, never, unanswered, only_present])
    logits = [3 * features[:, [0, 1, 2, 3, 4, 5, 5]]] * with_logits
    labelwise.fit(features, cells, *logits, held_out=held_out, labels=list("abcdxyz")).save(tmp_path)
    assert "cannot teach x, y, z:" in capsys.readouterr().err
    result = labelwise.load(tmp_path).predict(features, *logits, **PROMISE)
    assert_is_never_believed(result, [4, 5, 6])
    assert result.promised["recall"]["each"] == list("abcd")
    assert set(result.decision[:, :4].flat) == {"yes", "no", "ask"}


def test_a_class_with_no_training_image_loses_to_every_other():
    features, _ = noisy(300, seed=0, width=6)
    targets, logits = np.eye(3)[(features[:, 0] > 0).astype(int)], features[:, :3] + [0, 0, 9]
    result = labelwise.fit(features, targets, logits, exclusive=True).predict(features, logits)
    assert result.predicted.sum(0).tolist()[2] == 0
    assert result.predicted.sum(1).tolist() == [1] * 300
    assert result.calibrated.sum(1) == pytest.approx(1, abs=1e-5)


def test_a_run_names_its_untaught_labels_and_counts_its_patients(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    read_digits(root="digits", train_images=60, val_images=96)
    for split, first in (("train", 100), ("val", 0)):
        table = pd.read_csv(f"digits/{split}.csv")
        table = table[["image"]].join(table.labels.str.get_dummies())
        table = table.assign(ward=first + table.index // 6, never=int(split == "val"), unanswered="?")
        table.to_csv(f"digits/{split}.csv", index=False)
    tables = ["data=table", "data.train=digits/train.csv", "data.val=digits/val.csv", "data.group=ward"]
    assert main(["train", *tables, *TINY[3:], "hydra.run.dir=run"]) == 0
    assert "cannot teach never, unanswered:" in capsys.readouterr().err
    assert np.bincount(RunFolder(tmp_path / "run").predictions("val").units).min() >= 6

    images = shutil.move("digits/val", "new")
    shutil.rmtree("digits")
    model = labelwise.load("run")
    assert model.predict(images, recall=0.9).promised["recall"] is None
    result = model.predict(images, recall=0.5, per_label=False)
    assert "no" in result.decision
    assert_is_never_believed(result, [-2, -1])
