"""The quick model that chooses the questions: a logistic layer on the pooled features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.labelling.answers import Answers
from labelwise.labelling.pool import Pool
from labelwise.model.features import Rows
from labelwise.uncertainty.logistic import USUAL_RIDGE, fit_logistic


def answered_rows(answers: Answers, pool: Pool, split: str) -> Rows:
    """The images of a split that have features and a known label, in a random order."""
    is_known = (answers.cells[: len(pool)] > UNKNOWN).any(1) & (answers.splits[: len(pool)] == split)
    return pool.in_random_order(is_known & pool.features.ready)


def fit_layer(pool: Pool, rows: Rows, targets: np.ndarray) -> nn.Linear:
    return fit_logistic(pool.features.table.pooled[rows], torch.from_numpy(targets), USUAL_RIDGE)


@dataclass(frozen=True, eq=False)
class Model:
    labels: tuple[str, ...]
    layer: nn.Linear
    taught: frozenset[str]  # The labels with a yes and a no to learn from
    rows: Rows  # The images that had features
    logits: Tensor  # For those
    mean: Tensor  # Of their features

    @classmethod
    def fit(cls, answers: Answers, pool: Pool) -> Self | None:
        if len(train := answered_rows(answers, pool, "train")) < 2:
            return None
        targets, pooled = answers.targets[train], pool.features.table.pooled
        layer, rows = fit_layer(pool, train, targets), np.flatnonzero(pool.features.ready)
        features = pooled if len(rows) == len(pool) else pooled[rows]
        has_both = (targets == PRESENT).any(0) & (targets == ABSENT).any(0)
        taught = frozenset(label for label, has in zip(answers.labels, has_both, strict=True) if has)
        return cls(answers.labels, layer, taught, rows, layer(features), features.mean(0))
