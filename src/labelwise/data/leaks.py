"""Keeping a model's training images, and their copies and groups, out of what calibrates or measures it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise.data.copies import Pictures
from labelwise.data.manifest import Manifest, Splits
from labelwise.errors import LabelwiseError, listed

_MOST_IN_TRAINING_GROUPS = 0.75


@dataclass(frozen=True, eq=False)
class Leaks:
    """Which of some images a model has as good as seen."""

    images: Manifest
    copies: NDArray[np.bool_]
    in_groups: NDArray[np.bool_]

    @classmethod
    def of(cls, images: Manifest, train: Manifest) -> Self:
        return cls(images, Pictures.of(images).copies_of(Pictures.of(train)), share_a_group(images, train))

    @property
    def rows(self) -> NDArray[np.bool_]:
        return self.copies | self.in_groups

    @property
    def cause(self) -> str:
        causes = ["are training images or copies of them"] if self.copies.any() else []
        return ", or ".join(causes + ["share a group with a training image"] * self._has_groups)

    @property
    def examples(self) -> str:
        cure = " If those ids mean something else in each split, pass data.group=none."
        return f"{listed(self.images.images[self.rows], 3)}.{cure * self._has_groups}"

    @property
    def _has_groups(self) -> bool:
        return bool((self.in_groups & ~self.copies).any())


def without_leaks(splits: Splits, find: Callable[[Manifest, Manifest], Leaks] = Leaks.of) -> Splits:
    """Validation and test lose what training has seen. A note says which."""
    kept, notes = {}, list(splits.notes)
    for name, images in {"val": splits.val, "test": splits.test}.items():
        if not (images and (leaks := find(images, splits.train)).rows.any()):
            continue
        if name == "val" and leaks.rows.all():
            raise LabelwiseError(nothing_to_measure(leaks))
        kept[name] = None if leaks.rows.all() else images.take(~leaks.rows)
        notes.append(
            f"warning: {leaks.rows.sum():,} of the {len(images):,} {name} images {leaks.cause}, "
            f"so they are not measured: {leaks.examples}"
        )
    return replace(splits, **kept, notes=tuple(notes))  # type: ignore[arg-type]


def nothing_to_measure(val: Leaks) -> str:
    return (
        f"All {len(val.images):,} validation images {val.cause}, so they cannot measure the model: "
        f"{val.examples} Give other images, or no validation split at all, and a fifth of the training "
        "images is held out."
    )


def share_a_group(images: Manifest, others: Manifest) -> NDArray[np.bool_]:
    theirs = set(others.group_names()) - {""}
    return np.array([group in theirs for group in images.group_names()], bool)


def is_overrun(val: Manifest, train: Manifest) -> bool:
    """Whether a given validation split ignores the groups so far that what is left of it is of no use."""
    return bool(share_a_group(val, train).mean() > _MOST_IN_TRAINING_GROUPS)


def overrun(val: Manifest, train: Manifest, source: object) -> str:
    return (
        f"{share_a_group(val, train).sum():,} of the {len(val):,} validation images in {source} share a "
        "group with a training image, so that split is not used, and whole groups are held out instead. "
        "data.group=none keeps it."
    )
