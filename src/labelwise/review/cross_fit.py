"""Judging each training image by a head that never saw it. A model agrees with its own training labels."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from labelwise import console
from labelwise.config import BackboneSettings
from labelwise.data import spill
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.inference.features import frozen_features
from labelwise.model.classifier import Classifier
from labelwise.model.features import Features, FeatureTable, spilling_tensor
from labelwise.model.heads import table_outputs
from labelwise.ood.familiarity import Familiarity
from labelwise.runs import stored_names
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import Predictions
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR, fit_estimator
from labelwise.uncertainty.folds import FOLDS, fold_masks
from labelwise.uncertainty.logistic import fit_logistic
from labelwise.uncertainty.outputs import Outputs

# Half of this many images trains a head about as well as four fifths, for a quarter of the work.
_TWO_FOLDS_FROM = 40_000

_CROSS_FITTED = "Each training image is judged by a head that was fitted on other images"
_SEEN = (
    "so these heads use the fine-tuned backbone's features. Those have seen the labels, "
    "and an error that the backbone learnt by heart stays hidden."
)


def frozen_run_features(
    run: RunFolder, classifier: Classifier, train: Predictions
) -> tuple[FeatureTable, str]:
    """The stored features, with their patches if the head takes them, and a sentence on which they are."""
    features = FeatureTable(torch.from_numpy(train.features))
    if classifier.patch_shape:
        from labelwise.evaluation.studies.refits import run_features  # It imports Lightning.

        stored_names.require_class(run.path, "head", run.settings().head.target)
        try:
            (features,) = run_features(run, train=train)
        except LabelwiseError as error:
            console.warn(f"{error} The training images are judged by pooled heads, which miss small things.")
    return features, f"{_CROSS_FITTED}, on the run's frozen features."


def unbiased_features(
    fine_tuned: BackboneSettings, classifier: Classifier, train: Predictions, runtime: Runtime
) -> tuple[FeatureTable, str]:
    """Features that never trained on the labels, where there are any, and a sentence on which they are."""
    seen = FeatureTable(torch.from_numpy(train.features))
    if fine_tuned.weights == "random":
        return seen, f"{_CROSS_FITTED}. This run began from random weights, {_SEEN}"
    try:
        features = frozen_features(fine_tuned, classifier.preprocessing, train.manifest, runtime)
    except (LabelwiseError, OSError) as error:
        console.warn(f"The backbone as it was before fine-tuning could not be run. {error}")
        return seen, f"{_CROSS_FITTED}. The original backbone could not be run, {_SEEN}"
    return FeatureTable(torch.from_numpy(features)), (
        f"{_CROSS_FITTED}, on the features of the backbone before fine-tuning, which never saw these labels."
    )


def cross_fit(manifest: Manifest, table: FeatureTable, units: Tensor, seed: int) -> Predictions:
    """Each fold's predictions, by a head, an estimator and a familiarity fitted on the other groups."""
    if (groups := len(units.bincount())) < 2:
        raise LabelwiseError("Reviewing training images takes at least two that are of different groups.")
    count = 2 if len(manifest) >= _TWO_FOLDS_FROM else min(FOLDS, groups)
    console.note(f"Fitting {count} heads, each to judge the training images that it leaves out.")
    spill.make_room_for(table.pooled.nbytes)
    targets = torch.from_numpy(manifest.targets)
    logits, a, b = (spilling_tensor(targets.shape, torch.float32) for _ in range(3))
    familiarity = torch.empty(len(manifest))
    for rows in console.progress(fold_masks(units, seed, count), "Cross-fitting heads", count):
        sides = table.take(~rows), table.take(rows)
        head = _fit_head(sides[0], targets[~rows], seed)
        fitted, held_out = (table_outputs(head, side) for side in sides)
        fitted = replace(fitted, targets=targets[~rows], group_numbers=units[~rows])
        held_out = replace(held_out, group_numbers=units[rows])
        beta = fit_estimator(DEFAULT_ESTIMATOR, fitted, seed)(held_out)
        logits[rows], a[rows], b[rows] = held_out.logits, beta.a, beta.b
        _, familiarity[rows], _ = Familiarity.fit(fitted, held_out, seed)
    return Predictions(
        **vars(manifest),
        logits=logits.numpy(),
        features=table.pooled.numpy(),
        estimated_a=a.numpy(),
        estimated_b=b.numpy(),
        calibrated=logits.sigmoid().numpy(),
        familiarity=familiarity.numpy(),
    )


def _fit_head(table: FeatureTable, targets: Tensor, seed: int) -> Callable[[Features], Outputs]:
    if table.read_patches is None:
        layer = fit_logistic(table.pooled, targets)
        return lambda features: Outputs(layer(features.pooled), features.pooled)
    from labelwise.training.refit import HeadTraining  # It imports Lightning.

    return HeadTraining.spatial().fit(table, targets, seed).read
