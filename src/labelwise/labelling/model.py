"""The model that chooses the questions: the head that Finish trains, on the answers so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
import torch
from torch import Tensor

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.heads.fitting import fit_head
from labelwise.labelling.answers import Answers
from labelwise.labelling.images import Images
from labelwise.model.features import Rows
from labelwise.model.named_head import NamedHead
from labelwise.model.probe import Probe

# A head goes on from the last, in a third of the epochs, until the images outgrow those that scaled it.
_WARM_EPOCHS, _MOST_GROWTH = 1 / 3, 1.25


def answered_rows(answers: Answers, pool: Images, split: str) -> Rows:
    """The images of a split that have features and a known label, in a random order."""
    is_known = (answers.cells[: len(pool)] > UNKNOWN).any(1) & (answers.splits[: len(pool)] == split)
    return pool.in_random_order(is_known & pool.features.ready)


def fitted_head(
    pool: Images, labels: Sequence[str], rows: Rows, targets: np.ndarray, start: Probe | None = None
) -> Probe:
    spec = pool.spec(labels)
    if start and spec.epochs:
        spec = replace(spec, epochs=math.ceil(spec.epochs * _WARM_EPOCHS))
    return fit_head(spec, pool.table(rows), torch.from_numpy(targets), start=start)


@dataclass(frozen=True, eq=False)
class Model:
    labels: tuple[str, ...]
    head: Probe
    scaled_by: int  # How many images the head began with
    taught: frozenset[str]  # The labels with a name, or a yes and a no, to learn from
    rows: Rows  # The images that had features
    logits: Tensor  # For those
    mean: Tensor  # Of their features

    @classmethod
    def fit(cls, answers: Answers, pool: Images, last: "Model | None" = None) -> Self | None:
        if len(train := answered_rows(answers, pool, "train")) < 2:
            return None
        if last and (last.labels != answers.labels or len(train) > _MOST_GROWTH * last.scaled_by):
            last = None
        targets, rows = answers.targets[train], np.flatnonzero(pool.features.ready)
        head = fitted_head(pool, answers.labels, train, targets, last.head if last else None)
        table = pool.features.table if len(rows) == len(pool) else pool.table(rows)
        has_both = (targets == PRESENT).any(0) & (targets == ABSENT).any(0)
        taught = frozenset(compress(answers.labels, has_both | isinstance(head.head, NamedHead)))
        scaled_by, logits = last.scaled_by if last else len(train), head.outputs(table).logits
        return cls(answers.labels, head, scaled_by, taught, rows, logits, table.pooled.mean(0))
