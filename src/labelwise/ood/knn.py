"""Cosine similarity to the k-th nearest training image (Sun et al. 2022). Higher in distribution."""

from torch import Tensor
from torch.nn.functional import normalize

from labelwise.ood.detector import Detector, checked_count
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.outputs import Outputs


class NearestNeighbours(Detector):
    """Searches the pooled features of at most `store` training images, drawn at random."""

    def __init__(self, neighbours: int = 10, store: int = 10_000) -> None:
        self.neighbours = checked_count("neighbours", neighbours)
        self.store = checked_count("store", store)

    def fit(self, known: Outputs, seed: int) -> None:
        self.stored = normalize(known.features[some_rows(len(known), self.store, seed)])

    def score(self, outputs: Outputs) -> Tensor:
        similarity = normalize(outputs.features) @ self.stored.T
        return similarity.topk(min(self.neighbours, len(self.stored))).values[:, -1]
