"""Everything that a job reads, read by the readers that its settings name and checked before it trains."""

import hashlib
import inspect
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from labelwise import plugins
from labelwise.config import DataSettings, OodSettings, Settings
from labelwise.data.cache import content_digest
from labelwise.data.images import Decoding, learnt_from
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest, Splits
from labelwise.data.prepare import prepare, without_bad_images
from labelwise.errors import LabelwiseError, listed


@dataclass(frozen=True)
class Sources:
    splits: Splits
    ood: dict[str, Manifest]
    fingerprint: str  # Of the whole data set, whatever its fraction and wherever it lies
    weights_digest: str | None  # Of the backbone's weights, if they are a file of the user's
    decoding: Decoding

    @classmethod
    def read(cls, settings: Settings, kept: Decoding | None = None) -> Self:
        """`kept` is the decoding of a run that goes on."""
        decoding = kept or Decoding.of(settings.data.bands)
        splits, fingerprint = read_splits(settings.data, settings.seed, decoding)
        require_learnable(splits, settings.loss.arguments.get("link"))
        weights = settings.backbone.weights
        digest = content_digest([weights]) if Path(weights).is_file() else None
        ood = read_ood_sets(settings.ood, settings.data.missing, decoding)
        return cls(splits, ood, fingerprint, digest, kept or learnt_from(splits.train, decoding))


def read_splits(data: DataSettings, seed: int, decoding: Decoding) -> tuple[Splits, str]:
    """The splits to train on, and the data set's fingerprint."""
    whole: Splits = _call_reader("data", data.name, data.target, data.arguments)
    splits = prepare(whole, data.fraction, data.missing, seed, decoding)
    digest = hashlib.sha256(repr(whole.train.labels).encode())
    for manifest in whole.named().values():
        digest.update(manifest.targets.tobytes())
        digest.update(content_digest(list(filter(os.path.isfile, manifest.paths()))).encode())
    return splits, digest.hexdigest()[:16]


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
