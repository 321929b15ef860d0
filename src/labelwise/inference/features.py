"""The features of a frozen backbone, computed once and cached."""

from dataclasses import asdict

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise.config import BackboneSettings
from labelwise.data import cache
from labelwise.data.manifest import Manifest
from labelwise.inference.passes import for_inference, forward_pass, output_arrays, predictions_of
from labelwise.model import backbones
from labelwise.model.classifier import Classifier, read_head
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.predictions import Floats, Predictions
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.outputs import ROWS_AT_ONCE, join_batches

_IMAGES_A_FILE = 16_384  # A crash loses at most one file's work.


def cached_features(classifier: Classifier, manifest: Manifest, runtime: Runtime) -> Floats:
    """The pooled features of a classifier whose backbone has not changed since it was made.

    They are kept image by image, so a subset, a new split or a few new images cost only what is new.
    """
    model = cache.key_of(
        classifier.source.digest, asdict(classifier.preprocessing), runtime.half_precision_inference
    )
    identities = cache.file_identities(manifest.paths())
    features = np.empty((len(manifest), classifier.source.features), np.float32)
    lacking = _fill_from_cache(features, identities, model)
    # A pass needs every rank, so all compute what any of them lacks.
    rows = np.flatnonzero(np.any(ranks.gather(lacking), axis=0))
    if len(rows):
        fast = for_inference(classifier, runtime)
        for start in range(0, len(rows), _IMAGES_A_FILE):
            part = rows[start : start + _IMAGES_A_FILE]
            title = f"Features, {start:,} of {len(rows):,} done"
            arrays = output_arrays(fast, manifest.take(part), runtime, title, only="features")
            features[part] = arrays["features"]
            if ranks.rank() == 0:
                name = cache.key_of(identities[part].tolist())
                cache.write("features", f"{model}/{name}", arrays | {"identities": identities[part]})
    return features


def _fill_from_cache(features: Floats, identities: NDArray[np.uint64], model: str) -> NDArray[np.bool_]:
    """Copy in the stored rows, and say which are still lacking."""
    lacking = np.ones(len(identities), bool)
    for key in cache.keys_below("features", model):
        index = cache.read("features", key, only="identities")
        found = lacking & np.isin(identities, index["identities"] if index else [])
        if found.any() and (stored := cache.read("features", key)):
            order = stored["identities"].argsort()
            places = order[stored["identities"].searchsorted(identities[found], sorter=order)]
            features[found], lacking[found] = stored["features"][places], False
    return lacking


def frozen_features(settings: BackboneSettings, preprocessing: Preprocessing, manifest: Manifest) -> Floats:
    """The features of a loaded run's backbone as it was before any fine-tuning."""
    # Loading the run imported its module, if that was allowed.
    backbone = backbones.create_frozen(settings.changed(module=None), preprocessing.size)
    return cached_features(Classifier(backbone, ["any"], "logit", preprocessing), manifest, Runtime.choose())


def predict_splits(
    classifier: Classifier, manifests: dict[str, Manifest], runtime: Runtime, *, frozen: bool
) -> dict[str, Predictions]:
    """Each manifest's predictions, from the cache if the backbone is `frozen`."""
    if frozen:
        return {
            split: head_pass(classifier, images, cached_features(classifier, images, runtime))
            for split, images in manifests.items()
        }
    fast = for_inference(classifier, runtime)
    return {split: forward_pass(fast, images, runtime) for split, images in manifests.items()}


@torch.no_grad()
def head_pass(classifier: Classifier, manifest: Manifest, features: Floats) -> Predictions:
    """What `forward_pass` would give, from features that are already there."""
    chunks = torch.from_numpy(features).split(ROWS_AT_ONCE)
    batches = (read_head(classifier.head, chunk.to(classifier.device)).tensors() for chunk in chunks)
    of_head = ({name: value for name, value in batch.items() if name != "features"} for batch in batches)
    arrays = {name: value.numpy() for name, value in join_batches(of_head, len(features)).items()}
    return predictions_of(manifest, classifier.labels, arrays | {"features": features})
