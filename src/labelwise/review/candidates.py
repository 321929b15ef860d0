"""The images that `select` chooses from, measured for how much their labels would teach."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labelwise import console
from labelwise.data.copies import Pictures
from labelwise.data.images import image_problems
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.errors import LabelwiseError
from labelwise.features.outputs import predict_splits
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.predictor import Predictor
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR
from labelwise.uncertainty.outputs import Outputs
from labelwise.uncertainty.selection import Sketch, priority

_CURE = f"Fit another with: labelwise evaluate RUN estimator={DEFAULT_ESTIMATOR}"
_NONE_READ = "No image could be read, so there is nothing to choose from."


class Candidates:
    """Images as one run's model sees them. A broken one is named and left out."""

    def __init__(self, run: RunFolder, images: Sequence[Path]) -> None:
        self.run, (self.classifier, self.posthoc) = run, load_model(run.path)
        self.files = ImageFiles(images, run)
        # A model's files may have come without their run.
        self.runtime = Runtime.in_precision_of(run.settings().trainer) if run.exists else Runtime.choose()
        self.sketch = Sketch(self.classifier.hidden_width or self.classifier.source.features)

    @torch.no_grad()
    def priorities(self) -> tuple[list[ImageFile], Tensor, Tensor]:
        """The readable images, and each one's priority and centred sketch. Nothing larger is kept."""
        if self.posthoc.estimator_name == "trained":
            console.warn(
                f"With estimator=trained, epistemic uncertainty is little more than p(1 − p). {_CURE}"
            )
        read: list[ImageFile] = []
        priorities, sketches = torch.empty(len(self.files)), torch.empty(len(self.files), self.sketch.width)
        for batch, outputs in Predictor(self.classifier, self.posthoc, self.runtime).outputs(self.files):
            rows = slice(len(read), len(read) + len(batch))
            priorities[rows], sketches[rows] = priority(self._beta(outputs)), self.sketch(outputs.last_input)
            read += batch
        if not read:
            raise LabelwiseError(_NONE_READ)
        sketches = sketches[: len(read)]
        # The validation images' mean where the run kept it: a pool full of copies has a copy for its mean.
        if self.run.split_path("val").is_file():
            sketches -= self.sketch(self.run.predictions("val").outputs.last_input.mean(0))
        else:
            sketches -= sketches.mean(0)
        return read, priorities[: len(read)], sketches

    def readable(self) -> tuple[list[ImageFile], Manifest]:
        files = list(self.files)
        images = Manifest.of(Path(), [str(file.path) for file in files])
        problems = image_problems(images, self.classifier.preprocessing.decoding)
        for row, reason in problems.items():
            console.warn(f"Skipped: {files[row].name}: {reason}")
        if not (rows := [row for row in range(len(files)) if row not in problems]):
            raise LabelwiseError(_NONE_READ)
        return [files[row] for row in rows], images.take(np.array(rows))

    @torch.no_grad()
    def cells(self, images: Manifest) -> tuple[Tensor, Tensor]:
        """Each cell's logit and each image's sketch. A frozen backbone's features are cached for training."""
        frozen = self.run.settings().recipe.frozen
        outputs = predict_splits(self.classifier, {"": images}, self.runtime, frozen=frozen)[""].outputs
        return outputs.logits, self.sketch(outputs.last_input)

    def _beta(self, outputs: Outputs) -> Beta:
        beta: Beta | None = self.posthoc.estimator(outputs)
        if beta is None:
            raise LabelwiseError(f"This run's estimator gives no Beta, so no epistemic uncertainty. {_CURE}")
        return self.posthoc.untaught.widened(beta)


def are_labelled(run: RunFolder, files: Sequence[ImageFile], labels: tuple[str, ...]) -> NDArray[np.bool_]:
    """Whether each is one of the run's own pictures with no unknown label, or a copy of one."""
    given = Pictures.of(Manifest.of(Path(), [str(file.path) for file in files], labels))
    found = np.zeros(len(files), bool)
    for split in ("train", "val", "test"):
        if run.split_path(split).is_file():
            stored = run.predictions(split, features=False)
            is_whole = (stored.manifest.by_people().targets != UNKNOWN).all(1)
            found |= given.copies_of(stored.take(is_whole).pictures)
    return found
