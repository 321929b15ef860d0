"""`experiment=questions`: mAP against the number of answers, for each way of choosing what to ask."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

import numpy as np
import torch
from torch import Tensor, nn

from labelwise import console
from labelwise.data.manifest import UNKNOWN
from labelwise.errors import LabelwiseError
from labelwise.metrics.ranking import average_precisions
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR, fit_estimator
from labelwise.uncertainty.folds import shuffled_rows
from labelwise.uncertainty.logistic import fit_logistic
from labelwise.uncertainty.outputs import Outputs
from labelwise.uncertainty.questions import choose_questions
from labelwise.uncertainty.selection import Sketch

Score = Callable[[Beta], Tensor]

# Answers a label in each round. With 80 labels they come to 7,200 after five rounds, and 14,400 after all.
ROUNDS = (10, 10, 20, 20, 30, 45, 45)
SCORES: dict[str, Score] = {
    "share": attrgetter("epistemic_share"),
    "control": attrgetter("total"),
    "mixture": attrgetter("epistemic"),  # The product of the two
}

_COMPONENTS = 160

Point = dict[str, float]  # The known cells, the images that have any, and the mAP


def study(run: RunFolder, start: int = 100) -> None:
    """Hide the labels of all but `start` random training images, and ask for them: `questions.json`."""
    train, val, seed = run.predictions("train").outputs, run.predictions("val").outputs, run.settings().seed
    if not (isinstance(start, int) and 1 < start < len(train)):
        raise LabelwiseError(
            f"study.start={start} must lie between 1 and the {len(train):,} training images."
        )
    heads, order = Heads.of(train, val), shuffled_rows(len(train), seed)
    sketches = Sketch(train.last_input.shape[1])(train.last_input - train.last_input.mean(0))
    curves = {
        name: list(_rounds(heads, heads.whole(order[:start]), sketches, SCORES.get(name), seed))
        for name in console.progress([*SCORES, "random"], "Asking and refitting")
    }
    # As many cells as in each round, and then on to all the images.
    sizes = [*accumulate(ROUNDS, initial=start)]
    sizes += np.geomspace(sizes[-1], len(train), 5).round().astype(int)[1:].tolist()
    whole = (heads.whole(order[:size]) for size in sorted({min(size, len(train)) for size in sizes}))
    curves["whole_images"] = [heads.point(heads.fit(known), known) for known in whole]
    run.write_json("questions", {"curves": curves})


@dataclass(frozen=True)
class Heads:
    """Ridge logistic heads on the pooled features' principal components, which refit in a second."""

    inputs: Tensor
    targets: Tensor
    val_inputs: Tensor
    val_targets: Tensor

    @classmethod
    def of(cls, train: Outputs, val: Outputs) -> "Heads":
        assert train.targets is not None
        assert val.targets is not None
        axes = torch.linalg.eigh(train.last_input.T.cov()).eigenvectors[:, -_COMPONENTS:]
        return cls(train.last_input @ axes, train.targets, val.last_input @ axes, val.targets)

    def whole(self, rows: Tensor) -> Tensor:
        """The targets with all but these images unknown."""
        known = torch.full_like(self.targets, UNKNOWN)
        known[rows] = self.targets[rows]
        return known

    def fit(self, known: Tensor) -> nn.Linear:
        seen = (known != UNKNOWN).any(1)
        return fit_logistic(self.inputs[seen], known[seen])

    def beta(self, head: nn.Linear, known: Tensor, seed: int) -> Beta:
        pool = Outputs(head(self.inputs), self.inputs, targets=known)
        beta: Beta = fit_estimator(DEFAULT_ESTIMATOR, pool[(known != UNKNOWN).any(1)], seed)(pool)
        return beta

    def point(self, head: nn.Linear, known: Tensor) -> Point:
        cells = known != UNKNOWN
        mean_ap = average_precisions(head(self.val_inputs).numpy(), self.val_targets.numpy())["map"]
        return {"cells": int(cells.sum()), "images": int(cells.any(1).sum()), "map": mean_ap}


def _rounds(heads: Heads, known: Tensor, sketches: Tensor, score: Score | None, seed: int) -> Iterator[Point]:
    """The start, and the state after each round. With no `score`, each label's images are drawn at random."""
    random, head = torch.Generator().manual_seed(seed), heads.fit(known)
    yield heads.point(head, known)
    for answers in ROUNDS:
        scores = score(heads.beta(head, known, seed)) if score else torch.randn(known.shape, generator=random)
        askable, count = (known == UNKNOWN) & (heads.targets != UNKNOWN), answers * known.shape[1]
        asked = choose_questions(scores, askable, sketches, count)
        rows, labels = torch.tensor(asked, dtype=torch.long).reshape(-1, 2).T
        known[rows, labels] = heads.targets[rows, labels]
        head = heads.fit(known)
        yield heads.point(head, known)
