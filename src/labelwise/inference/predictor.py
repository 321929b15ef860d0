"""A trained model, ready for new images. `labelwise.load` returns one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, islice, tee
from typing import Any

import torch
from torch import Tensor

from labelwise import console
from labelwise.features.formats import for_inference, number_format
from labelwise.features.passes import OnBroken, Passed, passes
from labelwise.heads.posthoc import PostHoc
from labelwise.inference.heatmaps import MAPS, HeatMaps
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.model import Model
from labelwise.inference.pictures import named_pictures
from labelwise.inference.promises import Grant, Promise
from labelwise.model.assessment import Assessment, Floats
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Picture
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.outputs import Columns, Outputs, join_batches

Batches = Iterator[tuple[list[ImageFile], Columns]]  # With the files' outputs, and any heat maps


def _skip(problem: str) -> None:
    console.warn(f"Skipped: {problem}", on_every_rank=True)


class Predictor(Model):
    """What `labelwise.load` returns for a run. On a CPU, several threads may share one.

    Attributes:
        labels: The K names, in the order of every result's columns.
    """

    def __init__(self, classifier: Classifier, posthoc: PostHoc, runtime: Runtime | None = None) -> None:
        super().__init__(classifier.labels, posthoc)
        self._runtime, self._decoding = runtime or Runtime.choose(), classifier.preprocessing.decoding
        self._trained = classifier
        self._classifier = self._quick_copy()

    def _quick_copy(self) -> Classifier:
        return for_inference(self._trained, self._runtime)

    def __getstate__(self) -> dict[str, Any]:
        """The quick copy suits this CPU, and a pickle may be opened on another."""
        return {name: it for name, it in vars(self).items() if name not in ("_classifier", "_heat_maps")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._classifier = self._quick_copy()

    @torch.no_grad()
    def predict(
        self,
        images: Any,
        false_alarm_rate: float | None = None,
        *,
        precision: float | None = None,
        recall: float | None = None,
        per_label: bool = True,
    ) -> Assessment:
        """Assess N images of any size. A broken file raises `LabelwiseError`, so row i is always image i.

        Args:
            images: One or many paths, folders, files' bytes, PIL images, tensors or arrays. Pixels are
                (C, H, W) or (H, W, C), as uint8, uint16 or as floats in [0, 1], and not normalised.
            false_alarm_rate: The share of ordinary images that `is_ood` flags; by default, the run's.
            precision: Promise that this share of the cells whose `decision` is yes are present.
            recall: Promise that this share of the present cells have the `decision` yes or ask.
            per_label: Promise both for each label. If false, they hold for all labels together.

        Examples:
            >>> import labelwise, torch
            >>> result = labelwise.load("my-run").predict(torch.rand(2, 3, 48, 48), recall=0.9)
            >>> result.decision.shape, result.is_ood.shape
            ((2, 8), (2,))
        """
        grant = self.grant(Promise.of(precision, recall, per_label), false_alarm_rate)
        names, pictures = zip(*named_pictures(images, self._classifier.preprocessing), strict=True)
        result = self._assessed(names, self._outputs_of(pictures), false_alarm_rate, grant)
        result = replace(result, sources=pictures, decoding=self._decoding)
        return self._checked(result, false_alarm_rate, grant)

    def heatmaps(self, images: Any) -> Floats:
        """Where each label is, as an array N × K × h × w. Higher is more evidence.

        A map covers its whole image, upright as a viewer shows it, with the rows from the top: stretch
        it to the image's size. Compare places within one map, and not one label's map with another's.
        A spatial head's maps are its own scores. A pooled head gives class activation maps, which are coarse.

        Args:
            images: As for `predict`.

        Examples:
            >>> import labelwise, torch
            >>> labelwise.load("my-run").heatmaps(torch.rand(2, 3, 48, 48)).shape[:2]
            (2, 8)
        """
        pictures = [picture for _, picture in named_pictures(images, self._classifier.preprocessing)]
        return self._whole(self._heat_maps, pictures)[MAPS].numpy()

    @cached_property
    def _heat_maps(self) -> HeatMaps:
        return HeatMaps(self._trained, self._classifier)

    @torch.no_grad()
    def outputs(self, files: ImageFiles) -> Iterator[tuple[list[ImageFile], Outputs]]:
        """The network's outputs, a batch at a time. A broken image is named and left out."""
        for batch, columns in self._batches(files, with_maps=False, on_broken=_skip):
            yield batch, Outputs(**columns)

    @torch.no_grad()
    def results(
        self,
        files: ImageFiles | list[ImageFile],
        false_alarm_rate: float | None = None,
        grant: Grant | None = None,
        take_maps: Callable[[Assessment, Floats], None] | None = None,
    ) -> Iterator[Assessment]:
        """As `outputs`, with each batch assessed. `take_maps` is handed each result with its heat maps."""
        for batch, columns in self._batches(files, with_maps=take_maps is not None, on_broken=_skip):
            maps = columns.pop(MAPS, None)
            names, paths = [file.name for file in batch], [file.path for file in batch]
            result = self._assessed(names, Outputs(**columns), false_alarm_rate, grant)
            result = replace(result, sources=paths, decoding=self._decoding)
            if take_maps and maps is not None:
                take_maps(result, maps.numpy())
            yield result

    @property
    def number_format(self) -> str:
        """A name that tells the default from `--float32`, where their results differ."""
        products, bits, _ = number_format(self._trained.source, self._runtime)
        is_rounded_alone = products == torch.float32 and bits == 4 and self._trained.patch_shape
        return f"{products} with 4-bit patches" if is_rounded_alone else str(products)

    def _outputs_of(self, pictures: Sequence[Picture]) -> Outputs:
        return Outputs(**self._whole(self._columns, pictures))

    def _columns(self, pixels: Tensor) -> Columns:
        return self._classifier.outputs_on_cpu(pixels).tensors()

    def _whole(self, work: Callable[[Tensor], Columns], pictures: Sequence[Picture]) -> Columns:
        return join_batches(map(Passed.whole, self._passes(work, pictures, len(pictures))), len(pictures))

    def _batches(self, files: ImageFiles | list[ImageFile], with_maps: bool, on_broken: OnBroken) -> Batches:
        work = self._heat_maps.with_outputs if with_maps else self._columns
        ahead, behind = tee(files)
        for passed in self._passes(work, (file.path for file in ahead), len(files)):
            batch = list(islice(behind, len(passed.problems)))
            if read := list(compress(batch, passed.read(on_broken))):
                yield read, passed.columns

    def _passes(
        self, work: Callable[[Tensor], Columns], pictures: Iterable[Picture], count: int
    ) -> Iterator[Passed]:
        return passes(work, pictures, count, self._classifier, self._runtime, "Predicting")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(labels={len(self.labels)}, device={self._runtime.device})"
