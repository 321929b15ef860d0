"""Everything that is fitted after training: the Beta's estimator, the calibration and familiarity."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import torch
from torch import Tensor, nn

from labelwise import console
from labelwise.config import EstimatorChoice, OwnEstimator
from labelwise.errors import LabelwiseError
from labelwise.model.estimators import estimator_kind, fit_chosen
from labelwise.ood.familiarity import Familiarity
from labelwise.uncertainty.calibration import Calibration, cross_calibrate
from labelwise.uncertainty.estimators import Estimator, load_estimator
from labelwise.uncertainty.outputs import Columns, Outputs, join_batches

BETA_COLUMNS = ("aleatoric", "epistemic", "a", "b")


class PostHoc(nn.Module):
    """Assesses a forward pass's `Outputs`, each image on its own.

    The columns are those of a `Result`, and the raw `familiarity_score`. With `estimator=trained` on a
    head that has no Beta, the Beta's are left out.
    """

    def __init__(
        self,
        choice: EstimatorChoice,
        estimator: Estimator,
        calibration: Calibration,
        familiarity: Familiarity,
        false_alarm_rate: float,
    ) -> None:
        super().__init__()
        self.choice, self.false_alarm_rate = choice, checked_rate(false_alarm_rate)
        self.estimator, self.calibration, self.familiarity = estimator, calibration, familiarity

    @property
    def estimator_name(self) -> str:
        return str(self.choice)

    @classmethod
    @torch.no_grad()
    def fit(
        cls,
        train: Outputs,
        val: Outputs,
        *,
        estimator: EstimatorChoice,
        false_alarm_rate: float,
        exclusive: bool,
        seed: int,
    ) -> tuple[Self, Columns]:
        """Fit every part, and assess the validation images, each by parts that were fitted without it."""
        rate = checked_rate(false_alarm_rate)
        targets = torch.full_like(val.logits, -1) if val.targets is None else val.targets
        fitted = fit_chosen(estimator, train, seed)
        familiarity, percentile, score = Familiarity.fit(train, val, seed)
        posthoc = cls(estimator, fitted, Calibration.fit(val.logits, targets, exclusive), familiarity, rate)
        if 0 < rate < 1 / (len(val) + 1):
            console.warn(
                f"A false-alarm rate of {rate:g} takes {math.ceil(1 / rate) - 1:,} held-out images to "
                f"check, and there are {len(val):,}. is_ood rests on an extrapolated threshold."
            )
        decisions = _decisions(
            *cross_calibrate(val.logits, targets, val.units, exclusive, seed), percentile, score, rate
        )
        return posthoc.eval(), join_batches(map(posthoc._belief, val.chunks()), len(val)) | decisions

    def forward(self, outputs: Outputs, false_alarm_rate: float | None = None) -> Columns:
        """Assess one batch. `false_alarm_rate` replaces the one that was given to `fit`."""
        rate = self.false_alarm_rate if false_alarm_rate is None else checked_rate(false_alarm_rate)
        calibrated, predicted = self.calibration(outputs.logits)
        percentile, score = self.familiarity(outputs)
        return self._belief(outputs) | _decisions(calibrated, predicted, percentile, score, rate)

    @torch.no_grad()
    def assess(self, outputs: Outputs, false_alarm_rate: float | None = None) -> Columns:
        """Assess a whole split, in chunks, so that the working memory stays bounded."""
        return join_batches((self(chunk, false_alarm_rate) for chunk in outputs.chunks()), len(outputs))

    def _belief(self, outputs: Outputs) -> Columns:
        beta = self.estimator(outputs)
        of_beta = {} if beta is None else {name: getattr(beta, name) for name in BETA_COLUMNS}
        return {"probability": outputs.logits.sigmoid()} | of_beta

    def settings(self) -> dict[str, Any]:
        """What `from_state` needs beside the tensors, as plain values."""
        return {
            "estimator": self.choice if isinstance(self.choice, str) else self.choice.plain(),
            "false_alarm_rate": self.false_alarm_rate,
            "exclusive": self.calibration.exclusive,
        }

    @classmethod
    def from_state(cls, settings: Mapping[str, Any], state: Mapping[str, Tensor]) -> Self:
        calibration = Calibration(len(state["calibration.slope"]), settings["exclusive"])
        calibration.load_state_dict(_part(state, "calibration."))
        stored = settings["estimator"]
        choice = stored if isinstance(stored, str) else OwnEstimator.parse(stored)
        estimator = load_estimator(estimator_kind(choice), _part(state, "estimator."))
        familiarity = Familiarity.from_state(_part(state, "familiarity."))
        return cls(choice, estimator, calibration, familiarity, settings["false_alarm_rate"]).eval()


def checked_rate(false_alarm_rate: object) -> float:
    if not (isinstance(false_alarm_rate, Real) and 0 <= float(false_alarm_rate) < 1):
        raise LabelwiseError(
            f"false_alarm_rate is a share from 0 to below 1, such as 0.05 for 5 %; got {false_alarm_rate!r}."
        )
    return float(false_alarm_rate)


def _decisions(
    calibrated: Tensor, predicted: Tensor, percentile: Tensor, score: Tensor, rate: float
) -> Columns:
    """The columns that rest on the validation images, and so are cross-fitted for those."""
    of_image = {"familiarity": percentile, "is_ood": percentile < rate, "familiarity_score": score}
    return {"calibrated": calibrated, "predicted": predicted} | of_image


def _part(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
