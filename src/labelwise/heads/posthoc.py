"""Everything that is fitted after training: the Beta's estimator, the calibration and familiarity."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import torch
from torch import Tensor, nn

from labelwise import console
from labelwise.config import FALSE_ALARM_RATE, EstimatorChoice, FamiliarityBasis, OwnEstimator
from labelwise.errors import LabelwiseError, listed
from labelwise.heads.estimators import estimator_kind, fit_chosen
from labelwise.heads.held_out import HeldOut
from labelwise.heads.spec import HeadSpec
from labelwise.ood.familiarity import Familiarity
from labelwise.uncertainty.calibration import Calibration, cross_calibrate
from labelwise.uncertainty.estimators import Estimator, load_estimator
from labelwise.uncertainty.estimators.last_layer import Constant
from labelwise.uncertainty.outputs import Columns, Outputs, join_batches
from labelwise.uncertainty.untaught import Untaught

BETA_COLUMNS = ("aleatoric", "epistemic", "a", "b")
_NAMES = "names"  # In place of an estimator's name


class PostHoc(nn.Module):
    """Assesses a forward pass's `Outputs`, each image on its own.

    The columns are those of an `Assessment`, and the raw `familiarity_score`. With `estimator=trained` on a
    head that has no Beta, the Beta's are left out.
    """

    def __init__(
        self,
        choice: EstimatorChoice,
        estimator: Estimator,
        calibration: Calibration,
        familiarity: Familiarity | None,
        untaught: Untaught,
        false_alarm_rate: float,
        is_validated: bool = True,
    ) -> None:
        super().__init__()
        self.is_validated = is_validated  # If not, the columns that need validation images mean nothing
        self.choice, self.false_alarm_rate = choice, checked_rate(false_alarm_rate)
        self.untaught, self.held_out = untaught, HeldOut.none(untaught.mask)  # Until it is given some
        self.estimator, self.calibration, self.familiarity = estimator, calibration, familiarity

    @property
    def estimator_name(self) -> str:
        return str(self.choice)

    @classmethod
    def of_names(cls, labels: int, variance: Tensor | float) -> Self:
        """For a model that has seen no labelled image. `variance` is that of its logits."""
        untaught = Untaught.among(torch.empty(0, labels), has_names=True)
        return cls(
            _NAMES, Constant(variance=variance), Calibration(labels), None, untaught, 0.0, False
        ).eval()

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
        untaught: Untaught,
        spec: HeadSpec | None = None,
        basis: FamiliarityBasis = "energy and neighbours",
        is_unseen: bool = True,
    ) -> tuple[Self, Columns]:
        """Fit every part, and assess the validation images, each by parts that were fitted without its group.

        Unless `val` `is_unseen` by the model, its logits flatter, and nothing is fitted on them.
        `spec` is how the model's head was fitted, for an estimator that fits it again.
        """
        rate, known = checked_rate(false_alarm_rate) if len(val) else 0.0, val.targets if is_unseen else None
        targets = torch.full_like(val.logits, -1) if known is None else untaught.hidden_in(known)
        logits, fitted = untaught.ruled_out(val.logits), fit_chosen(estimator, train, spec, seed)
        familiarity, percentile, score = Familiarity.fit(
            train, val, seed, basis if is_unseen else "neighbours"
        )
        calibration = Calibration.fit(logits, targets, exclusive)
        posthoc = cls(estimator, fitted, calibration, familiarity, untaught, rate, len(val) > 0)
        if FALSE_ALARM_RATE < rate < 1 / (len(val) + 1):  # The default is meant to lie beyond them.
            console.warn(
                f"A false-alarm rate of {rate:g} takes {math.ceil(1 / rate) - 1:,} held-out images to "
                f"check, and there are {len(val):,}. is_ood rests on an extrapolated threshold."
            )
        tags = posthoc._tags(*cross_calibrate(logits, targets, val.units, exclusive, seed))
        beliefs = join_batches(map(posthoc._belief, val.chunks()), len(val))
        return posthoc.eval(), beliefs | tags | _of_image(percentile, score, rate)

    def forward(self, outputs: Outputs, false_alarm_rate: float | None = None) -> Columns:
        """Assess one batch. `false_alarm_rate` replaces the one that was given to `fit`."""
        tags = self._tags(*self.calibration(self.untaught.ruled_out(outputs.logits)))
        percentile, score = (
            self.familiarity(outputs) if self.familiarity else [torch.ones_like(outputs.logits[:, 0])] * 2
        )
        return self._belief(outputs) | tags | _of_image(percentile, score, self.rate(false_alarm_rate))

    @torch.no_grad()
    def assess(self, outputs: Outputs, false_alarm_rate: float | None = None) -> Columns:
        """Assess a whole split, in chunks, so that the working memory stays bounded."""
        return join_batches((self(chunk, false_alarm_rate) for chunk in outputs.chunks()), len(outputs))

    def rate(self, false_alarm_rate: float | None) -> float:
        return self.false_alarm_rate if false_alarm_rate is None else checked_rate(false_alarm_rate)

    def _belief(self, outputs: Outputs) -> Columns:
        beta = self.estimator(outputs)
        beta = beta and self.untaught.widened(beta)
        of_beta = {} if beta is None else {name: getattr(beta, name) for name in BETA_COLUMNS}
        return {"probability": self.untaught.probability(outputs.logits)} | of_beta

    def _tags(self, calibrated: Tensor, predicted: Tensor) -> Columns:
        if not self.calibration.exclusive:  # Or they would no longer add up to 1
            calibrated = self.untaught.calibrated(calibrated)
        return {"calibrated": calibrated, "predicted": predicted & ~self.untaught.mask}

    def tensors(self) -> Columns:
        """What `from_state` takes. The held-out images are no buffers, or an export would hold them."""
        return self.state_dict() | {
            f"held_out.{name}": value for name, value in self.held_out.tensors().items()
        }

    def settings(self) -> dict[str, Any]:
        """What `from_state` needs beside the tensors, as plain values."""
        return {
            "estimator": self.choice if isinstance(self.choice, str) else self.choice.plain(),
            "false_alarm_rate": self.false_alarm_rate,
            "exclusive": self.calibration.exclusive,
            "is_validated": self.is_validated,
        }

    @classmethod
    def from_state(cls, settings: Mapping[str, Any], state: Mapping[str, Tensor]) -> Self:
        if settings["estimator"] == _NAMES:
            return cls.of_names(len(state["calibration.slope"]), state["estimator.variance"])
        calibration = Calibration(len(state["calibration.slope"]), settings["exclusive"])
        calibration.load_state_dict(_part(state, "calibration."))
        stored = settings["estimator"]
        choice = stored if isinstance(stored, str) else OwnEstimator.parse(stored)
        estimator = load_estimator(estimator_kind(choice), _part(state, "estimator."))
        familiarity = Familiarity.from_state(_part(state, "familiarity."))
        parts = estimator, calibration, familiarity, Untaught(**_part(state, "untaught."))
        posthoc = cls(choice, *parts, settings["false_alarm_rate"], settings.get("is_validated", True))
        posthoc.held_out = HeldOut(**_part(state, "held_out."))
        return posthoc.eval()


def name_untaught(labels: Sequence[str], untaught: Untaught) -> None:
    if names := [label for label, is_one in zip(labels, untaught.mask.tolist(), strict=True) if is_one]:
        console.warn(
            f"Training cannot teach {listed(names, 20)}: no training image is known to have such a label, or "
            "none to lack it. It is never predicted, and under a promise it is always ask. Label some images "
            "for it, and train again."
        )


def checked_rate(false_alarm_rate: object) -> float:
    if not (isinstance(false_alarm_rate, Real) and 0 <= float(false_alarm_rate) < 1):
        raise LabelwiseError(
            f"false_alarm_rate is a share from 0 to below 1, such as 0.05 for 5 %; got {false_alarm_rate!r}."
        )
    return float(false_alarm_rate)


def _of_image(percentile: Tensor, score: Tensor, rate: float) -> Columns:
    return {"familiarity": percentile, "is_ood": percentile < rate, "familiarity_score": score}


def _part(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
