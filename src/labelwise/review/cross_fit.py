"""Judging each training image by a head that never saw it. A model agrees with its own training labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labelwise import console
from labelwise.data.manifest import PRESENT
from labelwise.errors import LabelwiseError
from labelwise.inference.features import frozen_features
from labelwise.model.posthoc import PostHoc
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.folder import Config
from labelwise.runs.predictions import Floats, Predictions
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR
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


@dataclass(frozen=True)
class CrossFitted:
    probability: Floats
    a: Floats
    b: Floats
    familiarity: Floats


def unbiased_features(config: Config, preprocessing: Preprocessing, train: Predictions) -> tuple[Floats, str]:
    """Features that never trained on the labels, where there are any, and a sentence on which they are."""
    if config["recipe"]["frozen"]:
        return train.features, f"{_CROSS_FITTED}, on the run's frozen features."
    if config["backbone"]["weights"] == "random":
        return train.features, f"{_CROSS_FITTED}. This run began from random weights, {_SEEN}"
    try:
        features = frozen_features(config["backbone"], preprocessing, train.manifest)
    except (LabelwiseError, OSError) as error:
        console.warn(f"The backbone as it was before fine-tuning could not be run. {error}")
        return train.features, f"{_CROSS_FITTED}. The original backbone could not be run, {_SEEN}"
    return features, (
        f"{_CROSS_FITTED}, on the features of the backbone before fine-tuning, which never saw these labels."
    )


def held_out_logits(features: Floats, targets: NDArray[np.int8], seed: int) -> Floats:
    """The logits behind `cross_fit`'s probabilities, without the rest."""
    logits = torch.empty(targets.shape)
    for rows, _, held_out in _folds(features, targets, seed):
        logits[rows] = held_out.logits
    return logits.numpy()


def cross_fit(features: Floats, targets: NDArray[np.int8], seed: int) -> CrossFitted:
    probability, a, b = (torch.empty(targets.shape) for _ in range(3))
    familiarity = torch.empty(len(targets))
    exclusive = targets.shape[1] > 1 and bool(((targets == PRESENT).sum(1) == 1).all())
    for rows, fitted, held_out in _folds(features, targets, seed):
        _, judged = PostHoc.fit(
            fitted, held_out, estimator=DEFAULT_ESTIMATOR, false_alarm_rate=0, exclusive=exclusive, seed=seed
        )
        assert judged.beta is not None
        probability[rows], familiarity[rows] = judged.probability, judged.familiarity
        a[rows], b[rows] = judged.beta.a, judged.beta.b
    return CrossFitted(probability.numpy(), a.numpy(), b.numpy(), familiarity.numpy())


def _folds(
    features: Floats, targets: NDArray[np.int8], seed: int
) -> Iterator[tuple[Tensor, Outputs, Outputs]]:
    """For each fold: its rows, and a fresh head's outputs for the other images and for its own."""
    if len(features) < 2:
        raise LabelwiseError("Reviewing training images takes at least two of them.")
    count = 2 if len(features) >= _TWO_FOLDS_FROM else min(FOLDS, len(features))
    inputs, cells = torch.from_numpy(features), torch.from_numpy(targets)
    for rows in console.progress(fold_masks(len(features), seed, count), "Cross-fitting heads", count):
        head = fit_logistic(inputs[~rows], cells[~rows])
        outputs = Outputs(head(inputs), inputs, targets=cells)
        yield rows, outputs[~rows], outputs[rows]
