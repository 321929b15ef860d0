"""`labelwise select`: the images whose labels would teach the model most."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from labelwise import console
from labelwise.data.manifest import UNKNOWN
from labelwise.errors import LabelwiseError
from labelwise.inference.passes import outputs_of
from labelwise.inference.predictor import ImageFile, ImageFiles, Predictor, image_model
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.estimators import DEFAULT_ESTIMATOR, Estimator
from labelwise.uncertainty.selection import Sketch, distinct_first, priority


@dataclass(frozen=True)
class Selection:
    images: list[str]  # Best first
    skipped: int  # Broken images


@dataclass(frozen=True)
class _Pool:
    files: list[ImageFile]
    priorities: Tensor
    sketches: Tensor


def select(run: Path, images: Sequence[Path], count: int) -> Selection:
    """Rank by epistemic uncertainty. Images that are labelled already, then near-duplicates, come last."""
    if count < 1:
        raise LabelwiseError(f"--count is the number of images to choose, at least 1; got {count}.")
    classifier, posthoc = image_model(run)
    files = ImageFiles(images, RunFolder(run))
    cure = f"Fit another with: labelwise evaluate RUN estimator={DEFAULT_ESTIMATOR}"
    sketch = Sketch(classifier.head.linear.in_features)
    pool = _assess(Predictor(classifier, posthoc), posthoc.estimator, sketch, files, cure)
    if posthoc.estimator_name == "trained":
        console.warn(f"With estimator=trained, epistemic uncertainty is little more than p(1 − p). {cure}")

    known = _labelled_files(RunFolder(run))
    is_labelled = torch.tensor([file.path.resolve() in known for file in pool.files])
    ranking = pool.priorities.argsort(descending=True, stable=True)
    ranking = ranking[is_labelled[ranking].argsort(stable=True)]
    centre = _centre(RunFolder(run), sketch, pool)
    chosen, duplicates = distinct_first(ranking, pool.sketches - centre, count)
    rows = (chosen + duplicates)[:count]

    if is_labelled.any():
        console.note(f"Ranked last, as the run has their labels already: {int(is_labelled.sum()):,} images.")
    if duplicates:
        console.note(f"Passed over, as near-duplicates of a chosen image: {len(duplicates):,} images.")
    if len(rows) > len(chosen):
        console.warn(
            f"Only the first {len(chosen):,} are distinct; near-duplicates fill the rest of the list."
        )
    if len(rows) < count:
        console.warn(f"--count is {count:,}, but there are only {len(rows):,} images to choose from.")
    return Selection([pool.files[row].name for row in rows], len(files) - len(pool.files))


@torch.no_grad()
def _assess(
    predictor: Predictor, estimator: Estimator, sketch: Sketch, files: ImageFiles, cure: str
) -> _Pool:
    read: list[ImageFile] = []
    priorities, sketches = torch.empty(len(files)), torch.empty(len(files), sketch.width)
    for batch, outputs in predictor.outputs(files):
        beta = estimator(outputs)
        if beta is None:
            raise LabelwiseError(f"This run's estimator gives no Beta, so no epistemic uncertainty. {cure}")
        rows = slice(len(read), len(read) + len(batch))
        priorities[rows], sketches[rows] = priority(beta), sketch(outputs.last_input)
        read += batch
    if not read:
        raise LabelwiseError("No image could be read, so there is nothing to choose from.")
    return _Pool(read, priorities[: len(read)], sketches[: len(read)])


def _labelled_files(run: RunFolder) -> set[Path]:
    """The run's own images that have no unknown label."""
    files: set[Path] = set()
    for split in ("train", "val", "test"):
        if run.split_path(split).is_file():
            manifest = run.predictions(split, features=False).manifest
            complete = np.flatnonzero((manifest.targets != UNKNOWN).all(1))
            files.update(manifest.path(int(row)).resolve() for row in complete)
    return files


def _centre(run: RunFolder, sketch: Sketch, pool: _Pool) -> Tensor:
    """The validation images' mean where the run kept it: a pool full of copies has a copy for its mean."""
    if not run.split_path("val").is_file():
        return pool.sketches.mean(0)
    return sketch(outputs_of(run.predictions("val")).last_input.mean(0))
