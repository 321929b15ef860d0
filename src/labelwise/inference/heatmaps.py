"""Where in an image the evidence for each label lies."""

import copy

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from labelwise.features.formats import on_device
from labelwise.model.classifier import Classifier
from labelwise.model.features import Features
from labelwise.model.patches import WithPatches
from labelwise.model.scaling import Scaling
from labelwise.uncertainty.outputs import Columns
from labelwise.uncertainty.spatial import SpatialHead

MAPS = "maps"  # Their column, (N, K, h, w)


class HeatMaps:
    """A spatial head's own maps. For a pooled head, class activation maps: each place's logit on its own."""

    def __init__(self, trained: Classifier, fast: Classifier) -> None:
        """`fast` is the copy of `trained` that `for_inference` made."""
        self.fast = self.classifier = fast
        if not trained.patch_shape:
            # Folding keeps a network's `forward` alone, which has pooled the places away.
            whole = fast if hasattr(fast.backbone, "forward_features") else trained
            own = copy.deepcopy(whole, {id(whole.source): whole.source}).eval()
            own.backbone = WithPatches(own.backbone, own.source.architecture["model"], own.preprocessing.size)
            self.classifier = on_device(own, fast.device)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Columns:
        """From squashed images to their `MAPS`. A model that crops is shown the whole image here."""
        size = self.classifier.preprocessing.size
        if pixels.shape[-1] != size:
            pixels = interpolate(pixels / 255, size, mode="bilinear", antialias=True)
        return {MAPS: self.of_patches(self._features(pixels).patches)}

    @torch.no_grad()
    def with_outputs(self, pixels: Tensor) -> Columns:
        """The model's outputs too, from the same pass unless it crops."""
        classifier = self.classifier
        if pixels.shape[-1] != classifier.preprocessing.size:
            return self.fast.outputs_on_cpu(pixels).tensors() | self(pixels)
        pooled, patches = self._features(pixels)
        hidden = classifier.neck(pooled) if classifier.hidden_width else None
        outputs = classifier.read(Features(pooled, patches if classifier.patch_shape else None), hidden)
        return outputs.on_cpu().tensors() | {MAPS: self.of_patches(patches)}

    def _features(self, pixels: Tensor) -> Features:
        features = self.classifier.crop_features(pixels)
        return self.classifier.as_cached(features) if self.classifier.patch_shape else features

    def of_patches(self, patches: Tensor | None) -> Tensor:
        classifier = self.classifier
        assert patches is not None
        if isinstance(classifier.head, SpatialHead) and isinstance(classifier.scaling, Scaling):
            maps = classifier.head.maps(classifier.scaling.scaled_patches(patches))
        else:
            assert isinstance(classifier.backbone, WithPatches)
            alone = classifier.neck(classifier.backbone.pooled_alone(patches))
            maps = classifier.head.logits(classifier.raw_of(Features(alone))).unflatten(0, patches.shape[:3])
        return classifier.source.as_heat(maps, patches).cpu()
