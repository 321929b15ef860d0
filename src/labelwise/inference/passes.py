"""Forward passes over a manifest, exact on any number of processes."""

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from labelwise import console
from labelwise.data.cache import Arrays
from labelwise.data.manifest import Manifest
from labelwise.errors import DivergedError
from labelwise.inference.decoding import load_slices
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.predictions import Predictions
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime, memory_format


def for_inference(classifier: Classifier, runtime: Runtime) -> Classifier:
    """A copy that only predicts: on the device, with batch norm folded into the convolutions."""
    # The memo keeps the copy from holding the unfolded network too.
    fast = copy.deepcopy(classifier, {id(classifier.source): classifier.source}).eval().requires_grad_(False)
    fast.backbone, fast.precision = _folded(fast.backbone), runtime.inference_precision
    return on_device(fast, runtime.device)


def on_device(classifier: Classifier, device: torch.device) -> Classifier:
    classifier.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
    return classifier


def _folded(backbone: nn.Module) -> nn.Module:
    if any(type(module) is nn.BatchNorm2d for module in backbone.modules()):
        # Tracing fails in many ways on data-dependent control flow; such a network runs unfolded.
        with suppress(Exception):
            return fuse(backbone).eval().requires_grad_(False)
    return backbone


def map_images(
    function: Callable[[Tensor], dict[str, Tensor]],
    manifest: Manifest,
    preprocessing: Preprocessing,
    runtime: Runtime,
    description: str,
) -> Arrays:
    """`function`'s results for every image, in order. The ranks share the work, and each gets all of it."""
    slices = ranks.own_batches(len(manifest), runtime.inference_batch_size)
    batches = console.progress(
        load_slices(manifest, preprocessing, slices, runtime), description, len(slices)
    )
    with torch.no_grad():
        own = join_batches(map(function, batches), sum(rows.stop - rows.start for rows in slices))
    parts = [part for part in ranks.gather(own) if part]
    return (
        parts[0] if len(parts) == 1 else {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
    )


def join_batches(batches: Iterable[dict[str, Tensor]], length: int) -> Arrays:
    """Fill arrays made once: joining a list would need twice the memory."""
    joined: dict[str, Tensor] = {}
    start = 0
    for batch in batches:
        for name, value in batch.items():
            if name not in joined:
                joined[name] = torch.empty(length, *value.shape[1:], dtype=value.dtype)
            joined[name][start : start + len(value)] = value
        start += len(value)
    return {name: value.numpy() for name, value in joined.items()}


def forward_pass(classifier: Classifier, manifest: Manifest, runtime: Runtime) -> Predictions:
    arrays = map_images(
        lambda pixels: classifier(pixels).tensors(), manifest, classifier.preprocessing, runtime, "Predicting"
    )
    return predictions_of(manifest, classifier.labels, arrays)


def predictions_of(manifest: Manifest, labels: tuple[str, ...], arrays: dict[str, Any]) -> Predictions:
    if not np.isfinite(arrays["logits"]).all():
        raise DivergedError(
            "The model's outputs are not finite. Lower the rates, or set trainer.precision=32-true."
        )
    if not manifest.labels:
        manifest = Manifest.of(manifest.root, manifest.images, labels)
    return Predictions(manifest.root, manifest.images, labels, manifest.targets, **arrays)
