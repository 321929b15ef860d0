"""What a model can promise, from its held-out images."""

import torch

from labelwise.runs.predictions import Predictions
from labelwise.uncertainty.decisions import Promises


def promises_of(val: Predictions, false_alarm_rate: float) -> Promises:
    """From a run's stored validation split. `.thresholds(precision, recall)` are those that `predict` uses."""
    assert val.calibrated is not None and val.familiarity is not None
    familiar = val.familiarity >= false_alarm_rate
    return Promises.fit(torch.from_numpy(val.calibrated[familiar]), torch.from_numpy(val.targets[familiar]))
