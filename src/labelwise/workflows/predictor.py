"""A trained model, ready for new images. `labelwise.load` returns one."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor

from labelwise import console
from labelwise.data.images import BrokenImageError
from labelwise.errors import LabelwiseError
from labelwise.host import usable_cores
from labelwise.model.classifier import Classifier
from labelwise.model.inference import for_inference
from labelwise.model.posthoc import PostHoc
from labelwise.model.preprocessing import stack_pixels
from labelwise.model.runtime import Runtime
from labelwise.model.storage import load_model, read_description
from labelwise.uncertainty.outputs import Outputs
from labelwise.workflows.image_files import ImageFile, ImageFiles
from labelwise.workflows.pictures import Picture, named_pictures
from labelwise.workflows.result import Result

__all__ = ["ImageFile", "ImageFiles", "Predictor", "image_model"]

Item = TypeVar("Item")

_MOST_DECODERS = 8


class Predictor:
    def __init__(self, classifier: Classifier, posthoc: PostHoc) -> None:
        runtime = Runtime.choose()
        self._classifier = for_inference(classifier, runtime)
        self._posthoc = posthoc
        self._device = self._classifier.device
        self._batch_size = runtime.inference_batch_size

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self._classifier.labels)

    def predict(self, images: Any, false_alarm_rate: float | None = None) -> Result:
        """Assess one image or many: paths, folders, PIL images, tensors or arrays, of any size.

        Tensors and arrays are uint8, or floats in [0, 1], and not normalised. A broken file raises
        `LabelwiseError`, so that row i of the result is always image i. `false_alarm_rate` is the
        share of ordinary images that `is_ood` flags; by default, the run's.
        """
        names, pictures = zip(*named_pictures(images), strict=True)
        pixels = (future.result() for _, future in self._decoded((None, picture) for picture in pictures))
        outputs = _joined([self._forward(batch) for batch in _batched(pixels, self._batch_size)])
        return Result.of(self._posthoc.assess(outputs, false_alarm_rate), names, self.labels, pictures)

    def outputs(self, files: ImageFiles) -> Iterator[tuple[list[ImageFile], Outputs]]:
        """The network's outputs, a batch at a time. A broken image is named and left out."""
        for batch in _batched(self._readable(files), self._batch_size):
            yield [file for file, _ in batch], self._forward([pixels for _, pixels in batch])

    def results(self, files: ImageFiles, false_alarm_rate: float | None = None) -> Iterator[Result]:
        """As `outputs`, with each batch assessed."""
        for batch, outputs in self.outputs(files):
            names, paths = [file.name for file in batch], [file.path for file in batch]
            yield Result.of(self._posthoc.assess(outputs, false_alarm_rate), names, self.labels, paths)

    def _readable(self, files: ImageFiles) -> Iterator[tuple[ImageFile, Tensor]]:
        decoded = self._decoded((file, file.path) for file in files)
        for file, future in console.progress(decoded, "Predicting", len(files)):
            try:
                yield file, future.result()
            except BrokenImageError as error:
                console.warn(f"Skipped: {error}")

    def _decoded(self, pictures: Iterable[tuple[Item, Picture]]) -> Iterator[tuple[Item, Future[Tensor]]]:
        """Decode in threads, in order, and never more than two batches ahead of the network."""
        pending: deque[tuple[Item, Future[Tensor]]] = deque()
        with ThreadPoolExecutor(min(_MOST_DECODERS, usable_cores())) as pool:
            for item, picture in pictures:
                pending.append((item, pool.submit(self._classifier.preprocessing.pixels, picture)))
                if len(pending) > 2 * self._batch_size:
                    yield pending.popleft()
            yield from pending

    @torch.no_grad()
    def _forward(self, pixels: list[Tensor]) -> Outputs:
        outputs = self._classifier(stack_pixels(pixels))
        return Outputs(**{name: value.float().cpu() for name, value in outputs.tensors().items()})

    def __repr__(self) -> str:
        return f"Predictor(labels={len(self.labels)}, device={self._device})"


def image_model(folder: Path) -> tuple[Classifier, PostHoc]:
    """The model of a finished run, or of a folder with just `model.json` and `model.safetensors`."""
    if read_description(folder).get("kind") == "features":
        raise LabelwiseError(
            f"The model in {folder} takes features, not images. Open it in Python with labelwise.load."
        )
    return load_model(folder)


def _joined(batches: list[Outputs]) -> Outputs:
    parts = [batch.tensors() for batch in batches]
    return Outputs(**{name: torch.cat([part[name] for part in parts]) for name in parts[0]})


def _batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
