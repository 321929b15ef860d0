"""Where in an image the evidence for each label lies."""

import copy

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from labelwise.inference.passes import for_inference, on_device
from labelwise.model.classifier import Classifier
from labelwise.model.features import Features
from labelwise.model.patches import WithPatches
from labelwise.model.scaling import Scaling
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.spatial import SpatialHead


class HeatMaps:
    """A spatial head's own maps. For a pooled head, class activation maps: each place's logit on its own."""

    def __init__(self, classifier: Classifier, runtime: Runtime) -> None:
        if classifier.patch_shape:
            self.classifier = for_inference(classifier, runtime)
            return
        # Not `for_inference`, whose folding keeps a network's `forward` alone.
        own = copy.deepcopy(classifier, {id(classifier.source): classifier.source}).eval()
        own.backbone = WithPatches(own.backbone, own.source.architecture["model"], own.preprocessing.size)
        self.classifier = on_device(own, runtime.device)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        """From squashed images to (N, K, h, w). A model that crops is shown the whole image here."""
        classifier, size = self.classifier, self.classifier.preprocessing.size
        if pixels.shape[-1] != size:
            pixels = interpolate(pixels / 255, size, mode="bilinear", antialias=True)
        patches = classifier.crop_features(pixels).patches
        assert patches is not None
        if isinstance(classifier.head, SpatialHead) and isinstance(classifier.scaling, Scaling):
            maps = classifier.head.maps(classifier.scaling.scaled_patches(patches))
        else:
            assert isinstance(classifier.backbone, WithPatches)
            alone = classifier.neck(classifier.backbone.pooled_alone(patches))
            maps = classifier.head.logits(classifier.raw_of(Features(alone))).unflatten(0, patches.shape[:3])
        return maps.permute(0, 3, 1, 2).cpu()
