"""Keeping a model's training images, and their copies, out of all that calibrates or measures it."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from labelwise.data.copies import contents, originals
from labelwise.data.manifest import PRESENT, Manifest, Splits
from labelwise.errors import LabelwiseError, listed


def without_leaks(splits: Splits) -> Splits:
    """Validation and test lose the images that training has too. A note says which."""
    kept, notes = {}, list(splits.notes)
    for name, images, leaked in _leaks(splits):
        if name == "val" and leaked.all():
            raise LabelwiseError(nothing_to_measure(images))
        kept[name] = None if leaked.all() else images.take(~leaked)
        notes.append(
            f"warning: {leaked.sum():,} of the {len(images):,} {name} images are training images or copies "
            f"of them, so they are not measured: {listed(images.images[leaked], 3)}."
        )
    return replace(splits, **kept, notes=tuple(notes))  # type: ignore[arg-type]


def with_leaks_named(splits: Splits) -> Splits:
    warnings = (
        f"warning: {leaked.sum():,} of the run's {len(images):,} {name} images are training images or copies "
        "of them, which flatters its results. A run that is trained anew is not measured on such images."
        for name, images, leaked in _leaks(splits)
    )
    return replace(splits, notes=(*splits.notes, *warnings))


def _leaks(splits: Splits) -> Iterator[tuple[str, Manifest, NDArray[np.bool_]]]:
    trained = contents(splits.train)
    for name, images in {"val": splits.val, "test": splits.test}.items():
        if images and (leaked := were_trained_on(images, splits.train, trained)).any():
            yield name, images, leaked


def nothing_to_measure(val: Manifest) -> str:
    return (
        f"All {len(val):,} validation images are training images or copies of them, so they cannot measure "
        f"the model: {listed(val.images, 3)}. Give other images, or no validation split at all, and a fifth "
        "of the training images is held out."
    )


def were_trained_on(
    images: Manifest, train: Manifest, trained_contents: Collection[str]
) -> NDArray[np.bool_]:
    """Which images have the bytes of a training image, or were augmented from the same picture."""
    trained = set(trained_contents) - {""}
    is_exact = np.array([content in trained for content in contents(images)], bool)
    return np.asarray(is_exact | (augmented_from(images, train) >= 0))


def augmented_from(images: Manifest, others: Manifest) -> NDArray[np.intp]:
    """For each image, one of `others` that was made from the same picture, or −1. Both have the same labels.

    The name must be borne out by the labels, since `1.jpg` among the cats is not `1.jpg` among the dogs.
    """
    names = originals([*images.images.tolist(), *others.images.tolist()])
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(names[len(images) :]):
        rows_of.setdefault(name, []).append(row)
    found = np.full(len(images), -1, np.intp)
    for row, name in enumerate(names[: len(images)]):
        if name and (candidates := rows_of.get(name)):
            own, theirs = images.targets[row] == PRESENT, others.targets[candidates] == PRESENT
            agrees = (own & theirs).any(1) | ~theirs.any(1) | ~own.any()
            found[row] = candidates[agrees.argmax()] if agrees.any() else -1
    return found
