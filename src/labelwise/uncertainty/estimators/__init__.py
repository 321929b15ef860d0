"""Where a + b comes from. Every estimator keeps the model's logit and chooses the Beta's strength."""

from collections.abc import Mapping

import torch
from torch import Tensor

from labelwise.errors import LabelwiseError, require_choice
from labelwise.uncertainty.estimators.base import Estimator, Trained
from labelwise.uncertainty.estimators.ensemble import Ensemble, match_moments
from labelwise.uncertainty.estimators.last_layer import Blend, Laplace, Sandwich
from labelwise.uncertainty.outputs import Outputs

__all__ = ["DEFAULT_ESTIMATOR", "ESTIMATORS", "Estimator", "fit_estimator", "load_estimator", "match_moments"]

_CLASSES: dict[str, type[Estimator]] = {
    "trained": Trained,
    "laplace": Laplace,
    "sandwich": Sandwich,
    "ensemble": Ensemble,
    "blend": Blend,
}
ESTIMATORS = tuple(_CLASSES)
DEFAULT_ESTIMATOR = "blend"


@torch.no_grad()
def fit_estimator(name: str, train: Outputs, seed: int = 0) -> Estimator:
    """Fit on the model's outputs for its own training images, with their targets."""
    require_choice("estimator", name, ESTIMATORS)
    if train.targets is None or not len(train):
        raise LabelwiseError(f"estimator={name} needs the training images and their targets.")
    return _CLASSES[name].fit(train, train.targets, torch.Generator().manual_seed(seed))


def load_estimator(name: str, state_dict: Mapping[str, Tensor]) -> Estimator:
    require_choice("estimator", name, ESTIMATORS)
    return _CLASSES[name](**state_dict)
