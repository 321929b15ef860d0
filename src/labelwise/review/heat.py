"""The run's heat maps for the images on a page. A head that trained on cached patches reads them again."""

from collections.abc import Iterator

import torch
from torch import Tensor

from labelwise.data.manifest import Manifest
from labelwise.inference.decoding import load_slices
from labelwise.inference.features import feature_tables
from labelwise.inference.heatmaps import HeatMaps
from labelwise.inference.passes import for_inference
from labelwise.model.classifier import Classifier
from labelwise.runs.predictions import Floats
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime


def has_cached_patches(classifier: Classifier, frozen: bool) -> bool:
    steps = classifier.preprocessing  # A crop's patches do not cover the picture.
    return frozen and bool(classifier.patch_shape) and steps.size == steps.resize


@torch.no_grad()
def heat_maps(
    classifier: Classifier, images: Manifest, runtime: Runtime, *, cached: bool
) -> Iterator[Floats]:
    """Each image's, K × h × w."""
    if not len(images):
        return
    draw = HeatMaps(classifier, for_inference(classifier, runtime))
    batches: Iterator[Tensor]
    if cached:
        table = feature_tables(classifier, {"page": images}, runtime)["page"]
        batches = (draw.of_patches(features.to(runtime.device).patches) for features in table.batches())
    else:
        slices = ranks.batches(len(images), runtime.inference_batch_size)
        batches = map(draw, load_slices(images, slices, classifier.preprocessing, runtime, "Heat maps"))
    for batch in batches:
        yield from batch.numpy()
