"""Data that are not a run's own: put in its labels, and rid of the images that it trained on."""

import os
from dataclasses import replace

import numpy as np

from labelwise import console
from labelwise.data.manifest import UNKNOWN, Manifest, Splits
from labelwise.errors import LabelwiseError, listed


def unseen_splits(splits: Splits, trained_on: Manifest, *, is_one_table: bool) -> dict[str, Manifest]:
    """A corrected table holds many of the training images. A lone table is measured whole."""
    seen, val = set(map(os.path.realpath, trained_on.paths())), splits.val
    if is_one_table:
        images = np.concatenate([splits.train.images, val.images])
        val = replace(val, images=images, targets=np.concatenate([splits.train.targets, val.targets]))
    kept = {
        name: images.take(np.array([os.path.realpath(path) not in seen for path in images.paths()]))
        for name, images in {"val": val, "test": splits.test}.items()
        if images
    }
    if not kept["val"]:
        raise LabelwiseError(
            f"The run trained on all {len(val):,} of these images, so they cannot measure it."
        )
    console.note(f"Measuring the {len(kept['val']):,} of {len(val):,} images that the run did not train on.")
    return {name: _with_labels(images, trained_on.labels) for name, images in kept.items() if images}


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
    return replace(manifest, labels=labels, targets=padded[:, [column.get(label, -1) for label in labels]])
