"""The first release stored no digests. Where its images are gone or changed, only features know them."""

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise.model.assessment import Assessment
from labelwise.runs.replaced_images import replaced_rows

# As a share of the features' spread. On the samples, another number format moves a picture by up to 0.05, and
# different pictures are at least 0.2 apart.
_SAME_PICTURE = 0.1
_ROWS_AT_ONCE = 1024


def needs_features(stored: Assessment) -> bool:
    return stored.digests is None and not all(stored.pictures.digests)


def twins_by_features(images: Assessment, stored: Assessment) -> NDArray[np.intp]:
    """For each image, the stored one that it is, or −1."""
    centre = stored.network.features.mean(0)
    known = stored.network.features - centre
    nearest = [
        torch.cdist(part, known).min(1) for part in (images.network.features - centre).split(_ROWS_AT_ONCE)
    ]
    distance, rows = (torch.cat(each).numpy() for each in zip(*nearest, strict=True))
    return np.where(distance < _reach(stored), rows, -1)


def suspects(stored: Assessment) -> NDArray[np.intp]:
    """The rows whose files may have been replaced."""
    return np.array(range(len(stored)) if stored.digests is None else replaced_rows(stored), np.intp)


def have_changed(stored: Assessment, rows: NDArray[np.intp], now: Assessment) -> NDArray[np.bool_]:
    """Which of those `suspects` have been."""
    if stored.digests is not None:
        return np.ones(len(rows), bool)
    return np.asarray(np.linalg.norm(now.features - stored.features[rows], axis=1) >= _reach(stored))


def _reach(stored: Assessment) -> float:
    return _SAME_PICTURE * float(np.sqrt(stored.features.var(0).sum()))
