"""The run's head trained again on other rows, and the estimators fitted to the result."""

from dataclasses import replace

from torch import Tensor

from labelwise.model.classifier import read_head
from labelwise.training.refit import HeadTraining
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.estimators import ESTIMATORS, fit_estimator
from labelwise.uncertainty.outputs import Outputs


def refit(
    heads: HeadTraining, inputs: Tensor, targets: Tensor, measured: Tensor, seed: int
) -> tuple[Outputs, Outputs]:
    """A fresh head's outputs for its training inputs, and for the `measured` ones."""
    head = heads.fit(inputs, targets, seed)
    return replace(read_head(head, inputs), targets=targets), read_head(head, measured)


def estimated_betas(train: Outputs, measured: Outputs, seed: int) -> dict[str, Beta]:
    """Every estimator's Beta. `trained` is left out for a head that has none."""
    betas = {name: fit_estimator(name, train, seed)(measured) for name in ESTIMATORS}
    return {name: beta for name, beta in betas.items() if beta is not None}
