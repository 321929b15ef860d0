"""Everything that a job reads, read by the readers that its settings name and checked before it trains."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from labelwise import plugins
from labelwise.config import DataSettings, OodSettings, Settings
from labelwise.data.cache import content_digest
from labelwise.data.images import Decoding, learnt_from
from labelwise.data.leaks import without_leaks
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest, Splits
from labelwise.data.names import descriptions
from labelwise.data.near_ood import NearSplits
from labelwise.data.prepare import prepare, without_bad_images
from labelwise.errors import LabelwiseError, listed

UNMEASURED = (
    "With no validation image, the validation figures cannot be measured, the probabilities are not "
    "calibrated, no image is flagged as unfamiliar, and nothing can be promised. Label 20 different images "
    "or more, and train again."
)


@dataclass(frozen=True)
class DataSet:
    """All that a reader finds."""

    whole: Splits
    fingerprint: str  # The same wherever it lies
    settle_leaks: Callable[[Splits], Splits] = without_leaks

    @classmethod
    def read(cls, data: DataSettings) -> "DataSet":
        optional = (
            {"val_is_optional": True} if data.val_is_optional and (data.is_table or data.is_folder) else {}
        )
        return cls.of(_call_reader("data", data.name, data.target, data.arguments | optional), data)

    @classmethod
    def of(cls, whole: Splits, data: DataSettings) -> Self:
        digest = hashlib.sha256(repr(whole.train.labels).encode())
        for manifest in whole.named().values():
            digest.update(manifest.targets.tobytes())
            digest.update(content_digest(manifest.root, manifest.paths()).encode())
        if choice := data.near_ood:
            # The choice and not the labels drawn, so that a report takes the seeds for one data set.
            digest.update(repr(choice).encode())
            whole = NearSplits(**vars(whole), choice=choice, seed=data.near_ood_seed)
        return cls(whole, digest.hexdigest()[:16])

    def as_trained(self) -> Splits:
        splits = self.settle_leaks(self.whole)
        return splits.held_out() if isinstance(splits, NearSplits) else splits


@dataclass(frozen=True)
class Sources:
    splits: Splits
    ood: dict[str, Manifest]
    fingerprint: str  # Of the whole data set, whatever its fraction and wherever it lies
    weights_digest: str | None  # Of the backbone's weights, if they are a file of the user's
    decoding: Decoding
    described: dict[str, str]  # The words for the labels that `data.describe` lists

    @classmethod
    def read(
        cls,
        settings: Settings,
        kept: Decoding | None = None,
        read_data: Callable[[DataSettings], DataSet] = DataSet.read,
    ) -> Self:
        """A run that goes on has its own `kept` decoding, and its own way to read its data."""
        if settings.ood.name == "near" and not settings.data.near_ood:
            raise LabelwiseError(
                "ood=near has no images of its own. Hold labels out with data.near_ood=true."
            )
        decoding = kept or Decoding.of(settings.data.bands)
        data, found = settings.data, read_data(settings.data_to_read)
        splits = prepare(found.as_trained(), data.fraction, data.missing, settings.seed, decoding)
        if settings.needs_validation and not len(splits.val):
            raise LabelwiseError(
                "ood=, data.near_ood and a callback's monitor need validation images, and too few of these "
                "were labelled by a person. Pass data.val=TABLE with some, or train without that."
            )
        require_learnable(splits, settings.loss.arguments.get("link"))
        weights = Path(settings.backbone.weights)
        digest = content_digest(weights.parent, [str(weights)]) if weights.is_file() else None
        ood = read_ood_sets(settings.ood, data.missing, decoding)
        decoding = kept or learnt_from(splits.train, decoding)
        described = descriptions(data, found.whole.train.labels)
        return cls(splits, ood, found.fingerprint, digest, decoding, described)

    @property
    def words(self) -> list[str]:
        return [self.described.get(label, label) for label in self.splits.train.labels]


def read_ood_sets(ood: OodSettings, missing: str, decoding: Decoding) -> dict[str, Manifest]:
    sets = {} if ood.target is None else _call_reader("ood", ood.name, ood.target, ood.arguments)
    return {
        name: without_bad_images(images, missing, f"the OOD set {name}", decoding)
        for name, images in sets.items()
    }


def require_learnable(splits: Splits, link: str | None) -> None:
    for name in ("train", "val"):
        if len(split := splits.named()[name]) and (split.targets == UNKNOWN).all():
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
