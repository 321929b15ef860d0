"""What a model says about some images, as NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.images import DEFAULT_DECODING, Decoding, open_image
from labelwise.errors import LabelwiseError
from labelwise.runs.predictions import Floats
from labelwise.uncertainty.beta import Beta

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from PIL.Image import Image

    from labelwise.model.preprocessing import Picture
    from labelwise.uncertainty.outputs import Columns

NO_BETA = (
    "This run's head gives a logit and no Beta, so a, b, aleatoric and epistemic are empty. "
    "`labelwise evaluate RUN estimator=blend` gives it one, with no training."
)

_CELL_COLUMNS = ("probability", "calibrated", "predicted", "a", "b", "aleatoric", "epistemic")
_IMAGE_COLUMNS = ("familiarity", "is_ood")
COLUMNS = _CELL_COLUMNS + _IMAGE_COLUMNS
DECISION = "decision"  # A last column, where there is a promise
_PLOTTED_BY_DEFAULT = 8


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """N images by K labels. `a`, `b`, `aleatoric` and `epistemic` are None for a model with no Beta."""

    images: tuple[str, ...]
    labels: tuple[str, ...]

    probability: Floats  # (N, K): a / (a + b)
    calibrated: Floats  # (N, K): the probability, recalibrated on validation images
    predicted: NDArray[np.bool_]  # (N, K): by the threshold of the best F1; with a promise, what is yes
    a: Floats | None
    b: Floats | None
    aleatoric: Floats | None
    epistemic: Floats | None
    familiarity: Floats  # (N,): the share of held-out images that are less familiar
    is_ood: NDArray[np.bool_]  # (N,)

    sources: Sequence[Picture] | None = None  # The files or pictures themselves
    _decoding: Decoding = DEFAULT_DECODING

    # With a promise.
    decision: NDArray[np.str_] | None = None  # (N, K): yes, no or ask
    # For precision and for recall: None, or its `level` and the labels it holds for, `each` or `together`.
    promised: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.decision is not None:  # A cell has one answer.
            object.__setattr__(self, "predicted", self.decision == "yes")

    @classmethod
    def of(
        cls,
        columns: Columns,
        images: Sequence[str],
        labels: Sequence[str],
        sources: Sequence[Picture] | None,
        decoding: Decoding = DEFAULT_DECODING,
    ) -> Self:
        """`images` names the rows; `sources` are the pictures themselves, which `plot` shows."""
        arrays: dict[str, Any] = {
            name: columns[name].numpy() if name in columns else None for name in COLUMNS
        }
        return cls(tuple(images), tuple(labels), **arrays, sources=sources, _decoding=decoding)

    @property
    def beta(self) -> Beta:
        if self.a is None or self.b is None:
            raise LabelwiseError(NO_BETA)
        return Beta(self.a, self.b)

    def to_frame(self) -> pd.DataFrame:
        """A row for each image and label, with the columns that `labelwise predict` writes."""
        import pandas as pd

        count, width = self.probability.shape
        columns: dict[str, NDArray[Any]] = {
            "image": np.repeat(np.array(self.images, dtype=object), width),
            "label": np.tile(np.array(self.labels, dtype=object), count),
        }
        for name in _CELL_COLUMNS:
            cells = getattr(self, name)
            columns[name] = np.full(count * width, np.nan, np.float32) if cells is None else cells.ravel()
        columns |= {name: np.repeat(getattr(self, name), width) for name in _IMAGE_COLUMNS}
        if self.decision is not None:
            columns[DECISION] = self.decision.ravel()
        return pd.DataFrame(columns)

    def picture(self, row: int, at_least: int | None = None) -> Image:
        """An image, upright and in RGB, as the model decoded it.

        Args:
            row: Which one.
            at_least: A large JPEG may come smaller, with both sides still this long.
        """
        if self.sources is None:
            raise LabelwiseError("This result was made from features, so it has no images to plot.")
        source = self.sources[row]
        return open_image(source, at_least, self._decoding) if isinstance(source, Path | str) else source

    def plot(self, rows: int | Sequence[int] | None = None) -> Figure:
        """Each image beside its probabilities and Beta curves, and with a promise its decisions.

        Args:
            rows: The images to show; by default the first eight.
        """
        from labelwise.drawing.gallery import gallery_figure

        chosen = np.atleast_1d(range(min(len(self), _PLOTTED_BY_DEFAULT)) if rows is None else rows)
        pictures = [self.picture(row, 256) for row in chosen]
        a, b = (None if value is None else value[chosen] for value in (self.a, self.b))
        decision = None if self.decision is None else self.decision[chosen]
        return gallery_figure(pictures, self.labels, self.probability[chosen], a, b, decision=decision)

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"Result(images={len(self)}, labels={len(self.labels)}, is_ood={int(self.is_ood.sum())})"
