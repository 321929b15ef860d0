from dataclasses import replace

import numpy as np
import pytest
import torch

from labelwise.data.manifest import ASKED, BY_MODEL, Manifest
from labelwise.heads.cross_fitted import FAMILIARITY, LOGITS, with_cross_fit, with_training_images
from labelwise.heads.held_out import HeldOut
from labelwise.heads.spec import HeadSpec
from labelwise.model.assessment import Assessment
from labelwise.model.features import FeatureTable
from labelwise.uncertainty.calibration import Calibration
from labelwise.uncertainty.outputs import Outputs

LABELS = ("cat", "dog", "owl")


def drawn(images, seed, sharpness=4, shift=(0, 0, 0), group_size=1):
    draw = torch.Generator().manual_seed(seed)
    logits = sharpness * torch.randn(images // group_size, 3, generator=draw) - 3 + torch.tensor(shift)
    targets = torch.bernoulli(logits.sigmoid(), generator=draw).char()
    return [each.repeat_interleave(group_size, 0) for each in (logits, targets, torch.arange(len(logits)))]


def training(logits, targets, units, features=None, origins=None):
    manifest = replace(Manifest.of("", [""] * len(targets), LABELS, targets.numpy()), origins=origins)
    columns = {LOGITS: logits, FAMILIARITY: torch.rand(len(units)), "group_numbers": units}
    outputs = Outputs(logits, logits if features is None else features)
    return Assessment(manifest, outputs, {name: value.numpy() for name, value in columns.items()})


def counted(train, seed=0, group_size=1):
    """For each label, how many training cells join 200 validation images."""
    logits, targets, units = drawn(200, 1000 + seed, group_size=group_size)
    val = HeldOut(logits.sigmoid(), targets, torch.rand(200), units, torch.zeros(3, dtype=torch.bool))
    both = with_training_images(val, train, Calibration(3), seed=0)
    return (both.known.sum(0) - 200).tolist()


@pytest.mark.parametrize("group_size", [1, 10])
def test_training_images_that_were_drawn_as_the_validation_ones_count(group_size):
    trains = (training(*drawn(800, seed, group_size=group_size)) for seed in range(100))
    assert sum(counted(train, seed, group_size) == [800] * 3 for seed, train in enumerate(trains)) >= 98


def test_training_images_that_would_flatter_do_not_count(capsys):
    assert counted(training(*drawn(800, 0, shift=(0, 3, 0)))) == [800, 0, 800]
    assert "Promises on dog rest on the validation images alone" in capsys.readouterr().err
    logits, targets, units = drawn(800, 0)
    assert counted(training(torch.where(targets == 1, 5.0, -5.0), targets, units)) == [0, 0, 0]
    targets[logits[:, 0].abs() < 1, 0] = -1  # The hard ones were skipped.
    assert counted(training(logits, targets, units)) == [0, 800, 800]


def test_an_image_that_a_model_chose_or_decided_does_not_count():
    origins = np.zeros((800, 3), np.int8)
    origins[:100, 0], origins[100:300, 2] = ASKED, BY_MODEL
    assert counted(training(*drawn(800, 0), origins=origins)) == [500] * 3


def test_no_fold_is_fitted_on_a_models_tags():
    logits, targets, units = drawn(100, 0)
    train = training(logits, targets, units, origins=BY_MODEL * np.eye(100, 3, dtype=np.int8))
    assert with_cross_fit(train, FeatureTable(logits), HeadSpec.logistic(1), "neighbours", 5, 0) is train


def test_labels_that_can_only_be_learnt_by_heart_are_not_known_to_the_folds():
    _, targets, units = drawn(200, 0, shift=(3, 3, 3), group_size=4)
    features = torch.randn(50, 100, generator=torch.Generator().manual_seed(0))[units]

    def right(units):
        train = training(torch.zeros(200, 3), targets, units, features)
        fitted = with_cross_fit(train, FeatureTable(features), HeadSpec.logistic(1), "neighbours", 5, 0)
        return ((fitted.columns[LOGITS] > 0) == targets.numpy()).mean()

    assert right(units) < 0.62 < 0.8 < right(torch.arange(200))
