"""A run's predictions are of the pictures as they were. A file may have been replaced since."""

from collections.abc import Iterable

import numpy as np

from labelwise.data.copies import contents
from labelwise.model.assessment import Assessment


def replaced_rows(stored: Assessment, among: Iterable[int] | None = None) -> list[int]:
    """Those whose file now holds other bytes. None is known to, in a run that stored no digests."""
    if stored.digests is None:
        return []
    rows = np.arange(len(stored)) if among is None else np.fromiter(among, np.intp)
    pairs = zip(stored.digests[rows].astype(str).tolist(), contents(stored.manifest.take(rows)), strict=True)
    return [row for row, (then, now) in zip(rows.tolist(), pairs, strict=True) if now and now != then]
