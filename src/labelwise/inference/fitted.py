"""A model that takes features, as `labelwise.fit` makes it."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any, Self

from torch import Tensor
from torch.nn.functional import linear

from labelwise.errors import LabelwiseError
from labelwise.inference.arrays import read_features, read_logits
from labelwise.inference.promises import Decider, HeldOut, Promise
from labelwise.inference.result import Result
from labelwise.inference.units import Units
from labelwise.model.posthoc import PostHoc
from labelwise.runs.models import FEATURES, reading_model, write_model
from labelwise.uncertainty.outputs import Outputs

Layer = tuple[Tensor, Tensor]  # Weight and bias
_LAYER = ("head.weight", "head.bias")
_UNITS = ("units.offset", "units.origin", "units.factor")
_HELD_OUT = tuple(f"held_out.{name}" for name in HeldOut._fields)
_NOT_KEPT = (
    "This model has none that are known to be unseen. Call labelwise.fit again; with logits, pass "
    "held_out=MASK, true on the rows that your model was not trained on."
)


class FittedModel:
    """What `labelwise.fit` returns. `labelwise.load` opens a saved one."""

    def __init__(
        self,
        labels: Sequence[str],
        width: int,
        head: Layer | None,
        posthoc: PostHoc,
        units: Units | None = None,
        held_out: HeldOut | None = None,
    ) -> None:
        self.labels = tuple(labels)
        self._width, self._head, self._posthoc = width, head, posthoc
        # The first release's models have neither, and took the features as they came.
        self._units, self._decider = units, Decider(self.labels, posthoc, held_out, _NOT_KEPT)

    def predict(
        self,
        features: Any,
        logits: Any = None,
        *,
        false_alarm_rate: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
        per_label: bool = False,
    ) -> Result:
        """Assess N images.

        Args:
            features: (N, D), as `fit` had them.
            logits: (N, K). Pass them if, and only if, `fit` was given them.
            false_alarm_rate: The share of ordinary images that `is_ood` flags; by default, `fit`'s.
            precision: Promise that this share of the cells whose `decision` is yes are present.
            recall: Promise that this share of the present cells have the `decision` yes or ask.
            per_label: Promise both for each label that has enough held-out images.
        """
        terms = self._decider.terms(Promise.of(precision, recall, per_label), false_alarm_rate)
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
        inputs = self._units(inputs) if self._units else inputs.float()
        shape = (len(inputs), len(self.labels))
        scores = read_logits(logits, shape) if self._head is None else linear(inputs, *self._head)
        columns = self._posthoc.assess(Outputs(scores, inputs), false_alarm_rate)
        names = [str(row) for row in range(len(inputs))]
        result = Result.of(columns, names, self.labels, sources=None)
        return self._decider.decided(result, terms, false_alarm_rate)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write `model.safetensors` and `model.json`.

        Args:
            folder: Where to.
            overwrite: Replace a model that is there.
        """
        folder = Path(folder).expanduser()
        if (folder / "model.json").exists() and not overwrite:
            raise LabelwiseError(f"{folder} holds a model. Choose another folder, or pass overwrite=True.")
        description = {"kind": FEATURES, "labels": self.labels, "features": self._width}
        tensors = dict(zip(_LAYER, self._head or (), strict=False))
        tensors |= zip(_UNITS, astuple(self._units) if self._units else (), strict=False)
        tensors |= zip(_HELD_OUT, self._decider.held_out or (), strict=False)
        write_model(folder, description, tensors, self._posthoc)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading_model(folder) as (description, tensors, posthoc):
            labels, width = description["labels"], description["features"]
            if (len(labels), width) != (len(posthoc.calibration.slope), posthoc.familiarity.stored.shape[1]):
                raise RuntimeError("it does not fit its weights")
            head = (tensors[_LAYER[0]], tensors[_LAYER[1]]) if _LAYER[0] in tensors else None
            units = Units(*(tensors[name] for name in _UNITS)) if _UNITS[0] in tensors else None
            held_out = HeldOut(*(tensors[name] for name in _HELD_OUT)) if _HELD_OUT[0] in tensors else None
            return cls(labels, width, head, posthoc, units, held_out)

    def __repr__(self) -> str:
        return f"FittedModel(labels={len(self.labels)}, features={self._width})"
