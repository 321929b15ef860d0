"""The run's head trained again on other rows, and the estimators fitted to the result."""

from dataclasses import dataclass, replace

from torch import Tensor

from labelwise.model.classifier import read_head
from labelwise.training.refit import HeadTraining
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.estimators import ESTIMATORS, fit_estimator
from labelwise.uncertainty.outputs import Outputs


@dataclass(frozen=True)
class Refits:
    """Fresh heads, each trained on some rows of `inputs` and then applied to the `measured` inputs."""

    heads: HeadTraining
    seed: int
    inputs: Tensor
    targets: Tensor
    measured: Tensor

    def outputs(self, rows: Tensor | slice, seed_offset: int = 0) -> tuple[Outputs, Outputs]:
        """One head's outputs for its training inputs, and for the measured ones."""
        inputs, targets = self.inputs[rows], self.targets[rows]
        head = self.heads.fit(inputs, targets, self.seed + seed_offset)
        return replace(read_head(head, inputs), targets=targets), read_head(head, self.measured)

    def betas(self, rows: Tensor | slice = slice(None)) -> dict[str, Beta]:
        return estimated_betas(*self.outputs(rows), self.seed)


def estimated_betas(train: Outputs, measured: Outputs, seed: int) -> dict[str, Beta]:
    """Every estimator's Beta. `trained` is left out for a head that has none."""
    betas = {name: fit_estimator(name, train, seed)(measured) for name in ESTIMATORS}
    return {name: beta for name, beta in betas.items() if beta is not None}
