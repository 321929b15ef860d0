"""Outlier detectors on the validation logits, as in Wang et al. 2021. Higher in distribution."""

import torch
from sklearn import ensemble, neighbors
from torch import Tensor

from labelwise.ood.detector import Detector, NotApplicableError, checked_count
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.outputs import Outputs


class LocalOutlierFactor(Detector):
    """Minus the local outlier factor (Breunig et al. 2000), among at most `store` images."""

    fitted_on = "val"

    def __init__(self, neighbours: int = 20, store: int = 10_000) -> None:
        self.neighbours = checked_count("neighbours", neighbours)
        self.store = checked_count("store", store)

    def fit(self, known: Outputs, seed: int) -> None:
        logits = known.logits[some_rows(len(known), self.store, seed)]
        if len(logits) <= self.neighbours:
            raise NotApplicableError(f"there are too few validation images for {self.neighbours} neighbours")
        self.model = neighbors.LocalOutlierFactor(self.neighbours, novelty=True).fit(logits.numpy())

    def score(self, outputs: Outputs) -> Tensor:
        return torch.from_numpy(self.model.score_samples(outputs.logits.numpy()))


class IsolationForest(Detector):
    """Minus the anomaly score of an isolation forest (Liu et al. 2008)."""

    fitted_on = "val"

    def __init__(self, trees: int = 100) -> None:
        self.trees = checked_count("trees", trees)

    def fit(self, known: Outputs, seed: int) -> None:
        if len(known) < 2:
            raise NotApplicableError("there are too few validation images")
        forest = ensemble.IsolationForest(n_estimators=self.trees, random_state=seed % 2**32)
        self.model = forest.fit(known.logits.numpy())

    def score(self, outputs: Outputs) -> Tensor:
        return torch.from_numpy(self.model.score_samples(outputs.logits.numpy()))
