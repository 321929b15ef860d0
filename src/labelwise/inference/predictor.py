"""A trained model, ready for new images. `labelwise.load` returns one."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor

from labelwise import console
from labelwise.inference.decoding import Decoded, decode_batches
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.passes import for_inference
from labelwise.inference.pictures import named_pictures
from labelwise.inference.result import Result
from labelwise.model.classifier import Classifier
from labelwise.model.posthoc import PostHoc
from labelwise.model.preprocessing import Picture
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.outputs import Outputs

Item = TypeVar("Item")


class Predictor:
    def __init__(self, classifier: Classifier, posthoc: PostHoc, runtime: Runtime | None = None) -> None:
        self.labels = classifier.labels
        self._runtime, self._posthoc = runtime or Runtime.choose(), posthoc
        self._classifier = for_inference(classifier, self._runtime)
        self._batch_size = self._runtime.inference_batch_size

    def predict(self, images: Any, false_alarm_rate: float | None = None) -> Result:
        """Assess N images of any size. A broken file raises `LabelwiseError`, so row i is always image i.

        Args:
            images: One or many paths, folders, PIL images, tensors or arrays. Pixels are (C, H, W) or
                (H, W, C), as uint8 or as floats in [0, 1], and not normalised.
            false_alarm_rate: The share of ordinary images that `is_ood` flags; by default, the run's.
        """
        names, pictures = zip(*named_pictures(images), strict=True)
        decoded = self._decoded(_batched(pictures, self._batch_size), len(pictures))
        outputs = _joined([self._forward(batch.whole()) for batch in decoded])
        return Result.of(self._posthoc.assess(outputs, false_alarm_rate), names, self.labels, pictures)

    def outputs(self, files: ImageFiles) -> Iterator[tuple[list[ImageFile], Outputs]]:
        """The network's outputs, a batch at a time. A broken image is named and left out."""
        in_flight: deque[list[ImageFile]] = deque()

        def paths() -> Iterator[list[Path]]:
            for batch in _batched(files, self._batch_size):
                in_flight.append(batch)
                yield [file.path for file in batch]

        for pixels, broken in self._decoded(paths(), len(files)):
            batch = in_flight.popleft()
            for message in broken.values():
                console.warn(f"Skipped: {message}")
            if len(pixels):
                yield [file for place, file in enumerate(batch) if place not in broken], self._forward(pixels)

    def results(self, files: ImageFiles, false_alarm_rate: float | None = None) -> Iterator[Result]:
        """As `outputs`, with each batch assessed."""
        for batch, outputs in self.outputs(files):
            names, paths = [file.name for file in batch], [file.path for file in batch]
            yield Result.of(self._posthoc.assess(outputs, false_alarm_rate), names, self.labels, paths)

    def _decoded(self, batches: Iterable[Sequence[Picture]], images: int) -> Iterator[Decoded]:
        count = math.ceil(images / self._batch_size)
        decoded = decode_batches(batches, count, self._classifier.preprocessing, self._runtime)
        return console.progress(decoded, "Predicting", count) if count > 1 else decoded

    @torch.no_grad()
    def _forward(self, pixels: Tensor) -> Outputs:
        outputs = self._classifier(pixels)
        return Outputs(**{name: value.float().cpu() for name, value in outputs.tensors().items()})

    def __repr__(self) -> str:
        return f"Predictor(labels={len(self.labels)}, device={self._runtime.device})"


def _joined(batches: list[Outputs]) -> Outputs:
    parts = [batch.tensors() for batch in batches]
    return Outputs(**{name: torch.cat([part[name] for part in parts]) for name in parts[0]})


def _batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
