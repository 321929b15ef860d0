"""Near OOD: labels that are held out of training, and the held-out images that show one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelwise.data.manifest import ABSENT, PRESENT, Manifest, Splits
from labelwise.errors import LabelwiseError, did_you_mean, listed

NEAR_SPLIT = "ood/held_out_labels"


@dataclass(frozen=True, eq=False)
class NearSplits(Splits):
    """A data set under `data.near_ood`. It is whole, with no `near` set, until `held_out` is called."""

    choice: float | Sequence[str] = ()  # A share of the training images, or the labels' names
    seed: int = 0
    near: Manifest | None = None

    def named(self) -> dict[str, Manifest]:
        return super().named() | ({NEAR_SPLIT: self.near} if self.near else {})

    def held_out(self) -> "NearSplits":
        labels = self._labels()
        parts = parted(super().named(), labels)
        for split, lack in [
            ("train", "no training image is known to lack them all"),
            ("val", "no validation image is known to lack them all"),
            (NEAR_SPLIT, f"no {'test' if 'test' in parts else 'validation'} image has one"),
        ]:
            if split not in parts:
                raise LabelwiseError(
                    f"data.near_ood holds out {listed(labels)}, but {lack}. "
                    "Name other labels, or give another share."
                )
        notes = [
            f"Held out of training (data.near_ood): {', '.join(labels)}. "
            f"{len(parts['train']):,} of the {len(self.train):,} training images are left."
        ]
        if self.test and "test" not in parts:
            notes.append(
                "The test split is left out, since none of its images is known to lack those labels."
            )
        splits = {"train": parts["train"], "val": parts["val"], "test": parts.get("test")}
        return replace(self, **splits, near=parts[NEAR_SPLIT], notes=(*self.notes, *notes))  # type: ignore[arg-type]

    def _labels(self) -> list[str]:
        known = self.train.labels
        labels = (
            drawn_labels(self.train, self.choice, self.seed)
            if isinstance(self.choice, float)
            else self.choice
        )
        if strange := [label for label in labels if label not in known]:
            raise LabelwiseError(
                f"data.near_ood names {strange[0]}, which is not among the labels ({listed(known)})."
                f"{did_you_mean(strange[0], known)}"
            )
        if set(labels) == set(known):
            raise LabelwiseError("data.near_ood holds out every label. Leave some to train on.")
        return [label for label in known if label in labels]


def drawn_labels(train: Manifest, share: float, seed: int) -> list[str]:
    """Each label in a random order, unless it would bring the images that are held out above `share`."""
    covered, labels = np.zeros(len(train), bool), []
    for column in np.random.default_rng(seed).permutation(len(train.labels)):
        shown = train.targets[:, column] == PRESENT
        if shown.any() and (covered | shown).mean() <= share:
            covered |= shown
            labels.append(train.labels[column])
    if not labels:
        raise LabelwiseError(
            f"data.near_ood={share:g} finds no label that is on so few of the training images. "
            f"Give a larger share, or name labels, as in data.near_ood=[{train.labels[0]}]."
        )
    return labels


def parted(splits: Mapping[str, Manifest], labels: Collection[str]) -> dict[str, Manifest]:
    """Each split's images that are known to lack all of `labels`, and the near set, without those columns.

    The near set comes from the split that it is measured against. A part with no image is left out.
    """
    parts = {}
    for name, images in splits.items():
        is_held = np.isin(images.labels, list(labels))
        kept = tuple(label for label, held in zip(images.labels, is_held, strict=True) if not held)
        rest, cells = (
            images.in_labels(kept, images.targets[:, ~is_held], dict(enumerate(np.flatnonzero(~is_held)))),
            images.targets[:, is_held],
        )
        parts[name] = rest.take((cells == ABSENT).all(1))
        if name == "val" or (name == "test" and parts[name]):
            near = rest.take((cells == PRESENT).any(1))
    return {name: images for name, images in (parts | {NEAR_SPLIT: near}).items() if images}
