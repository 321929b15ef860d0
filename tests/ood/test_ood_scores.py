from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import labelwise
from labelwise.config import OodSettings
from labelwise.data.digits import read_digits, read_held_out_digits
from labelwise.errors import LabelwiseError
from labelwise.evaluation.ood_scores import build_detectors
from labelwise.evaluation.ood_scores import score_splits as score_all
from labelwise.features.outputs import predict_splits
from labelwise.model.backbones import Backbone
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.model.tiny import TinyNet
from labelwise.runtime.devices import Runtime

TABLE_1 = [
    "maxlogit",
    "msp",
    "odin",
    "mahalanobis",
    "lof",
    "isolation_forest",
    "jointenergy",
    "evidence1",
    "evidence2",
]
QUICK = ["ood.scores.isolation_forest.trees=5", "ood.scores.odin.tuning_images=20"]
CPU = Runtime.choose("cpu")

OWN_SCORES = """
import torch
from labelwise.ood import Detector

class Seen(Detector):
    '''How many images it was fitted on; negative for one of them.'''
    fitted_on = "val"

    def fit(self, known, seed):
        self.known = known.features

    def score(self, outputs):
        seen = (outputs.features[:, None] == self.known).all(2).any(1)
        return torch.where(seen, -1.0, float(len(self.known)))

class Matrix(Detector):
    def score(self, outputs):
        return outputs.logits

class Undefined(Detector):
    def score(self, outputs):
        return torch.full((len(outputs),), torch.nan if len(outputs) < 20 else 0.0)
"""


def config(*overrides, group="digits"):
    with initialize_config_dir(str(Path(labelwise.__file__).parent / "conf"), version_base=None):
        return OmegaConf.to_container(compose(overrides=[f"+ood={group}", *overrides]).ood, resolve=True)


def score_splits(ood, classifier, train, val, measured, seed):
    splits = {"train": train, "val": val, **measured}
    scores, notes = score_all(OodSettings.parse(ood), classifier, splits, seed, CPU)
    return scores.pop("val"), scores, notes


def only(*names, **settings):
    ood = config(*QUICK)
    return ood | {"scores": {name: ood["scores"][name] | settings for name in names}}


def own(name):
    return config(f"+ood.scores.mine._target_=own_scores.{name}", group="none")


@pytest.fixture(autouse=True)
def own_scores(tmp_path, monkeypatch):
    (tmp_path / "own_scores.py").write_text(OWN_SCORES)
    monkeypatch.syspath_prepend(tmp_path)


def passed(classifier, images):
    return predict_splits(classifier, {"": images}, CPU, frozen=False)[""]


@pytest.fixture(scope="module")
def run():
    """The arguments of `score_splits` after the config, for an untrained network."""
    torch.manual_seed(0)
    splits, strangers = read_digits(train_images=60, val_images=60), read_held_out_digits(images=17)
    backbone = Backbone(TinyNet(), {}, 96, (0.5,) * 3, (0.25,) * 3)
    preprocessing = Preprocessing(24, 24, False, (0.5,) * 3, (0.25,) * 3)
    classifier = Classifier(backbone, splits.train.labels, "softplus", preprocessing).eval()
    train, val, other = (
        passed(classifier, images)
        for images in (splits.train, splits.val.take(slice(40)), *strangers.values())
    )
    return {"classifier": classifier, "train": train, "val": val, "measured": {"other": other}, "seed": 0}


@pytest.fixture
def run_with_test(run):
    test = passed(run["classifier"], read_digits(train_images=60, val_images=60).val.take(slice(40, 60)))
    return run | {"measured": run["measured"] | {"test": test}}


def without_files(predictions):
    return replace(
        predictions, manifest=replace(predictions.manifest, root=predictions.manifest.root / "gone")
    )


def offline(run):
    """The same run with its measured images out of reach."""
    return run | {
        "val": without_files(run["val"]),
        "measured": {"other": without_files(run["measured"]["other"])},
    }


