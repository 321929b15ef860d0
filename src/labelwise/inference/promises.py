"""A promise as the user asks for it, and as a model's held-out images grant it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from labelwise.errors import LabelwiseError
from labelwise.heads.held_out import HeldOut
from labelwise.inference.promise_messages import Scope, Shortfall, none_earned
from labelwise.inference.verdicts import ACCEPT, WITHDRAWN, Verdict, verdict_lines
from labelwise.model.assessment import Assessment
from labelwise.uncertainty import decisions
from labelwise.uncertainty.decisions import ANSWERS, WALKS, Walk


@dataclass(frozen=True)
class Grant:
    """What the user gets. The thresholds lie on the calibrated probability."""

    yes: Tensor  # (K,): from here up. Infinite where no cell is answered yes
    no: Tensor  # (K,): below this, which is never above `yes`. 0 where no cell is answered no
    scopes: dict[str, Scope]  # Of the precision and the recall, as far as they were asked for
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # By label; none for a pooled promise
    shortfalls: list[Shortfall] = field(default_factory=list)

    @property
    def promised(self) -> dict[str, Any]:
        """As `Assessment.promised`."""
        scopes = dict.fromkeys(WALKS) | {name: scope.plain() for name, scope in self.scopes.items()}
        verdicts = {label: verdict.plain() for label, verdict in self.verdicts.items()}
        return scopes | ({"labels": verdicts} if verdicts else {})

    @property
    def stands(self) -> bool:
        """Whether anything is promised."""
        return any(scope.each or scope.together for scope in self.scopes.values())

    @property
    def text(self) -> str:
        return "\n".join([*map(str, self.scopes.values()), *verdict_lines(self.verdicts)])

    def warnings(self) -> list[str]:
        """Of what was asked for, and cannot be promised."""
        scope = self.scopes.get("precision")
        unearned = [none_earned(scope.level)] if scope and scope.per_label and not scope.each else []
        return [*unearned, *map(str, self.shortfalls)]

    def withdrawn(self, labels: Collection[str]) -> Self:
        """For a batch in which these labels are not as they were. The thresholds stay."""
        scopes = {name: scope.without(labels) for name, scope in self.scopes.items()}
        lost = {label: Verdict(WITHDRAWN) for label, it in self.verdicts.items() if it.word == ACCEPT}
        verdicts = self.verdicts | {label: lost[label] for label in labels if label in lost}
        return replace(self, scopes=scopes, verdicts=verdicts)

    def decide(self, calibrated: Tensor, is_ood: Tensor) -> Tensor:
        return decisions.decide(calibrated, is_ood, self.yes, self.no)

    def applied(self, assessment: Assessment) -> Assessment:
        codes = self.decide(*map(torch.from_numpy, (assessment.calibrated, assessment.is_ood))).numpy()
        decision = np.select([codes == code for code in ANSWERS], [*ANSWERS.values()], "")
        return assessment.with_columns(decision=decision)


@dataclass(frozen=True)
class Promise:
    """What the user asks for."""

    precision: float | None
    recall: float | None
    per_label: bool = True

    @classmethod
    def of(cls, precision: object, recall: object, per_label: bool) -> Self | None:
        if precision is None and recall is None:
            return None
        return cls(_checked_share("precision", precision), _checked_share("recall", recall), per_label)

    def granted(self, held_out: HeldOut, labels: Sequence[str], false_alarm_rate: float) -> Grant:
        levels = {"precision": self.precision, "recall": self.recall}
        asked = {
            name: _Part.of(name, level, self.per_label, held_out, labels, false_alarm_rate)
            for name, level in levels.items()
            if level
        }
        no_walk = held_out.walk("recall", false_alarm_rate, [])

        def walk(name: str, column: int) -> Walk:
            return asked[name].walks.get(column, no_walk) if name in asked else no_walk

        found = [
            decisions.thresholds(walk("precision", k), self.precision, walk("recall", k), self.recall)
            for k in range(len(labels))
        ]
        yes, no = torch.tensor(found).T.contiguous()
        scopes = {name: part.scope for name, part in asked.items()}
        verdicts = next((part.verdicts for part in asked.values()), {})
        return Grant(yes, no, scopes, verdicts, [it.shortfall for it in asked.values() if it.shortfall])


@dataclass(frozen=True)
class _Part:
    """A grant's precision, or its recall."""

    walks: dict[int, Walk]  # By column
    scope: Scope
    verdicts: dict[str, Verdict]
    shortfall: Shortfall | None = None

    @classmethod
    def of(
        cls, name: str, level: float, per_label: bool, held_out: HeldOut, labels: Sequence[str], rate: float
    ) -> Self:
        own: dict[int, Walk] = {}
        verdicts: dict[str, Verdict] = {}
        if per_label:
            alone = held_out.label_walks(name, rate, level)
            own, verdicts = alone.own, {label: Verdict.of(k, alone) for k, label in enumerate(labels)}
        scope = Scope(name, level, per_label, each=[labels[k] for k in own], together=[])
        others = [k for k in held_out.covered.nonzero()[:, 0].tolist() if k not in own]
        # A shared precision would have a label say yes on the strength of the others.
        if (per_label and name == "precision") or (own and not others):
            return cls(own, scope, verdicts)
        shared, names = held_out.walk(name, rate, others), [labels[k] for k in others]
        if shared.best >= level:
            return cls(own | dict.fromkeys(others, shared), replace(scope, together=names), verdicts)
        flawless = held_out.walk("recall", rate, others)
        return cls(
            own, scope, verdicts, Shortfall(name, level, names if own else [], shared, flawless, held_out)
        )


def _checked_share(name: str, share: object) -> float | None:
    if share is None:
        return None
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise LabelwiseError(f"A {name} is a share above 0 and below 1, such as 0.9 for 90 %; got {share!r}.")
    return float(share)
