"""What the user is told of a promise: what it covers, why it cannot be made, and whether it applies."""

import math
from typing import NamedTuple

from labelwise.data.table.messages import counted
from labelwise.errors import listed
from labelwise.uncertainty.decisions import Walk

_WITHHELD = {"precision": "yes", "recall": "no"}


class Sample(NamedTuple):
    """The labelled held-out images."""

    images: int
    groups: int

    def __str__(self) -> str:
        grouped = f" in {counted(self.groups, 'group')}" if self.groups < self.images else ""
        return f"{counted(self.images, 'labelled held-out image')}{grouped}"

    def more(self, growth: float) -> str:
        """What it lacks of so many times itself, rounded up to two figures."""
        more = math.ceil(self.groups * (growth - 1))
        unit = 10 ** max(len(str(more)) - 2, 0)
        what = "groups of labelled images" if self.groups < self.images else "labelled images"
        return f"about {math.ceil(more / unit) * unit:,} more {what} in the held-out set"


def scope(name: str, level: float, each: list[str], together: list[str], per_label: bool) -> str:
    said = f"{name.capitalize()} {level:g} is"
    if each:
        others = f", and for {_others(together)}" if together else ""
        return f"{said} promised for each of {listed(each, len(each))}{others}."
    if together:
        alone = ", and for none alone" if per_label else ""
        return f"{said} promised for {counted(len(together), 'label')} together{alone}."
    return f"{said} not promised."


def shortfall(name: str, level: float, others: list[str], walk: Walk, flawless: Walk, sample: Sample) -> str:
    """`others` are the labels with no promise of their own, where some have one.

    `flawless` begins with every present cell and no error, as the best of models would.
    """
    whose = f" for {_others(others)}" if others else ""
    said = f"A {name} of {level:g} cannot be promised{whose}, so ask stands in for {_WITHHELD[name]}. "
    if not flawless.best:
        return f"{said}No familiar held-out image has such a label. Label some that do, and train again."
    digits = 3 if walk.best > 0.99 else 2
    best = math.floor(walk.best * 10**digits) / 10**digits
    said += f"The best that {sample} can promise is {best:g}. "
    if growth := walk.growth(level):
        return f"{said}It takes {sample.more(growth)}."
    said += "It takes a better model, as from more training images: this one's surest answers err too often."
    if flawless.best < level and (growth := flawless.growth(level)):
        said += f" Even one with no errors would take {sample.more(growth)}."
    return said


def verdict(images: int, unfamiliar: int, most_by_chance: int) -> str:
    if most_by_chance >= images:
        return "Verdict: too few images to tell whether they are like the held-out images."
    count = f"{unfamiliar:,} of {images:,}, where chance allows {most_by_chance:,}"
    if unfamiliar <= most_by_chance:
        return f"Verdict: no more images are unfamiliar than is usual ({count})."
    return (
        f"Verdict: far more images are unfamiliar than is usual ({count}). The promises do not apply to "
        "this batch, not even to the images in it that look familiar. Label some of it, and train again."
    )


def _others(labels: list[str]) -> str:
    return labels[0] if len(labels) == 1 else f"the other {len(labels):,} labels together"
