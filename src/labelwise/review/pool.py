"""A pool of images, measured for how much their labels would teach."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from labelwise import console
from labelwise.data.manifest import UNKNOWN
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.inference.predictor import Predictor
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR
from labelwise.uncertainty.selection import Sketch, priority

_CURE = f"Fit another with: labelwise evaluate RUN estimator={DEFAULT_ESTIMATOR}"


@torch.no_grad()
def measured(run: RunFolder, images: Sequence[Path]) -> tuple[list[ImageFile], int, Tensor, Tensor]:
    """The readable images, how many were given, and each readable one's priority and centred sketch."""
    classifier, posthoc = load_model(run.path)
    files, sketch = ImageFiles(images, run), Sketch(classifier.hidden_width or classifier.source.features)
    read: list[ImageFile] = []
    priorities, sketches = torch.empty(len(files)), torch.empty(len(files), sketch.width)
    for batch, outputs in Predictor(classifier, posthoc).outputs(files):
        if (beta := posthoc.estimator(outputs)) is None:
            raise LabelwiseError(f"This run's estimator gives no Beta, so no epistemic uncertainty. {_CURE}")
        rows = slice(len(read), len(read) + len(batch))
        priorities[rows], sketches[rows] = priority(beta), sketch(outputs.last_input)
        read += batch
    if not read:
        raise LabelwiseError("No image could be read, so there is nothing to choose from.")
    if posthoc.estimator_name == "trained":
        console.warn(f"With estimator=trained, epistemic uncertainty is little more than p(1 − p). {_CURE}")
    sketches = sketches[: len(read)]
    # The validation images' mean where the run kept it: a pool full of copies has a copy for its mean.
    if run.split_path("val").is_file():
        sketches -= sketch(run.predictions("val").outputs.last_input.mean(0))
    else:
        sketches -= sketches.mean(0)
    return read, len(files), priorities[: len(read)], sketches


def labelled_files(run: RunFolder) -> set[Path]:
    """The run's own images that have no unknown label."""
    files: set[Path] = set()
    for split in ("train", "val", "test"):
        if run.split_path(split).is_file():
            manifest = run.predictions(split, features=False).manifest
            complete = manifest.take((manifest.targets != UNKNOWN).all(1))
            files.update(Path(path).resolve() for path in complete.paths())
    return files
