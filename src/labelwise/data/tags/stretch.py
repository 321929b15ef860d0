"""A stretch of a file of tags, whatever its format."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DECISIONS = ("yes", "ask", "no")
ANSWERED, KEYWORD_PATH = "answered", "keyword_path"  # Columns that only some files have
YES, ASK, NO = range(len(DECISIONS))


@dataclass(frozen=True, eq=False)
class Tags:
    """Each array has an entry for each row, which is one image and one label."""

    images: list[str]
    labels: list[str]
    image_of: NDArray[np.integer]
    label_of: NDArray[np.integer]
    decision: NDArray[np.integer]  # With no promise, yes where it is `predicted` and otherwise no
    probability: NDArray[np.float32]
    answered: NDArray[np.bool_] | None = None  # Where a person's answer took the model's place
    keyword_paths: tuple[str, ...] = ()
