"""What one forward pass leaves for a split, stored as an `.npz` that NumPy opens alone."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise import atomic
from labelwise.data import spill
from labelwise.data.copies import Pictures, contents, group_numbers
from labelwise.data.images import image_sketches
from labelwise.data.images.sketch import Sketches
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.errors import require_format
from labelwise.uncertainty.outputs import Columns, Outputs

FORMAT_VERSION = 3  # 2 added `digests` and `raw`, and 3 `groups`, `group_numbers` and `sketches`
OOD = "ood/"  # An OOD set is the split of this name and its own
_SCORE_PREFIX = "score_"

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Predictions:
    root: Path
    images: NDArray[np.str_]
    labels: tuple[str, ...]
    targets: NDArray[np.int8]

    # From the network, as trained.
    logits: Floats
    features: Floats
    a: Floats | None = None
    b: Floats | None = None
    hidden: Floats | None = None  # The last layer's input, where that differs from `features`
    raw: Floats | None = None  # A spatial head's raw outputs

    # Of the training images' bytes, to know them under any name. The first release stored none.
    digests: NDArray[np.bytes_] | None = None
    sketches: Sketches | None = None  # To know their near copies
    groups: NDArray[np.str_] | None = None  # As the manifest names them
    group_numbers: NDArray[np.intp] | None = None  # Shared by the images of a group and their copies

    # Fitted after training, and cross-fitted on the validation split. The training split has none.
    estimated_a: Floats | None = None  # The run's estimator's; None if that gives no Beta
    estimated_b: Floats | None = None
    calibrated: Floats | None = None
    predicted: NDArray[np.bool_] | None = None
    familiarity: Floats | None = None  # A percentile of held-out images, as a fraction
    scores: dict[str, Floats] = field(default_factory=dict)  # OOD scores by name, one an image

    @property
    def manifest(self) -> Manifest:
        return Manifest(self.root, self.images, self.labels, self.targets, self.groups)

    @property
    def pictures(self) -> Pictures:
        """What an earlier release did not store is read from the files, where they are still there."""
        manifest = self.manifest
        digests = contents(manifest) if self.digests is None else self.digests.astype(str).tolist()
        return Pictures(
            manifest, digests, image_sketches(manifest) if self.sketches is None else self.sketches
        )

    @property
    def outputs(self) -> Outputs:
        """The same memory, seen as tensors."""
        arrays = {entry.name: getattr(self, entry.name) for entry in fields(Outputs)}
        return Outputs(
            **{name: torch.from_numpy(array) for name, array in arrays.items() if array is not None}
        )

    @property
    def units(self) -> NDArray[np.intp]:
        """As `Outputs.units`."""
        return self.outputs.units.numpy()

    @property
    def is_labelled(self) -> bool:
        return bool((self.targets != UNKNOWN).any())

    def assessed(self, columns: Columns) -> Self:
        """With what a run stores of `PostHoc`'s columns. Familiarity is then the only score."""
        arrays: dict[str, Any] = {name: value.numpy() for name, value in columns.items()}
        return replace(
            self,
            estimated_a=arrays.get("a"),
            estimated_b=arrays.get("b"),
            scores={"familiarity": arrays["familiarity_score"]},
            **{name: arrays[name] for name in ("calibrated", "predicted", "familiarity")},
        )

    def take(self, rows: NDArray[Any]) -> Self:
        arrays: dict[str, Any] = {
            name: spill.take(value, rows)
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays, scores={name: score[rows] for name, score in self.scores.items()})

    def with_digests(self) -> Self:
        """With all that only the files can tell, so that nothing later needs them."""
        digests = np.array(contents(self.manifest), np.bytes_)
        return replace(
            self,
            digests=digests,
            sketches=image_sketches(self.manifest),
            group_numbers=group_numbers(self.manifest),
        )

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        arrays |= {_SCORE_PREFIX + name: score for name, score in arrays.pop("scores").items()}
        arrays |= {"root": str(self.root), "format_version": FORMAT_VERSION}
        with atomic.replacing(path) as partial:
            np.savez(partial, **{name: value for name, value in arrays.items() if value is not None})

    @classmethod
    def load(cls, path: Path, *, features: bool = True) -> Self:
        """Read a stored split. With `features=False` the largest arrays stay on disk, and have no columns."""
        skipped = () if features else ("features", "hidden", "raw")
        with (
            atomic.named_damage(path, ValueError, KeyError, TypeError, EOFError, BadZipFile),
            np.load(path) as stored,
        ):
            version = stored["format_version"].item()
            arrays: dict[str, Any] = {
                name: spill.read(stored, name) for name in stored if name not in ("format_version", *skipped)
            }
        require_format(path, version, FORMAT_VERSION)
        with atomic.named_damage(path, ValueError, KeyError, TypeError):
            score_names = [name for name in arrays if name.startswith(_SCORE_PREFIX)]
            arrays["scores"] = {name.removeprefix(_SCORE_PREFIX): arrays.pop(name) for name in score_names}
            arrays |= {"root": Path(arrays["root"].item()), "labels": tuple(arrays["labels"].tolist())}
            arrays.setdefault("features", np.empty((len(arrays["images"]), 0), np.float32))
            return cls(**arrays)

    def __len__(self) -> int:
        return len(self.images)
