"""`labelwise.fit`: Betas, calibration and familiarity for a model that was trained elsewhere."""

from collections.abc import Iterable
from typing import Any

from torch.nn.functional import linear

from labelwise import console
from labelwise.errors import require_choice
from labelwise.inference import arrays
from labelwise.inference.fitted import FittedModel
from labelwise.inference.promises import HeldOut
from labelwise.inference.units import Units
from labelwise.model.posthoc import PostHoc, checked_rate
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR, ESTIMATORS
from labelwise.uncertainty.logistic import fit_logistic
from labelwise.uncertainty.outputs import Outputs


def fit(
    features: Any,
    targets: Any,
    logits: Any = None,
    *,
    labels: Iterable[str] | None = None,
    held_out: Any = 0.2,
    exclusive: bool = False,
    estimator: str = DEFAULT_ESTIMATOR,
    false_alarm_rate: float = 0.05,
    seed: int = 0,
) -> FittedModel:
    """Give a model that was trained elsewhere its Betas, calibration and familiarity.

    Args:
        features: (N, D), the input of the model's last layer, as an array, tensor or data frame.
            Each may have any scale and offset.
        targets: (N, K), with 1 for present, 0 for absent, and −1 or NaN for unknown.
        logits: (N, K), the model's own, before the sigmoid. Without them a logistic head is trained.
        labels: K names; by default a data frame's columns, or numbers.
        held_out: The share of the images, or a mask (N,) of them, that is kept for calibration, familiarity
            and promises. With `logits`, mark images that the model was not trained on.
        exclusive: Every image has exactly one label.
        estimator: Where a + b comes from: blend, delta, laplace, sandwich or ensemble.
        false_alarm_rate: The share of ordinary images that `is_ood` flags.
        seed: For the split and the estimator.

    Example:
        >>> import torch
        >>> features = torch.randn(200, 4, generator=torch.Generator().manual_seed(0))
        >>> model = fit(features, features[:, :2] > 0, labels=["cat", "dog"])
        >>> model.predict([[2.0, -2.0, 0.0, 0.0]]).predicted
        array([[ True, False]])
        >>> model.predict([[1.0, -1.0, 0.0, 0.0]], precision=0.8, recall=0.8).decision.tolist()
        [['yes', 'no']]
    """
    require_choice("estimator", estimator, [name for name in ESTIMATORS if name != "trained"])
    checked_rate(false_alarm_rate)
    inputs = arrays.read_features(features)
    cells = arrays.read_targets(targets, len(inputs))
    labels = getattr(targets, "columns", None) if labels is None else labels
    names = arrays.read_label_names(labels, cells.shape[1])
    arrays.require_usable(cells, exclusive)
    scores = None if logits is None else arrays.read_logits(logits, (len(inputs), len(names)))
    held = arrays.read_held_out(held_out, cells, seed)
    if scores is not None and scores.min() >= 0 and scores.max() <= 1:
        console.warn("Every logit lies between 0 and 1. If these are probabilities, pass log(p / (1 − p)).")

    units = Units.fit(inputs[~held])
    train_inputs, val_inputs = units(inputs[~held]), units(inputs[held])
    head = None
    if scores is None:
        layer = fit_logistic(train_inputs, cells[~held])
        head = (layer.weight.detach(), layer.bias.detach())
        train_scores, val_scores = linear(train_inputs, *head), linear(val_inputs, *head)
    else:
        train_scores, val_scores = scores[~held], scores[held]
    train = Outputs(train_scores, train_inputs, targets=cells[~held])
    val = Outputs(val_scores, val_inputs, targets=cells[held])
    posthoc, columns = PostHoc.fit(
        train, val, estimator=estimator, false_alarm_rate=false_alarm_rate, exclusive=exclusive, seed=seed
    )
    kept = HeldOut(columns["calibrated"], cells[held], columns["familiarity"])
    return FittedModel(names, inputs.shape[1], head, posthoc, units, kept)
