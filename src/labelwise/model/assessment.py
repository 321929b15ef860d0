"""What a model says of some images. It is what is stored, measured, drawn and returned."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise.data import spill
from labelwise.data.copies import Pictures, contents, group_numbers
from labelwise.data.images import DEFAULT_DECODING, Decoding, image_sketches, open_image
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.errors import DivergedError, LabelwiseError
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.outputs import Columns, Outputs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from PIL.Image import Image

    from labelwise.model.preprocessing import Picture

Floats = NDArray[np.float32]

NO_BETA = (
    "This run's head gives a logit and no Beta, so a, b, aleatoric and epistemic are empty. "
    "`labelwise evaluate RUN estimator=delta` gives it one, with no training."
)

_CELL_COLUMNS = ("probability", "calibrated", "predicted", "a", "b", "aleatoric", "epistemic")
_IMAGE_COLUMNS = ("familiarity", "is_ood")
COLUMNS = _CELL_COLUMNS + _IMAGE_COLUMNS  # Of a table of predictions
DECISION = "decision"  # A last column, where there is a promise
_PLOTTED_BY_DEFAULT = 8


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """What `predict` returns: N images by K labels, as NumPy arrays.

    Attributes:
        manifest: The images, the labels, and what is known of them.
        network: What the network itself gave, as tensors.
        columns: The arrays behind the properties, each with a row an image.
        scores: OOD scores by name, (N,).
        promised: For `precision` and for `recall`: None, or the `level` and the labels that it holds for,
            `each` alone or `together`, and those for which it is `withdrawn` in this batch. With a promise
            for each label, `labels` gives each one's `verdict`, and the `more_examples` that it needs.

    Examples:
        >>> import labelwise, torch
        >>> result = labelwise.load("my-run").predict(torch.rand(2, 3, 48, 48))
        >>> result.probability.shape, len(result.to_frame())
        ((2, 8), 16)
        >>> result.picture(0).size
        (48, 48)
        >>> figure = result.plot([0, 1])
    """

    manifest: Manifest
    network: Outputs
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    scores: dict[str, Floats] = field(default_factory=dict)
    promised: dict[str, Any] | None = None
    sources: Sequence[Picture] | None = None  # The files or pictures themselves, for `picture`
    decoding: Decoding = DEFAULT_DECODING

    @classmethod
    def of(cls, manifest: Manifest, labels: tuple[str, ...], network: Outputs) -> Self:
        """A forward pass, with no columns yet. Images that have no labels get the model's, all unknown."""
        if not network.logits.isfinite().all():
            raise DivergedError(
                "The model's outputs are not finite. Lower the rates, or set trainer.precision=32-true."
            )
        return cls(
            manifest if manifest.labels else Manifest.of(manifest.root, manifest.images, labels), network
        )

    @property
    def images(self) -> NDArray[np.str_]:
        """(N,): their names."""
        return self.manifest.images

    @property
    def labels(self) -> tuple[str, ...]:
        """(K,): their names."""
        return self.manifest.labels

    @property
    def targets(self) -> NDArray[np.int8]:
        """(N, K): 1 present, 0 absent, −1 unknown."""
        return self.manifest.targets

    @property
    def logits(self) -> Floats:
        """(N, K): the network's own."""
        return self.network.logits.numpy()

    @property
    def features(self) -> Floats:
        """(N, D): the backbone's, pooled."""
        return self.network.features.numpy()

    @property
    def probability(self) -> Floats:
        """(N, K): a / (a + b)."""
        found = self.columns.get("probability")
        return self.network.logits.sigmoid().numpy() if found is None else found

    @property
    def calibrated(self) -> Floats:
        """(N, K): the probability, recalibrated on validation images. NaN for a model that had none."""
        return self._column("calibrated")

    @property
    def predicted(self) -> NDArray[np.bool_]:
        """(N, K): whether it passes the threshold of the best F1; with a promise, whether it is yes."""
        return self._column("predicted") if self.decision is None else self.decision == "yes"

    @property
    def decision(self) -> NDArray[np.str_] | None:
        """(N, K): yes, no or ask. None with no promise."""
        return self.columns.get(DECISION)

    @property
    def a(self) -> Floats | None:
        """(N, K): the Beta's evidence for the label. None for a model with no Beta, as are the next three."""
        return self.columns.get("a")

    @property
    def b(self) -> Floats | None:
        """(N, K): the evidence against it."""
        return self.columns.get("b")

    @property
    def aleatoric(self) -> Floats | None:
        """(N, K): the uncertainty that more training images would not remove."""
        return None if self.a is None else self.beta.aleatoric.numpy()

    @property
    def epistemic(self) -> Floats | None:
        """(N, K): the uncertainty that they would."""
        return None if self.a is None else self.beta.epistemic.numpy()

    @property
    def beta(self) -> Beta:
        """(N, K): `a` and `b` as a distribution."""
        if self.a is None:
            raise LabelwiseError(NO_BETA)
        return Beta(self.a, self.b)

    @property
    def familiarity(self) -> Floats:
        """(N,): the share of held-out images that are less familiar. NaN for a model that had none."""
        return self._column("familiarity")

    @property
    def is_ood(self) -> NDArray[np.bool_]:
        """(N,): whether that is below the false-alarm rate."""
        return self._column("is_ood")

    def to_frame(self) -> pd.DataFrame:
        """A row for each image and label, with the columns that `labelwise predict` writes."""
        import pandas as pd

        count, width = self.targets.shape
        columns: dict[str, NDArray[Any]] = {
            "image": np.repeat(self.images.astype(object), width),
            "label": np.tile(np.array(self.labels, dtype=object), count),
        }
        for name in _CELL_COLUMNS:
            cells = getattr(self, name)
            columns[name] = np.full(count * width, np.nan, np.float32) if cells is None else cells.ravel()
        columns |= {name: np.repeat(getattr(self, name), width) for name in _IMAGE_COLUMNS}
        if np.isnan(self.familiarity).any():
            columns["is_ood"] = np.full(count * width, None)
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
        return open_image(source, at_least, self.decoding) if isinstance(source, Path | str) else source

    def plot(self, rows: int | Sequence[int] | None = None) -> Figure:
        """Each image beside its probabilities and Beta curves, and with a promise its decisions.

        Args:
            rows: The images to show; by default the first eight.
        """
        from labelwise.drawing.gallery import gallery_figure

        chosen = np.atleast_1d(range(min(len(self), _PLOTTED_BY_DEFAULT)) if rows is None else rows)
        pictures, shown = [self.picture(row, 256) for row in chosen], self.take(chosen)
        return gallery_figure(
            pictures, self.labels, shown.probability, shown.a, shown.b, decision=shown.decision
        )

    @property
    def outputs(self) -> Outputs:
        """The network's outputs with the targets and groups, as estimators and detectors take them."""
        numbers = self.columns.get("group_numbers")
        groups = None if numbers is None else torch.from_numpy(numbers)
        return replace(self.network, targets=torch.from_numpy(self.targets), group_numbers=groups)

    @property
    def units(self) -> NDArray[np.intp]:
        """As `Outputs.units`."""
        return self.outputs.units.numpy()

    @property
    def digests(self) -> NDArray[np.bytes_] | None:
        """Of the images' bytes, to know them under any name. The first release stored none."""
        return self.columns.get("digests")

    @property
    def pictures(self) -> Pictures:
        """What an earlier release did not store is read from the files, where they are still there."""
        digests = contents(self.manifest) if self.digests is None else self.digests.astype(str).tolist()
        sketches = self.columns.get("sketches")
        return Pictures(
            self.manifest, digests, image_sketches(self.manifest) if sketches is None else sketches
        )

    @property
    def is_labelled(self) -> bool:
        return bool((self.targets != UNKNOWN).any())

    def with_columns(self, **arrays: NDArray[Any]) -> Self:
        return replace(self, columns={**self.columns, **arrays})

    def with_identities(self) -> Self:
        """With all that only the files can tell, so that nothing later needs them."""
        return self.with_columns(
            digests=np.array(contents(self.manifest), np.bytes_),
            sketches=image_sketches(self.manifest),
            group_numbers=group_numbers(self.manifest),
        )

    def assessed(self, found: Columns) -> Self:
        """With `PostHoc`'s columns in place of any earlier ones. Familiarity is then the only score."""
        arrays = {
            name: value.numpy() for name, value in found.items() if name not in ("aleatoric", "epistemic")
        }
        kept = {name: value for name, value in self.columns.items() if name not in COLUMNS}
        scores = {"familiarity": arrays.pop("familiarity_score")}
        return replace(self, columns=kept | arrays, scores=scores)

    def take(self, rows: NDArray[Any]) -> Self:
        """Some of the images.

        Args:
            rows: Their numbers, or a mask (N,).
        """
        tensors = self.network.tensors().items()
        network = Outputs(**{name: torch.from_numpy(spill.take(it.numpy(), rows)) for name, it in tensors})
        columns, scores = (
            {name: spill.take(value, rows) for name, value in each.items()}
            for each in (self.columns, self.scores)
        )
        sources = self.sources and [self.sources[row] for row in np.arange(len(self))[rows]]
        manifest = self.manifest.take(rows)
        return replace(
            self, manifest=manifest, network=network, columns=columns, scores=scores, sources=sources
        )

    def _column(self, name: str) -> NDArray[Any]:
        if name not in self.columns:
            raise LabelwiseError(f"The stored predictions lack {name}. `labelwise evaluate RUN` adds it.")
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.manifest)

    def __repr__(self) -> str:
        return f"Assessment(images={len(self)}, labels={len(self.labels)})"
