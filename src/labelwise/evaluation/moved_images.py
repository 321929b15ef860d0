"""ODIN and Mahalanobis go back to the images. When those have moved, their tuned scores must not be lost."""

import os
from dataclasses import replace
from itertools import filterfalse

import numpy as np

from labelwise import console
from labelwise.config import OodSettings
from labelwise.errors import LabelwiseError, listed
from labelwise.evaluation.ood_scores import build_detectors
from labelwise.model.assessment import Assessment
from labelwise.ood.input_step import SteppingDetector
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import OOD


def for_images_at_hand(
    ood: OodSettings, splits: dict[str, Assessment], earlier: RunFolder
) -> tuple[OodSettings, dict[str, Assessment], list[str]]:
    """The settings to score with, the splits with only the scores to keep, and the notes on those scores."""
    splits = {split: replace(each, scores={}) for split, each in splits.items()}
    stepping = [name for name, each in build_detectors(ood).items() if isinstance(each, SteppingDetector)]
    needs_images = ood.gradients and stepping and any(split.startswith(OOD) for split in splits)
    paths = (path for each in splits.values() for path in each.manifest.paths())
    if not needs_images or not (gone := next(filterfalse(os.path.isfile, paths), None)):
        return ood, splits, []

    stepless, stored = ood.changed(gradients=False), {}
    if (earlier / "metrics.json").exists() and (before := earlier.settings().ood).gradients:
        stored = {split: earlier.predictions(split, features=False) for split in earlier.splits()[1:]}
    if not (tuned := [name for name in stepping if stored and name in stored["val"].scores]):
        console.warn(f"{gone} is gone, so no score takes an input step. data.root= names a new place.")
        return stepless, splits, []
    for split in splits.keys() - {"train"}:
        is_same = split in stored and np.array_equal(stored[split].images, splits[split].images)
        if not is_same or any((ood.scores or {})[name] != (before.scores or {}).get(name) for name in tuned):
            raise LabelwiseError(
                f"{gone} is gone, and the input step of {listed(tuned)} needs the images. Name their new "
                "place with data.root= or ood.root=, or accept weaker figures with ood.gradients=false."
            )
        splits[split].scores.update({name: stored[split].scores[name] for name in tuned})
    console.warn(f"{gone} is gone, so the stored scores of {listed(tuned)} are kept.")
    notes = [note for note in earlier.metrics()["ood_notes"] if note.partition(":")[0] in tuned]
    return stepless, splits, notes
