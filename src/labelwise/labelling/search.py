"""Ranking images by words, or by likeness to one of them. Neither waits for a fit."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labelwise.labelling.groups import Mask
from labelwise.labelling.images import Images
from labelwise.model.features import Rows
from labelwise.model.named_head import NamePrior

_LOOKED_INTO = 200  # Reading every image's patches would take seconds.


@torch.no_grad()
def by_direction(images: Images, direction: Tensor, among: Mask) -> tuple[Rows, NDArray[np.float32]]:
    """The best first, and the logits that `tag` would give the first of them.

    Whole images' features rank them all, and the patches then reorder the top.
    """
    rows = _ranked(images, images.features.table.pooled @ direction, among)
    head, top = NamePrior(direction[None]).head(), images.table(rows[:_LOOKED_INTO])
    logits, order = torch.cat([head(*batch)[:, 0, 0] for batch in top.batches()]).sort(descending=True)
    rows[: len(top)] = rows[order.numpy()]
    return rows, logits.numpy()


def by_likeness(images: Images, row: int, among: Mask) -> Rows:
    """By the cosine of their features."""
    pooled = images.features.table.pooled
    return _ranked(images, pooled @ pooled[row] / pooled.norm(dim=1), among)


def _ranked(images: Images, scores: Tensor, among: Mask) -> Rows:
    rows = np.flatnonzero(among & images.features.ready)
    return rows[(-scores.numpy()[rows]).argsort()]
