import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from scipy.special import expit

import labelwise
from labelwise import LabelwiseError
from labelwise.heads.fitting import fit_head
from labelwise.heads.spec import HeadSpec
from labelwise.model.features import FeatureTable
from labelwise.uncertainty.scaler import Scaled

ARRAYS = (
    "probability",
    "calibrated",
    "predicted",
    "a",
    "b",
    "aleatoric",
    "epistemic",
    "familiarity",
    "is_ood",
)


def drawn(images, width=12, labels=3, seed=0):
    """Features, targets, and the true logits."""
    random = np.random.default_rng(seed)
    features = random.normal(2, 1, (images, width))
    logits = 2 * (features[:, :labels] - 2.3)
    return features, (random.random(logits.shape) < expit(logits)).astype(int), logits


def assert_same(result, expected):
    assert result.labels == expected.labels
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name))


def test_features_alone_recover_the_true_probability_and_flag_strangers():
    model = labelwise.fit(*drawn(2000)[:2])
    features, _, truth = drawn(2000, seed=1)
    result = model.predict(features)
    assert np.abs(result.calibrated - expit(truth)).mean() < 0.04
    assert result.probability == pytest.approx(result.a / (result.a + result.b), abs=1e-5)
    assert result.is_ood.mean() < 0.005
    assert 0.02 < model.predict(features, false_alarm_rate=0.05).is_ood.mean() < 0.08
    assert 0.24 < model.predict(features, false_alarm_rate=0.3).is_ood.mean() < 0.36
    assert model.predict(features - 2, false_alarm_rate=0.05).is_ood.mean() > 0.95


def test_given_logits_are_kept_and_recalibrated_on_the_marked_images():
    features, targets, truth = drawn(2000)
    unseen = np.arange(2000) >= 1000
    memorised = np.where(unseen[:, None], 3 * truth, 20 * targets - 10)
    model = labelwise.fit(features, targets, memorised, held_out=unseen)
    features, _, truth = drawn(500, seed=1)
    result = model.predict(features, 3 * truth)
    assert result.probability == pytest.approx(expit(3 * truth), abs=1e-6)
    assert np.abs(result.calibrated - expit(truth)).mean() < 0.03


@pytest.mark.parametrize("with_logits", [False, True])
def test_a_saved_model_predicts_the_same(tmp_path, with_logits):
    features, targets, logits = drawn(120)
    logits = logits if with_logits else None
    model = labelwise.fit(features, targets, logits, labels=["猫", "a,b", "$x$"], false_alarm_rate=0.3)
    model.save(tmp_path / "model")
    assert_same(labelwise.load(tmp_path / "model").predict(features, logits), model.predict(features, logits))
    description = json.loads((tmp_path / "model/model.json").read_text())
    assert (description["format_version"], description["kind"]) == (3, "features")
    with pytest.raises(LabelwiseError, match="overwrite=True"):
        model.save(tmp_path / "model")
    model.save(tmp_path / "model", overwrite=True)
    (tmp_path / "model/run.json").touch()
    with pytest.raises(LabelwiseError, match="a run's folder"):
        model.save(tmp_path / "model", overwrite=True)


@pytest.mark.parametrize("with_logits", [False, True])
@pytest.mark.parametrize("estimator", ["delta", "ensemble"])
def test_no_result_depends_on_a_features_units(estimator, with_logits):
    features, targets, logits = drawn(400)
    features[:300, 11] = 0.1  # Constant where the model is fitted
    scale, offset = np.ones(12), np.zeros(12)
    scale[[0, 1, 5, 6, 11]], offset[[2, 5, 7, 11]] = (1e-9, -3, 30_000, 1e15, 500), (1.7e9, -1e6, -40, 7)

    def result(values):
        seen, new = (logits[:300], logits[300:]) if with_logits else (None, None)
        return labelwise.fit(values[:300], targets[:300], seen, estimator=estimator).predict(
            values[300:], new
        )

    plain, converted = result(features), result(features * scale + offset)
    for name in ARRAYS:
        np.testing.assert_allclose(getattr(converted, name), getattr(plain, name), rtol=0.01, atol=1e-4)


def test_ten_times_the_rows_are_read_at_most_ten_times_as_often(monkeypatch):
    read, blocks = [], Scaled.blocks
    monkeypatch.setattr(Scaled, "blocks", lambda self: read.append(len(self)) or blocks(self))
    totals = []
    for images in (3000, 30_000):
        features, targets, _ = drawn(images)
        fit_head(
            HeadSpec.logistic(), FeatureTable(torch.tensor(features.cumsum(1)).float()), torch.tensor(targets)
        )
        totals.append(sum(read) - sum(totals))
    assert totals[1] <= 10 * totals[0]


def test_a_description_of_another_model_is_refused(tmp_path):
    labelwise.fit(*drawn(120)).save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(description | {"labels": ["one"]}))
    with pytest.raises(LabelwiseError, match="does not fit its weights"):
        labelwise.load(tmp_path)


def read_only(array):
    return np.broadcast_to(array[::-1].astype(np.float32)[::-1], array.shape)


def needing_gradients(array):
    return torch.tensor(array, dtype=torch.float64, requires_grad=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, read_only, needing_gradients, pd.DataFrame, sparse.csr_array]
)
def test_every_form_of_array_gives_the_same_model(form):
    features, targets, logits = drawn(100)
    result = labelwise.fit(form(features), form(targets), form(logits)).predict(form(features), form(logits))
    assert_same(result, labelwise.fit(features, targets, logits).predict(features, logits))


