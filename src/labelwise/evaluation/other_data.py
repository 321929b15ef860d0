"""Data that are not a run's own: put in its labels, and rid of the images that it trained on."""

import os
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.copies import Pictures, contents
from labelwise.data.images import Decoding
from labelwise.data.leaks import share_a_group
from labelwise.data.manifest import UNKNOWN, Manifest, Splits
from labelwise.data.near_ood import NearSplits, parted
from labelwise.data.prepare import without_bad_images
from labelwise.errors import LabelwiseError, listed
from labelwise.model.assessment import Assessment
from labelwise.runs.folder import RunFolder
from labelwise.runs.migrations import lookalikes

# A reader's remarks on how it would divide the images for training.
_ON_DIVIDING = re.compile(r"held[ -]out|kept on one side|data\.group=|in both train and val")


def as_one_split(splits: Splits, missing: str, decoding: Decoding) -> Splits:
    """Data that are measured whole: every readable image is in `val`, and no note says otherwise."""
    val = without_bad_images(
        _measurable(splits.train.followed_by(splits.val)), missing, "the given data", decoding
    )
    test = splits.test and without_bad_images(splits.test, missing, "the test split", decoding)
    notes = tuple(note for note in splits.notes if not _ON_DIVIDING.search(note))
    return replace(splits, train=val.take(slice(0)), val=val, test=test, notes=notes)


def unseen_splits(splits: Splits, run: RunFolder) -> dict[str, Manifest]:
    """What `val` and `test` can measure. A corrected table holds many of the training images."""
    train, val = run.predictions("train", features=False), splits.val
    paths, trained = set(map(os.path.realpath, train.manifest.paths())), train.pictures
    given = {"val": val} | ({"test": splits.test} if splits.test else {})
    near_ood = run.settings().data.near_ood
    if isinstance(splits, NearSplits) and splits.choice != near_ood:
        raise LabelwiseError(
            "evaluate cannot change data.near_ood: labels are held out of training. Train anew."
        )
    if near_ood and (strange := [label for label in val.labels if label not in train.labels]):
        given = parted(given, strange)
        if "val" not in given:
            raise LabelwiseError(
                f"None of these images is known to lack {listed(strange)}, which the run held out or never "
                "had, so none is in distribution. Give it other images."
            )
    # The run may have stored no groups, or other names for them. These data may say those of its images.
    listed_now = splits.train.followed_by(splits.val)
    learnt = listed_now.take(np.isin(contents(listed_now), list(set(trained.digests) - {""})))
    kept = {}
    for name, manifest in given.items():
        aligned = _with_labels(manifest, train.labels)
        seen = np.array([os.path.realpath(path) in paths for path in aligned.paths()])
        seen |= Pictures.of(aligned).copies_of(trained)
        kin = share_a_group(aligned, train.manifest) | share_a_group(aligned, learnt)
        if (kin & ~seen).any():
            console.note(
                f"{(kin & ~seen).sum():,} images share a group with a training image, so they are not "
                "measured. If those ids mean something else in these data, pass data.group=none."
            )
        seen |= kin
        if _report(name, seen):
            kept[name] = aligned.take(~seen)
    return kept


def without_lookalikes(splits: dict[str, Assessment], run: RunFolder) -> dict[str, Assessment]:
    """Less the training images that only their features can tell."""
    if not lookalikes.needs_features(run.predictions("train", features=False)):
        return splits
    console.note("The run's training images have moved, so they are recognised by their features.")
    train, kept = run.predictions("train"), dict(splits)
    for name in filter(splits.__contains__, ("val", "test")):
        seen = lookalikes.twins_by_features(splits[name], train) >= 0
        if _report(name, seen):
            kept[name] = splits[name].take(~seen)
        else:
            del kept[name]
    return kept


def _measurable(images: Manifest) -> Manifest:
    if not (is_measurable := images.measurable()).any():
        raise LabelwiseError(
            "A model decided these labels, or chose which to ask, so they cannot measure the run. Give it "
            "images that a person labelled, or measure the tags with `labelwise audit`."
        )
    if count := int((~is_measurable).sum()):
        console.note(f"{count:,} images are not measured, since a model decided or chose their labels.")
    return images.take(is_measurable)


def _report(split: str, seen: NDArray[np.bool_]) -> bool:
    """Say how much of a split is measured, and return whether any is."""
    if split == "val" and seen.all():
        raise LabelwiseError(
            f"The run trained on all {len(seen):,} of these images, or on their copies or groups, so they "
            "cannot measure it. Give it other images."
        )
    if split == "val" or seen.any():
        kind = {"val": "images", "test": "test images"}.get(split, "near-OOD images")
        console.note(
            f"Measuring the {(~seen).sum():,} of {len(seen):,} {kind} that the run did not train on."
        )
    return not seen.all()


def _with_labels(manifest: Manifest, labels: tuple[str, ...]) -> Manifest:
    """The manifest in the model's columns. A label that it does not mention is unknown."""
    column = {label: k for k, label in enumerate(manifest.labels)}
    if not column.keys() & set(labels):
        raise LabelwiseError(
            f"The data's labels ({listed(column)}) share none with the model's ({listed(labels)})."
        )
    if unknown := [label for label in column if label not in labels]:
        console.warn(f"The model does not know {listed(unknown)}, so these labels are not measured.")
    padded = np.pad(manifest.targets, ((0, 0), (0, 1)), constant_values=UNKNOWN)
    shared = {k: column[label] for k, label in enumerate(labels) if label in column}
    return manifest.in_labels(labels, padded[:, [column.get(label, -1) for label in labels]], shared)
