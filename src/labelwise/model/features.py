"""The features of a frozen backbone, computed once and cached."""

from dataclasses import asdict
from typing import Any

import torch

from labelwise.data import cache
from labelwise.data.manifest import Manifest
from labelwise.data.predictions import Floats, Predictions
from labelwise.model import backbones, ranks
from labelwise.model.classifier import Classifier, read_head
from labelwise.model.inference import for_inference, join_batches, map_images, predictions_of
from labelwise.model.preprocessing import Preprocessing
from labelwise.model.runtime import Runtime

_ROWS_AT_ONCE = 4096


def cached_features(classifier: Classifier, manifest: Manifest, runtime: Runtime) -> Floats:
    """The pooled features of a classifier whose backbone has not changed since it was made."""
    files = cache.files_identity(manifest.paths())
    key = cache.key_of(
        classifier.source.digest, asdict(classifier.preprocessing), runtime.half_precision_inference, files
    )
    arrays = cache.read("features", key)
    # A pass needs every rank, so all compute if any has to.
    if any(ranks.gather(arrays is None)) or arrays is None:
        fast = for_inference(classifier, runtime)
        arrays = map_images(
            lambda pixels: {"features": fast(pixels).features},
            manifest,
            classifier.preprocessing,
            runtime,
            "Computing features",
        )
        if ranks.rank() == 0:
            cache.write("features", key, arrays)
    return arrays["features"]


def frozen_features(
    backbone_config: dict[str, Any], preprocessing: Preprocessing, manifest: Manifest
) -> Floats:
    """The features of a run's backbone as it was before any fine-tuning."""
    backbone = backbones.create_frozen(backbone_config, preprocessing.size)
    return cached_features(Classifier(backbone, ["any"], "logit", preprocessing), manifest, Runtime.choose())


@torch.no_grad()
def head_pass(classifier: Classifier, manifest: Manifest, features: Floats) -> Predictions:
    """What `forward_pass` would give, from features that are already there."""
    chunks = torch.from_numpy(features).split(_ROWS_AT_ONCE)
    batches = (read_head(classifier.head, chunk.to(classifier.device)).tensors() for chunk in chunks)
    arrays = join_batches(
        ({k: v for k, v in batch.items() if k != "features"} for batch in batches), len(features)
    )
    return predictions_of(manifest, classifier.labels, arrays | {"features": features})
