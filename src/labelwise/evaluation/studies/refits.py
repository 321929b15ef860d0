"""The run's head trained again on other rows, and the estimators fitted to the result."""

import torch
from torch import Tensor

from labelwise.runs.folder import Config
from labelwise.training.refit import refit_head
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.estimators import ESTIMATORS, fit_estimator
from labelwise.uncertainty.heads import LINKS, Head
from labelwise.uncertainty.outputs import Outputs


def refit(
    config: Config, inputs: Tensor, targets: Tensor, measured: Tensor, seed: int
) -> tuple[Outputs, Outputs]:
    """A fresh head's outputs for its training inputs, and for the `measured` ones."""
    head = refit_head(config, inputs, targets, seed)
    return _outputs(head, inputs, targets), _outputs(head, measured)


def estimated_betas(train: Outputs, measured: Outputs, seed: int) -> dict[str, Beta]:
    """Every estimator's Beta. `trained` is left out for a head that has none."""
    betas = {name: fit_estimator(name, train, seed)(measured) for name in ESTIMATORS}
    return {name: beta for name, beta in betas.items() if beta is not None}


@torch.no_grad()
def _outputs(head: Head, inputs: Tensor, targets: Tensor | None = None) -> Outputs:
    logits, beta = LINKS[head.link](head(inputs))
    a, b = (None, None) if beta is None else (beta.a, beta.b)
    return Outputs(logits, inputs, a, b, targets=targets)
