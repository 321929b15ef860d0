"""What a promise's answers leave to a person, and what they get wrong unseen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.heads.held_out import HeldOut
from labelwise.inference.promises import Promise
from labelwise.metrics.ranking import Array
from labelwise.uncertainty.decisions import ASK, NO, YES
from labelwise.uncertainty.folds import cross_fitted, fold_numbers
from labelwise.uncertainty.outputs import Columns


@dataclass(frozen=True)
class Work:
    """Both are N × K. A share of nothing is NaN."""

    decisions: Array
    targets: Array

    @classmethod
    def cross_fitted(cls, promise: Promise, held_out: HeldOut, labels: Sequence[str], rate: float) -> Self:
        """Each fold of the held-out images, as answered by the thresholds that the other folds grant."""

        def answered(fold: Tensor) -> Columns:
            grant = promise.granted(held_out.take(~fold), labels, rate)
            return {"decisions": grant.decide(held_out.calibrated[fold], held_out.familiarity[fold] < rate)}

        decisions = cross_fitted(fold_numbers(held_out.units, seed=0), answered)["decisions"]
        return cls(decisions.numpy(), held_out.targets.numpy())

    def of_label(self, column: int) -> Self:
        return type(self)(self.decisions[:, [column]], self.targets[:, [column]])

    @property
    def yeses(self) -> int:
        """Those that can be checked."""
        return int(((self.decisions == YES) & (self.targets != UNKNOWN)).sum())

    @property
    def precision(self) -> float:
        return _share(self.targets[(self.decisions == YES) & (self.targets != UNKNOWN)] == PRESENT)

    @property
    def recall(self) -> float:
        """The share of the true tags that get a yes or an ask."""
        return _share(self.decisions[self.targets == PRESENT] != NO)

    @property
    def accepted(self) -> float:
        """The share of the true tags that get a yes."""
        return _share(self.decisions[self.targets == PRESENT] == YES)

    @property
    def ruled_out(self) -> float:
        return _share(self.decisions == NO)

    @property
    def asked(self) -> float:
        return _share(self.decisions == ASK)

    @property
    def questions(self) -> float:
        """For an image, on average."""
        return self.asked * int(self.decisions.shape[1])

    @property
    def is_finished(self) -> Array:
        """(N,): whether an image has nothing to ask."""
        finished: Array = (self.decisions != ASK).all(1)
        return finished

    @property
    def finished_wrongly(self) -> int:
        """How many of those images have a wrong or a missing tag."""
        wrong = (self.decisions == YES) & (self.targets == ABSENT)
        missing = (self.decisions == NO) & (self.targets == PRESENT)
        return int((wrong | missing)[self.is_finished].any(1).sum())


def _share(mask: Array) -> float:
    return float(mask.mean()) if mask.size else math.nan