def test_a_data_frame_names_the_labels_and_its_gaps_are_unknown():
    features, targets, _ = drawn(100)
    frame = pd.DataFrame(targets, columns=["cat", "dog", "owl"]).astype("boolean")
    frame.iloc[:30, 0], targets[:30, 0] = pd.NA, -1
    expected = labelwise.fit(features, targets, labels=["cat", "dog", "owl"]).predict(features)
    assert_same(labelwise.fit(features, frame).predict(features), expected)


def test_one_label_an_image():
    features, _, logits = drawn(200)
    result = labelwise.fit(features, np.eye(3)[logits.argmax(1)], exclusive=True).predict(features)
    assert (result.predicted.sum(1) == 1).all()
    assert result.calibrated.sum(1) == pytest.approx(1, abs=1e-5)


FEATURES, TARGETS, LOGITS = drawn(40)
AWKWARD = {
    "one label": (FEATURES, TARGETS[:, 0], LOGITS[:, 0]),
    "one feature": (FEATURES[:, :1], TARGETS, LOGITS),
    "three images": drawn(3),
    "ten images": drawn(10),
    "fewer images than features": drawn(10, width=300),
    "always, never and unknown": (FEATURES, np.tile([1, 0, np.nan], (40, 1)), LOGITS),
    "only ever present": (FEATURES, np.ones(40), LOGITS[:, 0]),
    "identical images": (np.zeros((40, 5)), TARGETS, np.zeros((40, 3))),
    "huge values": (FEATURES * 1e12, TARGETS, LOGITS * 1e4),
    "tiny values": (FEATURES * 1e-12, TARGETS, LOGITS * 1e-12),
}


@pytest.mark.parametrize("with_logits", [False, True])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_give_finite_results(tmp_path, case, with_logits):
    features, targets, logits = AWKWARD[case]
    logits = logits if with_logits else None
    labelwise.fit(features, targets, logits).save(tmp_path)
    result = labelwise.load(tmp_path).predict(features + 1, logits)
    assert all(np.isfinite(getattr(result, name)).all() for name in ARRAYS)
    assert "NaN" not in (tmp_path / "model.json").read_text()


def test_no_images_give_an_empty_result():
    assert labelwise.fit(FEATURES, TARGETS).predict(FEATURES[:0]).calibrated.shape == (0, 3)


def changed(array, value):
    array = array.astype(float)
    array[4, 2] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": changed(FEATURES, np.nan)}, r"features\[4, 2\] is nan"),
        ({"features": FEATURES.reshape(40, 3, 2, 2)}, "Pool or flatten"),
        ({"features": [[1, 2], [3]]}, "rectangular array of numbers"),
        ({"features": FEATURES[:2], "targets": TARGETS[:2]}, "at least 3 images"),
        ({"targets": TARGETS.T}, "a row for each of the 40 images"),
        ({"targets": changed(TARGETS, 0.5)}, r"targets\[4, 2\] is 0.5"),
        ({"targets": np.arange(40) % 3}, "one-hot"),
        ({"targets": np.full((40, 3), np.nan)}, "Every target is unknown"),
        ({"logits": changed(LOGITS, np.inf)}, r"logits\[4, 2\] is inf.*clip"),
        ({"logits": LOGITS[:, :2]}, r"here \(40, 3\)"),
        ({"logits": expit(LOGITS)}, "as probabilities do"),
        ({"targets": 2 * TARGETS - 1}, "−1 means unknown"),
        ({"labels": ["a", "b"]}, "2 names"),
        ({"labels": ["a", "b", "a"]}, "a is repeated"),
        ({"held_out": np.arange(40)}, "boolean mask"),
        ({"held_out": np.zeros(40, bool)}, "takes 0 of 40"),
        ({"held_out": 20}, "between 0 and 1"),
        ({"exclusive": True}, "has several"),
        ({"estimator": "trained"}, "Choose one of"),
        ({"false_alarm_rate": 5}, "such as 0.05"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(LabelwiseError, match=message):
        labelwise.fit(**{"features": FEATURES, "targets": TARGETS} | arguments)


def test_predict_refuses_what_the_model_was_not_fitted_on():
    own, given = labelwise.fit(FEATURES, TARGETS), labelwise.fit(FEATURES, TARGETS, LOGITS)
    with pytest.raises(LabelwiseError, match="fitted on 12 features"):
        own.predict(FEATURES[:, :5])
    with pytest.raises(LabelwiseError, match="without logits"):
        own.predict(FEATURES, LOGITS)
    with pytest.raises(LabelwiseError, match="your model's logits"):
        given.predict(FEATURES)


def test_too_few_held_out_images_for_the_false_alarm_rate_get_a_warning(capsys):
    labelwise.fit(FEATURES, TARGETS, false_alarm_rate=0.05)
    assert "takes 19 held-out images to check, and there are 8" in capsys.readouterr().err


def test_a_model_that_has_promised_is_saved_whole(tmp_path):
    features = torch.randn(400, 4, generator=torch.Generator().manual_seed(0))
    model = labelwise.fit(features, features[:, :2] > 0)
    decision = model.predict(features, precision=0.9, recall=0.9).decision
    model.save(tmp_path)
    assert (labelwise.load(tmp_path).predict(features, precision=0.9, recall=0.9).decision == decision).all()
