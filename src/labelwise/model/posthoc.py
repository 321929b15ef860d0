"""Everything that is fitted after training: the Beta's estimator, the calibration and familiarity."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import torch
from torch import Tensor, nn

from labelwise import console
from labelwise.errors import LabelwiseError
from labelwise.ood.detector import ROWS_AT_ONCE
from labelwise.ood.familiarity import Familiarity
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.calibration import Calibration, cross_calibrate
from labelwise.uncertainty.estimators import Estimator, fit_estimator, load_estimator
from labelwise.uncertainty.outputs import Outputs


@dataclass(frozen=True)
class Assessment:
    probability: Tensor  # (N, K), the model's own
    beta: Beta | None  # (N, K); None for `estimator=trained` on a head with no Beta
    calibrated: Tensor  # (N, K)
    predicted: Tensor  # (N, K), bool
    familiarity: Tensor  # (N,), a percentile of held-out in-distribution images, as a fraction
    familiarity_score: Tensor  # (N,), raw
    is_ood: Tensor  # (N,), bool

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        names = [name for name in vars(parts[0]) if name != "beta"]
        tensors = {name: torch.cat([getattr(part, name) for part in parts]) for name in names}
        return cls(beta=_joined_betas([part.beta for part in parts]), **tensors)


class PostHoc(nn.Module):
    """Turns a forward pass's `Outputs` into an `Assessment`, each image on its own."""

    def __init__(
        self,
        estimator_name: str,
        estimator: Estimator,
        calibration: Calibration,
        familiarity: Familiarity,
        false_alarm_rate: float,
    ) -> None:
        super().__init__()
        self.estimator_name, self.false_alarm_rate = estimator_name, checked_rate(false_alarm_rate)
        self.estimator, self.calibration, self.familiarity = estimator, calibration, familiarity

    @classmethod
    @torch.no_grad()
    def fit(
        cls,
        train: Outputs,
        val: Outputs,
        *,
        estimator: str,
        false_alarm_rate: float,
        exclusive: bool,
        seed: int,
    ) -> tuple[Self, Assessment]:
        """Fit every part, and assess the validation images, each by parts that were fitted without it."""
        rate = checked_rate(false_alarm_rate)
        targets = torch.full_like(val.logits, -1) if val.targets is None else val.targets
        fitted = fit_estimator(estimator, train, seed=seed)
        familiarity, percentile, score = Familiarity.fit(train, val, seed)
        posthoc = cls(estimator, fitted, Calibration.fit(val.logits, targets, exclusive), familiarity, rate)
        if 0 < rate < 1 / (len(val) + 1):
            console.warn(
                f"A false-alarm rate of {rate:g} takes {math.ceil(1 / rate) - 1:,} held-out images to "
                f"check, and there are {len(val):,}. is_ood rests on an extrapolated threshold."
            )
        beta = _joined_betas([fitted(chunk) for chunk in _chunks(val)])
        calibrated, predicted = cross_calibrate(val.logits, targets, exclusive, seed)
        assessment = Assessment(
            val.logits.sigmoid(), beta, calibrated, predicted, percentile, score, percentile < rate
        )
        return posthoc.eval(), assessment

    def forward(self, outputs: Outputs, false_alarm_rate: float | None = None) -> Assessment:
        """Assess one batch. `false_alarm_rate` replaces the one that was given to `fit`."""
        rate = self.false_alarm_rate if false_alarm_rate is None else checked_rate(false_alarm_rate)
        calibrated, predicted = self.calibration(outputs.logits)
        percentile, score = self.familiarity(outputs)
        beta = self.estimator(outputs)
        return Assessment(
            outputs.logits.sigmoid(), beta, calibrated, predicted, percentile, score, percentile < rate
        )

    @torch.no_grad()
    def assess(self, outputs: Outputs, false_alarm_rate: float | None = None) -> Assessment:
        """Assess a whole split, in chunks, so that the working memory stays bounded."""
        return Assessment.joined([self(chunk, false_alarm_rate) for chunk in _chunks(outputs)])

    def settings(self) -> dict[str, Any]:
        """What `from_state` needs beside the tensors, as plain values."""
        return {
            "estimator": self.estimator_name,
            "false_alarm_rate": self.false_alarm_rate,
            "exclusive": self.calibration.exclusive,
        }

    @classmethod
    def from_state(cls, settings: Mapping[str, Any], state: Mapping[str, Tensor]) -> Self:
        calibration = Calibration(len(state["calibration.slope"]), settings["exclusive"])
        calibration.load_state_dict(_part(state, "calibration."))
        estimator = load_estimator(settings["estimator"], _part(state, "estimator."))
        familiarity = Familiarity.from_state(_part(state, "familiarity."))
        return cls(
            settings["estimator"], estimator, calibration, familiarity, settings["false_alarm_rate"]
        ).eval()


def checked_rate(false_alarm_rate: object) -> float:
    if not (isinstance(false_alarm_rate, Real) and 0 <= float(false_alarm_rate) < 1):
        raise LabelwiseError(
            f"false_alarm_rate is a share from 0 to below 1, such as 0.05 for 5 %; got {false_alarm_rate!r}."
        )
    return float(false_alarm_rate)


def _chunks(outputs: Outputs) -> list[Outputs]:
    return [outputs[start : start + ROWS_AT_ONCE] for start in range(0, max(len(outputs), 1), ROWS_AT_ONCE)]


def _joined_betas(parts: list[Beta | None]) -> Beta | None:
    betas = [beta for beta in parts if beta is not None]
    if not betas:
        return None
    return Beta.from_log(torch.cat([beta.log_a for beta in betas]), torch.cat([beta.log_b for beta in betas]))


def _part(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
