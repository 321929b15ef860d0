"""A promise as the user asks for it, and as a model's held-out images grant it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labelwise.errors import LabelwiseError
from labelwise.heads.held_out import HeldOut
from labelwise.inference.promise_messages import Scope, Shortfall, in_few_groups, none_earned
from labelwise.inference.verdicts import ACCEPT, WITHDRAWN, Verdict, verdict_lines
from labelwise.model.assessment import Assessment
from labelwise.uncertainty import decisions
from labelwise.uncertainty.decisions import ANSWERS, WALKS, Walk


@dataclass(frozen=True)
class Grant:
    """What the user gets. The thresholds lie on the calibrated probability."""

    yes: Tensor  # (K,): from here up. Infinite where no cell is answered yes
    no: Tensor  # (K,): below this, which is never above `yes`. 0 where no cell is answered no
    usual: dict[str, NDArray[np.int64]]  # For each answer, how many held-out cells get it, (K,)
    scopes: dict[str, Scope]  # Of the precision and the recall, as far as they were asked for
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # By label; none for a pooled promise
    shortfalls: list[Shortfall] = field(default_factory=list)  # Of shared bounds
    unearned: list[str] = field(default_factory=list)  # Warnings of labels that lack their own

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
        shortfalls = [part.shortfall for part in asked.values() if part.shortfall]
        unearned = [warning for part in asked.values() for warning in part.unearned]
        codes = decisions.decide(held_out.calibrated, held_out.familiarity < false_alarm_rate, yes, no)
        usual = {it: ((codes == code) & held_out.known).sum(0).numpy() for code, it in ANSWERS.items()}
        return Grant(yes, no, usual, scopes, verdicts, shortfalls, unearned)


@dataclass(frozen=True)
class _Part:
    """A grant's precision, or its recall."""

    walks: dict[int, Walk]  # By column
    scope: Scope
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    unearned: list[str] = field(default_factory=list)
    shortfall: Shortfall | None = None

    @classmethod
    def of(
        cls, name: str, level: float, per_label: bool, held_out: HeldOut, labels: Sequence[str], rate: float
    ) -> Self:
        covered = held_out.covered.nonzero()[:, 0].tolist()
        part = cls({}, Scope(name, level, per_label, each=[], together=[]))
        if not per_label:
            return part.with_shared(covered, held_out, labels, rate)
        alone = held_out.label_walks(name, rate, level)
        scope = replace(part.scope, each=[labels[k] for k in alone.own])
        verdicts = {label: Verdict.of(k, alone) for k, label in enumerate(labels)}
        # No precision is shared, or a label would say yes on the strength of the others.
        if name == "precision":
            return cls(alone.own, scope, verdicts, [] if alone.own else [none_earned(level)])
        lumpy = [labels[k] for k in covered if k not in alone.own and k not in alone.lacks]
        part = cls(alone.own, scope, verdicts, [in_few_groups(level, lumpy)] if lumpy else [])
        rare = [k for k in covered if k in alone.lacks]
        return part.with_shared(rare, held_out, labels, rate) if rare or not covered else part

    def with_shared(self, columns: list[int], held_out: HeldOut, labels: Sequence[str], rate: float) -> Self:
        """With one bound for these labels together."""
        name, level, names = self.scope.name, self.scope.level, [labels[k] for k in columns]
        if (shared := held_out.walk(name, rate, columns)).best >= level:
            walks = self.walks | dict.fromkeys(columns, shared)
            return replace(self, walks=walks, scope=replace(self.scope, together=names))
        whose = names if len(names) < held_out.covered.sum() else []
        flawless = held_out.walk("recall", rate, columns)
        return replace(self, shortfall=Shortfall(name, level, whose, shared, flawless, held_out))


def _checked_share(name: str, share: object) -> float | None:
    if share is None:
        return None
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise LabelwiseError(f"A {name} is a share above 0 and below 1, such as 0.9 for 90 %; got {share!r}.")
    return float(share)
