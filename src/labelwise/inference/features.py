"""The features of a frozen backbone, computed once and cached."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import accumulate, pairwise

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise.config import BackboneSettings
from labelwise.data import cache, spill
from labelwise.data.manifest import Manifest
from labelwise.inference.passes import (
    for_inference,
    forward_pass,
    number_format,
    output_arrays,
    predictions_of,
)
from labelwise.inference.patch_cache import PatchCache
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.features import FeatureTable
from labelwise.model.heads import table_outputs
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.predictions import Floats, Predictions
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime

_IMAGES_A_FILE = 16_384  # A crash loses at most one file's work.


def feature_tables(
    classifier: Classifier, manifests: Mapping[str, Manifest], runtime: Runtime
) -> dict[str, FeatureTable]:
    """All that the classifier's head takes, for each manifest."""
    if not (classifier.patch_shape and manifests):
        return {
            split: FeatureTable(torch.from_numpy(cached_features(classifier, images, runtime)))
            for split, images in manifests.items()
        }
    # In one pass, so that the disk's cost and the time left are those of the whole job.
    every = Manifest.of("", [path for images in manifests.values() for path in images.paths()])
    table = PatchCache(classifier, every, runtime, model_key(classifier, runtime)).filled()
    bounds = pairwise(accumulate(map(len, manifests.values()), initial=0))
    return {split: table.take(slice(*rows)) for split, rows in zip(manifests, bounds, strict=True)}


def cached_features(classifier: Classifier, manifest: Manifest, runtime: Runtime) -> Floats:
    """The pooled features of a classifier whose backbone has not changed since it was made.

    They are kept image by image, so a subset, a new split or a few new images cost only what is new.
    """
    model, identities = model_key(classifier, runtime), cache.file_identities(manifest.paths())
    features = spill.empty((len(manifest), classifier.source.features))
    lacking = fill_from_cache(features, identities, model)
    # A pass needs every rank, so all compute what any of them lacks.
    rows = np.flatnonzero(np.any(ranks.gather(lacking), axis=0))
    if len(rows):
        fast = for_inference(classifier, runtime)
        is_one_format = len(set(ranks.gather(model))) == 1  # A cluster's CPUs may differ.
        for start in range(0, len(rows), _IMAGES_A_FILE):
            part = rows[start : start + _IMAGES_A_FILE]
            title = f"Features, {start:,} of {len(rows):,} done"
            arrays = output_arrays(fast, manifest.take(part), runtime, title, only="features")
            features[part] = arrays["features"]
            if ranks.rank() == 0 and is_one_format:
                name = cache.key_of(identities[part].tolist())
                cache.write("features", f"{model}/{name}", arrays | {"identities": identities[part]})
    return features


def model_key(classifier: Classifier, runtime: Runtime) -> str:
    steps = asdict(classifier.preprocessing)
    return cache.key_of(classifier.source.digest, steps, str(number_format(classifier, runtime)))


def fill_from_cache(features: Floats, identities: NDArray[np.uint64], model: str) -> NDArray[np.bool_]:
    """Copy in the stored rows, and say which are still lacking."""
    lacking = np.ones(len(identities), bool)
    for _, stored, rows, places in cache.entries_with("features", model, identities, lacking):
        features[rows], lacking[rows] = stored["features"][places], False
    return lacking


def frozen_features(
    settings: BackboneSettings, preprocessing: Preprocessing, manifest: Manifest, runtime: Runtime
) -> Floats:
    """The features of a loaded run's backbone as it was before any fine-tuning."""
    # Loading the run imported its module, if that was allowed.
    backbone = backbones.create_frozen(settings.changed(module=None), preprocessing.size)
    return cached_features(Classifier(backbone, ["any"], "logit", preprocessing), manifest, runtime)


def predict_splits(
    classifier: Classifier, manifests: dict[str, Manifest], runtime: Runtime, *, frozen: bool
) -> dict[str, Predictions]:
    """Each manifest's predictions, from the cache if the backbone is `frozen`."""
    if frozen:
        tables = feature_tables(classifier, manifests, runtime)
        return {split: head_pass(classifier, images, tables[split]) for split, images in manifests.items()}
    fast = for_inference(classifier, runtime)
    return {split: forward_pass(fast, images, runtime) for split, images in manifests.items()}


def head_pass(classifier: Classifier, manifest: Manifest, table: FeatureTable) -> Predictions:
    """What `forward_pass` would give, from features that are already there."""
    arrays = {name: value.numpy() for name, value in table_outputs(classifier.read, table).tensors().items()}
    return predictions_of(manifest, classifier.labels, arrays)