def test_every_score_comes_from_the_stored_arrays_when_gradients_are_off(run):
    ood = config(*QUICK, "ood.gradients=false")
    val, measured, notes = score_splits(ood, **offline(run) | {"train": without_files(run["train"])})
    assert list(val) == list(measured["other"]) == [*TABLE_1, "evidence2_printed", "knn", "react", "vim"]
    assert all(np.isfinite(score).all() and score.shape == (17,) for score in measured["other"].values())
    assert notes == [
        f"{name} takes no input step, since ood.gradients=false." for name in ("odin", "mahalanobis")
    ]
    np.testing.assert_equal(score_splits(ood, **run)[0], val)


def test_evidence_is_left_out_for_a_head_with_no_beta(run):
    val, measured, notes = score_splits(
        only("evidence1", "maxlogit"),
        **run | {"val": replace(run["val"], network=replace(run["val"].network, a=None, b=None))},
    )
    assert list(val) == list(measured["other"]) == ["maxlogit"]
    assert notes == ["evidence1 is left out, since this model's loss trains no Beta."]


def test_no_ood_set_means_no_score(run):
    assert score_splits(config(group="none"), **offline(run) | {"measured": {}}) == ({}, {}, [])


@pytest.mark.parametrize("name", ["odin", "mahalanobis"])
def test_a_step_moves_every_image_and_vanishes_with_its_size(run, name):
    still, small, large = (
        score_splits(only(name, steps=[step]), **run)[1]["other"][name] for step in (0, 1e-7, 0.002)
    )
    assert small == pytest.approx(still, rel=1e-3)
    assert (np.abs(large - still) > 10 * np.abs(small - still)).all()


def test_with_no_test_split_tuning_reads_training_images_and_a_tie_takes_no_step(run):
    val, _, notes = score_splits(only("odin", steps=[0, 1e-12]), **offline(run))
    assert "ε = 0, chosen on 20 training images" in notes[0]
    np.testing.assert_array_equal(val["odin"], run["val"].logits.max(1))


def test_with_a_test_split_tuning_reads_validation_images(run_with_test):
    run = run_with_test | {"train": without_files(run_with_test["train"])}
    assert "chosen on 20 validation images" in score_splits(only("odin"), **run)[2][0]


def test_a_score_fitted_on_validation_is_cross_fitted_on_both_sides(run):
    val, measured, _ = score_splits(own("Seen"), **run)
    assert {*val["mine"]} == {*measured["other"]["mine"]} == {32}


def test_with_a_test_split_it_is_fitted_on_all_of_validation(run_with_test):
    val, measured, _ = score_splits(own("Seen"), **run_with_test)
    assert {*val["mine"]} == {32}
    assert {*measured["test"]["mine"]} == {*measured["other"]["mine"]} == {40}


def test_a_score_that_fails_on_one_split_is_left_out_of_all(run):
    assert score_splits(own("Undefined"), **run) == (
        {},
        {"other": {}},
        ["mine is left out, since it is NaN for some images."],
    )


def test_a_score_of_the_wrong_shape_is_refused(run):
    with pytest.raises(LabelwiseError, match="mine must give one number an image"):
        score_splits(own("Matrix"), **run)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "+ood.scores.mine._target_=own_scores.Absent",
            r"ood\.scores\.mine.*Absent cannot be imported",
        ),
        ("+ood.scores.mine._target_=builtins.dict", "must name a subclass"),
        ("+ood.scores.familiarity._target_=own_scores.Seen", "has that name"),
        ("ood.scores.knn.neighbours=0", r"ood\.scores\.knn cannot be built: neighbours is a whole number"),
    ],
)
def test_a_bad_entry_is_named(override, message):
    with pytest.raises(LabelwiseError, match=message):
        build_detectors(OodSettings.parse(config(override)))
