"""`labelwise.fit`: Betas, calibration and familiarity for a model that was trained elsewhere."""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from labelwise import atomic, console
from labelwise.data.manifest import PRESENT, UNKNOWN
from labelwise.data.sampling import hold_out
from labelwise.errors import LabelwiseError, listed, require_choice
from labelwise.inference.arrays import read_features, read_logits, read_targets
from labelwise.inference.result import Result
from labelwise.model.posthoc import PostHoc, checked_rate
from labelwise.runs.models import read_description, read_tensors, write_tensors
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR, ESTIMATORS
from labelwise.uncertainty.logistic import fit_logistic
from labelwise.uncertainty.outputs import Outputs

FORMAT_VERSION = 1
KIND = "features"

_POSTHOC = "posthoc."
_LEAST_TRAINING_IMAGES = 2

Layer = tuple[Tensor, Tensor]  # Weight and bias


class FittedModel:
    """What `labelwise.fit` returns. `labelwise.load` opens a saved one."""

    def __init__(self, labels: Sequence[str], width: int, head: Layer | None, posthoc: PostHoc) -> None:
        self.labels = tuple(labels)
        self._width, self._head, self._posthoc = width, head, posthoc

    def predict(self, features: Any, logits: Any = None, *, false_alarm_rate: float | None = None) -> Result:
        """Assess the rows of `features`. Pass `logits` if, and only if, `fit` was given them."""
        inputs = read_features(features)
        if inputs.shape[1] != self._width:
            raise LabelwiseError(
                f"This model was fitted on {self._width:,} features an image, not {inputs.shape[1]:,}."
            )
        if self._head is None and logits is None:
            raise LabelwiseError(
                "This model was fitted on your model's logits: call predict(features, logits)."
            )
        if self._head is not None and logits is not None:
            raise LabelwiseError(
                "This model was fitted without logits and makes its own: call predict(features)."
            )
        shape = (len(inputs), len(self.labels))
        scores = read_logits(logits, shape) if self._head is None else linear(inputs, *self._head)
        assessment = self._posthoc.assess(Outputs(scores, inputs), false_alarm_rate)
        return Result.of(assessment, [str(row) for row in range(len(inputs))], self.labels)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write `model.safetensors` and `model.json` into `folder`."""
        folder = Path(folder).expanduser()
        if (folder / "model.json").exists() and not overwrite:
            raise LabelwiseError(f"{folder} holds a model. Choose another folder, or pass overwrite=True.")
        head = {} if self._head is None else dict(zip(("head.weight", "head.bias"), self._head, strict=True))
        write_tensors(folder, head | self._posthoc.state_dict(prefix=_POSTHOC), self._posthoc.settings())
        description = {"format_version": FORMAT_VERSION, "kind": KIND, "labels": self.labels}
        atomic.write_json(folder / "model.json", description | {"features": self._width})

    def __repr__(self) -> str:
        return f"FittedModel(labels={len(self.labels)}, features={self._width})"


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
    """Fit on arrays or tensors: `features` (N, D), the input of a model's last layer, and `targets` (N, K).

    A target is 1, 0, or −1 or NaN for unknown. `logits` (N, K) are the model's own, before the sigmoid;
    without them a logistic head is trained on the features. `held_out` is the share of the images, or
    a mask of them, that is kept for calibration and familiarity: with `logits`, mark images that the
    model was not trained on. `exclusive` says that every image has exactly one label.
    """
    require_choice("estimator", estimator, [name for name in ESTIMATORS if name != "trained"])
    checked_rate(false_alarm_rate)
    inputs = read_features(features)
    cells = read_targets(targets, len(inputs))
    names = _label_names(getattr(targets, "columns", None) if labels is None else labels, cells.shape[1])
    _require_usable(cells, exclusive)
    scores = None if logits is None else read_logits(logits, (len(inputs), len(names)))
    held = _held_out_mask(held_out, cells, seed)

    head, train_inputs = None, inputs[~held]
    if scores is None:
        layer = fit_logistic(train_inputs, cells[~held])
        head = (layer.weight.detach(), layer.bias.detach())
        scores = linear(inputs, *head)
    elif scores.min() >= 0 and scores.max() <= 1:
        console.warn("Every logit lies between 0 and 1. If these are probabilities, pass log(p / (1 − p)).")
    train = Outputs(scores[~held], train_inputs, targets=cells[~held])
    val = Outputs(scores[held], inputs[held], targets=cells[held])
    posthoc, _ = PostHoc.fit(
        train, val, estimator=estimator, false_alarm_rate=false_alarm_rate, exclusive=exclusive, seed=seed
    )
    return FittedModel(names, inputs.shape[1], head, posthoc)


def load_fitted(folder: Path) -> FittedModel:
    description = read_description(folder)
    tensors, settings = read_tensors(folder)
    try:
        head = (tensors.pop("head.weight"), tensors.pop("head.bias")) if "head.weight" in tensors else None
        state = {name.removeprefix(_POSTHOC): tensor for name, tensor in tensors.items()}
        posthoc = PostHoc.from_state(settings, state)
        labels, width = description["labels"], description["features"]
        fits = (len(labels), width) == (len(posthoc.calibration.slope), posthoc.familiarity.stored.shape[1])
    except (KeyError, TypeError, RuntimeError):
        fits = False
    if not fits:
        raise LabelwiseError(f"{folder / 'model.json'} is damaged or does not fit its weights.")
    return FittedModel(labels, width, head, posthoc)


def _label_names(labels: Iterable[object] | None, count: int) -> list[str]:
    given = range(count) if labels is None else [labels] if isinstance(labels, str) else labels
    names = [str(label) for label in given]
    if len(names) != count:
        raise LabelwiseError(f"labels has {len(names):,} names, and targets has {count:,} columns.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise LabelwiseError(f"Each label needs a name of its own; {listed(repeated)} is repeated.")
    return names


def _require_usable(targets: Tensor, exclusive: bool) -> None:
    if len(targets) <= _LEAST_TRAINING_IMAGES:
        raise LabelwiseError(f"fit needs at least {_LEAST_TRAINING_IMAGES + 1} images; got {len(targets)}.")
    if (targets == UNKNOWN).all():
        raise LabelwiseError("Every target is unknown. Mark present labels with 1 and absent ones with 0.")
    if exclusive and (rows := ((targets == PRESENT).sum(1) > 1).nonzero()[:, 0].tolist()):
        raise LabelwiseError(f"exclusive=True means one label an image, but targets[{rows[0]}] has several.")
    if exclusive and targets.shape[1] == 1:
        raise LabelwiseError("exclusive=True needs a column of targets for each class, so at least two.")
    if (targets == UNKNOWN).any() and (targets != 0).all():
        console.warn("No target is 0. −1 means unknown here: if yours means absent, replace it with 0.")


def _held_out_mask(held_out: Any, targets: Tensor, seed: int) -> Tensor:
    if isinstance(held_out, Real):
        mask = hold_out(targets.numpy(), float(held_out), seed)
    else:
        mask = np.array(held_out.tolist() if isinstance(held_out, Tensor) else held_out)
    if mask.dtype != bool or mask.shape != (len(targets),):
        raise LabelwiseError(
            f"held_out is a share, such as 0.2, or a boolean mask of all {len(targets):,} images."
        )
    if not 1 <= mask.sum() <= len(mask) - _LEAST_TRAINING_IMAGES:
        raise LabelwiseError(
            f"held_out takes {mask.sum():,} of {len(mask):,} images. "
            f"It must take at least 1 and leave at least {_LEAST_TRAINING_IMAGES}."
        )
    return torch.from_numpy(mask)
