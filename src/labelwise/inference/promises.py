"""A promise as the user asks for it, and as a model's held-out images grant it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from labelwise.errors import LabelwiseError
from labelwise.heads.held_out import HeldOut
from labelwise.inference import promise_messages as messages
from labelwise.inference.promise_messages import Shortfall
from labelwise.model.assessment import Assessment
from labelwise.uncertainty import decisions
from labelwise.uncertainty.decisions import ANSWERS, WALKS


@dataclass(frozen=True)
class Grant:
    """What the user gets. The thresholds lie on the calibrated probability."""

    yes: Tensor  # (K,): from here up. Infinite where no cell is answered yes
    no: Tensor  # (K,): below this, which is never above `yes`. 0 where no cell is answered no
    promised: dict[str, Any]  # As `Assessment.promised`
    text: str
    shortfalls: list[Shortfall]

    def decide(self, calibrated: Tensor, is_ood: Tensor) -> Tensor:
        return decisions.decide(calibrated, is_ood, self.yes, self.no)

    def applied(self, assessment: Assessment) -> Assessment:
        codes = self.decide(*map(torch.from_numpy, (assessment.calibrated, assessment.is_ood))).numpy()
        decision = np.select([codes == code for code in ANSWERS], [*ANSWERS.values()], "")
        return replace(assessment.with_columns(decision=decision), promised=self.promised)


@dataclass(frozen=True)
class Promise:
    """What the user asks for."""

    precision: float | None
    recall: float | None
    per_label: bool = False

    @classmethod
    def of(cls, precision: object, recall: object, per_label: bool) -> Self | None:
        if precision is not None or recall is not None:
            return cls(_checked_share("precision", precision), _checked_share("recall", recall), per_label)
        if per_label:
            raise LabelwiseError("A promise for each label needs a precision, a recall or both, such as 0.9.")
        return None

    def granted(self, held_out: HeldOut, labels: Sequence[str], false_alarm_rate: float) -> Grant:
        covered, phrases, shortfalls, walks = held_out.covered.nonzero()[:, 0].tolist(), [], [], {}
        promised: dict[str, Any] = dict.fromkeys(WALKS)
        for name, walk in WALKS.items():
            walks[name] = dict.fromkeys(range(len(labels)), held_out.walk(name, false_alarm_rate, []))
            if not (level := getattr(self, name)):
                continue
            own = (
                decisions.label_walks(walk, held_out.familiar(false_alarm_rate), level)
                if self.per_label
                else {}
            )
            others = [column for column in covered if column not in own]
            shared = held_out.walk(name, false_alarm_rate, others)
            walks[name] |= dict.fromkeys(others, shared) | own
            each, together = [labels[column] for column in own], [labels[column] for column in others]
            if shared.best < level and (together or not each):
                flawless = held_out.walk("recall", false_alarm_rate, others)
                shortfalls.append(Shortfall(name, level, together if own else [], shared, flawless, held_out))
                together = []
            if each or together:
                promised[name] = {"level": level, "each": each, "together": together}
            phrases.append(messages.scope(name, level, each, together, self.per_label))
        found = [
            decisions.thresholds(
                walks["precision"][column], self.precision, walks["recall"][column], self.recall
            )
            for column in range(len(labels))
        ]
        yes, no = torch.tensor(found).T.contiguous()
        return Grant(yes, no, promised, "\n".join(phrases), shortfalls)


def _checked_share(name: str, share: object) -> float | None:
    if share is None:
        return None
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise LabelwiseError(f"A {name} is a share above 0 and below 1, such as 0.9 for 90 %; got {share!r}.")
    return float(share)
