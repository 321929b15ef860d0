"""Everything that a job reads, read by the readers that its settings name and checked before it trains."""

import hashlib
import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from labelwise import plugins
from labelwise.config import DataSettings, OodSettings, Settings
from labelwise.data.cache import content_digest
from labelwise.data.images import Decoding, learnt_from
from labelwise.data.leaks import with_leaks_named, without_leaks
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest, Splits
from labelwise.data.near_ood import NearSplits
from labelwise.data.prepare import prepare, without_bad_images
from labelwise.data.validation_split import FIRST_VERSION, VERSION
from labelwise.errors import LabelwiseError, listed

# The readers that hold out a validation split themselves, and take its version.
_SPLITTING_READERS = (
    "labelwise.data.label_files.splits.read_table_splits",
    "labelwise.data.folder.read_folder",
)


@dataclass(frozen=True)
class Sources:
    splits: Splits
    ood: dict[str, Manifest]
    fingerprint: str  # Of the whole data set, whatever its fraction and wherever it lies
    weights_digest: str | None  # Of the backbone's weights, if they are a file of the user's
    decoding: Decoding
    split_version: int

    @classmethod
    def read(cls, settings: Settings, kept: Decoding | None = None, split_version: int = VERSION) -> Self:
        """A run that goes on has its own `kept` decoding and `split_version`."""
        if settings.ood.name == "near" and not settings.data.near_ood:
            raise LabelwiseError(
                "ood=near has no images of its own. Hold labels out with data.near_ood=true."
            )
        decoding = kept or Decoding.of(settings.data.bands)
        splits, fingerprint = read_splits(settings.data, settings.seed, decoding, split_version)
        require_learnable(splits, settings.loss.arguments.get("link"))
        weights = Path(settings.backbone.weights)
        digest = content_digest(weights.parent, [str(weights)]) if weights.is_file() else None
        ood = read_ood_sets(settings.ood, settings.data.missing, decoding)
        return cls(
            splits, ood, fingerprint, digest, kept or learnt_from(splits.train, decoding), split_version
        )


def read_splits(
    data: DataSettings, seed: int, decoding: Decoding, split_version: int = VERSION
) -> tuple[Splits, str]:
    """The splits to train on, and the data set's fingerprint."""
    whole, fingerprint = read_whole(data, split_version)
    return prepare(as_trained(whole, split_version), data.fraction, data.missing, seed, decoding), fingerprint


def read_whole(data: DataSettings, split_version: int) -> tuple[Splits, str]:
    """All that the reader finds, and its fingerprint."""
    version = {"split_version": split_version} if data.target in _SPLITTING_READERS else {}
    whole: Splits = _call_reader("data", data.name, data.target, data.arguments | version)
    digest = hashlib.sha256(repr(whole.train.labels).encode())
    for manifest in whole.named().values():
        digest.update(manifest.targets.tobytes())
        digest.update(content_digest(manifest.root, manifest.paths()).encode())
    if choice := data.near_ood:
        # The choice and not the labels drawn, so that a report takes the seeds for one data set.
        digest.update(repr(choice).encode())
        whole = NearSplits(**vars(whole), choice=choice, seed=data.near_ood_seed)
    return whole, digest.hexdigest()[:16]


def as_trained(whole: Splits, split_version: int) -> Splits:
    """A run of an earlier version keeps its split as it was, leaks and all. It is told of them."""
    splits = whole if split_version == FIRST_VERSION else without_leaks(whole, split_version)
    if split_version < VERSION:
        splits = with_leaks_named(splits)
    return splits.held_out() if isinstance(splits, NearSplits) else splits


def read_ood_sets(ood: OodSettings, missing: str, decoding: Decoding) -> dict[str, Manifest]:
    sets = {} if ood.target is None else _call_reader("ood", ood.name, ood.target, ood.arguments)
    return {
        name: without_bad_images(images, missing, f"the OOD set {name}", decoding)
        for name, images in sets.items()
    }


def require_learnable(splits: Splits, link: str | None) -> None:
    for name in ("train", "val"):
        if (splits.named()[name].targets == UNKNOWN).all():
            raise LabelwiseError(
                f"The {name} split has no known label, so there is nothing to learn or measure."
            )
    others = splits.train.images[(splits.train.targets == PRESENT).sum(1) != 1]
    if link == "dirichlet" and (len(others) or len(splits.train.labels) < 2):
        raise LabelwiseError(
            f"loss=dirichlet needs two or more classes and exactly one for each image, which {len(others):,} "
            f"training images lack ({listed(others, 3)}). Use loss=typeii for several labels an image."
        )


def _call_reader(group: str, name: str, target: str, arguments: dict[str, Any]) -> Any:
    """Not through `instantiate`, which would bury the reader's message and reinterpret the user's text."""
    reader = plugins.locate(f"{group}._target_", target)
    try:
        inspect.signature(reader).bind(**arguments)
    except TypeError as error:
        raise LabelwiseError(f"{group}={name} cannot be used: {error}.") from error
    return reader(**arguments)
