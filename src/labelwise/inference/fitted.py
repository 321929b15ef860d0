"""A model that takes features, as `labelwise.fit` makes it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn
from torch.nn.functional import linear

from labelwise.errors import LabelwiseError
from labelwise.heads.posthoc import PostHoc
from labelwise.inference.arrays import far_offsets, read_features, read_logits, rounded
from labelwise.inference.model import Model
from labelwise.inference.promises import Promise
from labelwise.model.assessment import Assessment
from labelwise.runs.models import FEATURES, claimed_for_model, reading_model, write_model
from labelwise.uncertainty.outputs import Columns, Outputs
from labelwise.uncertainty.scaler import Scaler, row_blocks

_FARTHEST_VALUE = 1e6


class FeatureReader(nn.Module):
    """From a caller's features, in any units, to those that the fitted parts take."""

    def __init__(self, offset: Tensor, scaler: Scaler) -> None:
        super().__init__()
        self.offset, self.scaler = nn.Buffer(offset), scaler

    @classmethod
    def fit(cls, features: Tensor) -> Self:
        offset = far_offsets(features)
        return cls(offset, Scaler.fit_apart(rounded(features, offset)))

    def forward(self, features: Tensor) -> Tensor:
        measured = rounded(features, self.offset)
        for rows in row_blocks(measured):
            measured[rows] = self.scaler(measured[rows])
        return measured.clamp_(-_FARTHEST_VALUE, _FARTHEST_VALUE)


class FittedModel(Model):
    """What `labelwise.fit` returns. `labelwise.load` opens a saved one.

    Examples:
        >>> import labelwise, torch
        >>> features = torch.randn(200, 4, generator=torch.Generator().manual_seed(0))
        >>> labelwise.fit(features, features[:, :2] > 0).save("fitted")
        >>> labelwise.load("fitted").predict(features[:3]).calibrated.shape
        (3, 2)
    """

    _HOW_TO_GET_UNSEEN = (
        "Call labelwise.fit again; with logits, pass held_out=MASK, true on the rows that your model was not "
        "trained on."
    )

    def __init__(
        self, labels: Sequence[str], reader: FeatureReader, head: Columns | None, posthoc: PostHoc
    ) -> None:
        """`head` is a linear layer's weight and bias, or None where the caller has logits."""
        super().__init__(labels, posthoc)
        self._reader, self._head, self._width = reader, head, len(reader.offset)

    def predict(
        self,
        features: Any,
        logits: Any = None,
        *,
        false_alarm_rate: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
        per_label: bool = True,
    ) -> Assessment:
        """Assess N images.

        Args:
            features: (N, D), as `fit` had them.
            logits: (N, K). Pass them if, and only if, `fit` was given them.
            false_alarm_rate: The share of ordinary images that `is_ood` flags; by default, `fit`'s.
            precision: Promise that this share of the cells whose `decision` is yes are present.
            recall: Promise that this share of the present cells have the `decision` yes or ask.
            per_label: Promise both for each label. If false, they hold for all labels together.
        """
        grant = self.grant(Promise.of(precision, recall, per_label), false_alarm_rate)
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
        inputs = self._reader(inputs)
        shape = (len(inputs), len(self.labels))
        scores = read_logits(logits, shape) if self._head is None else linear(inputs, **self._head)
        names = [str(row) for row in range(len(inputs))]
        result = self._assessed(names, Outputs(scores, inputs), false_alarm_rate, grant)
        return self._checked(result, false_alarm_rate, grant)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write `model.safetensors` and `model.json`.

        They hold up to 4,096 of the training images' scaled features, so share them as you would those.

        Args:
            folder: Where to.
            overwrite: Replace a model that is there.
        """
        description = {"kind": FEATURES, "labels": self.labels, "features": self._width}
        tensors = self._reader.state_dict() | {f"head.{name}": it for name, it in (self._head or {}).items()}
        with claimed_for_model(folder, overwrite=overwrite) as claimed:
            write_model(claimed, description, tensors, self._posthoc)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading_model(folder) as (description, tensors, posthoc):
            labels, width = description["labels"], description["features"]
            known_width = posthoc.familiarity and posthoc.familiarity.stored.shape[1]
            if (len(labels), width) != (len(posthoc.calibration.slope), known_width):
                raise RuntimeError("it does not fit its weights")
            head = {name: tensors[f"head.{name}"] for name in ("weight", "bias") if f"head.{name}" in tensors}
            reader = FeatureReader(
                tensors["offset"], Scaler(tensors["scaler.centre"], tensors["scaler.scale"])
            )
            return cls(labels, reader, head or None, posthoc)

    def __repr__(self) -> str:
        return f"FittedModel(labels={len(self.labels)}, features={self._width})"
