"""The run's heat maps for the images on a page. A head that trained on cached patches reads them again."""

from collections.abc import Iterator

import torch
from torch import Tensor

from labelwise.data.manifest import Manifest
from labelwise.features.formats import for_inference
from labelwise.features.passes import passes
from labelwise.features.store import FeatureStore
from labelwise.inference.heatmaps import MAPS, HeatMaps
from labelwise.model.assessment import Floats
from labelwise.model.classifier import Classifier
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
        table = FeatureStore(classifier, images, runtime).filled()
        batches = (draw.of_patches(features.to(runtime.device).patches) for features in table.batches())
    else:
        passed = passes(draw, images.paths(), len(images), draw.fast, runtime, "Heat maps")
        batches = (batch.whole()[MAPS] for batch in passed)
    for batch in batches:
        yield from batch.numpy()
