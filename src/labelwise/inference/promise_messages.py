"""What the user is told of a promise: what it covers, why it cannot be made, and whether it applies."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

from labelwise.data.table.messages import counted
from labelwise.errors import listed
from labelwise.heads.held_out import HeldOut
from labelwise.inference.batch_check import Drift
from labelwise.inference.verdicts import MOST_NAMED, rounded_up
from labelwise.uncertainty.decisions import Walk

ASSUMPTION = (
    "A promise assumes that these images are like the held-out ones, and a change such as blur can break it "
    "unnoticed. `labelwise audit` measures this batch itself."
)

_WITHHELD = {"precision": "yes", "recall": "no"}
_MANY_UNKNOWN = 0.05


@dataclass(frozen=True)
class Scope:
    """The labels for which a precision or a recall holds."""

    name: str
    level: float
    per_label: bool
    each: list[str]
    together: list[str]
    withdrawn: list[str] = field(default_factory=list)

    def without(self, labels: Collection[str]) -> Self:
        """What is promised together is withdrawn together."""
        together = self.together if set(self.together).isdisjoint(labels) else []
        each = [label for label in self.each if label not in labels]
        kept = {*each, *together}
        lost = [label for label in (*self.each, *self.together) if label not in kept]
        return replace(self, each=each, together=together, withdrawn=lost)

    def plain(self) -> dict[str, Any] | None:
        labels = {name: list(getattr(self, name)) for name in ("each", "together", "withdrawn")}
        return {"level": self.level} | labels if any(labels.values()) else None

    def __str__(self) -> str:
        said, parts = f"{self.name.capitalize()} {self.level:g} is", []
        if self.each:
            parts.append(f"each of {len(self.each):,} labels" if self.each[1:] else self.each[0])
        if self.together[1:] and self.per_label:
            rare = f"{len(self.together):,} rare labels together, of which one may do worse"
            parts.append(f"{rare} ({listed(self.together, MOST_NAMED)})")
        elif self.together:
            parts.append(f"{len(self.together):,} labels together" if self.together[1:] else self.together[0])
        lost = f"withdrawn for {counted(len(self.withdrawn), 'label')}" if self.withdrawn else ""
        if parts:
            return f"{said} promised for {', and for '.join(parts)}." + (f" It is {lost}." if lost else "")
        return f"{said} {lost or 'not promised'}."


@dataclass(frozen=True)
class Shortfall:
    """A precision or recall that cannot be promised. Its text says what it would take."""

    name: str
    level: float
    others: list[str]  # The labels with no promise of their own, where some have one
    walk: Walk
    flawless: Walk  # It begins with every present cell and no error, as the best of models would.
    held_out: HeldOut

    def __str__(self) -> str:
        name, level, walk, flawless = self.name, self.level, self.walk, self.flawless
        whose = f" for {_others(self.others)}" if self.others else ""
        said = f"A {name} of {level:g} cannot be promised{whose}, so ask stands in for {_WITHHELD[name]}. "
        if not flawless.best:
            return f"{said}No familiar held-out image has such a label. Label some that do, and train again."
        units = self.held_out.units[self.held_out.known.any(1)]
        images, groups, digits = len(units), len(units.unique()), 3 if walk.best > 0.99 else 2
        sample = counted(images, "labelled held-out image") + f" in {counted(groups, 'group')}" * (
            groups < images
        )
        said += f"The best that {sample} can promise is {math.floor(walk.best * 10**digits) / 10**digits:g}. "
        if growth := walk.growth(level):
            return f"{said}It takes {_more(images, groups, growth)}."
        if name == "recall":  # With enough images, any model can keep a recall.
            return f"{said}It takes over a thousand times as many."
        said += (
            "It takes a better model, as from more training images: this one's surest answers err too often."
        )
        if flawless.best < level and (growth := flawless.growth(level)):
            said += f" Even one with no errors would take {_more(images, groups, growth)}."
        return said


def caveats(held_out: HeldOut, labels: Sequence[str]) -> Iterator[str]:
    """The labels and cells that no promise covers."""
    for cause, mask in held_out.left_out().items():
        if names := list(compress(labels, mask.tolist())):
            yield f"{cause} {listed(names)}. A promise cannot cover such a label, so it is always asked."
    known = held_out.known
    if (unknown := 1 - float(known[known.any(1)][:, known.any(0)].float().mean())) > _MANY_UNKNOWN:
        yield (
            f"{unknown:.0%} of the held-out cells are unknown. The promises rest on the others, and may not "
            "hold if the hard cells, or the absent ones, were left out more often."
        )


def none_earned(level: float) -> str:
    return (
        f"A precision of {level:g} cannot be promised for any label alone, so ask stands in for yes. Each "
        "label's verdict says what it lacks. --no-per-label, or per_label=False, promises for all together."
    )


def in_few_groups(level: float, labels: list[str]) -> str:
    return (
        f"A recall of {level:g} cannot be promised for {listed(labels)}, so ask stands in for no. A few "
        "large groups hold most of such a label's examples. Label images of other groups."
    )


def of_familiarity(images: int, unusual: int, most_by_chance: int) -> str:
    if most_by_chance >= images:
        return "Verdict: too few images to tell whether they are like the held-out images."
    count = f"{unusual:,} of {images:,}, where chance allows {most_by_chance:,}"
    if unusual <= most_by_chance:
        return f"Verdict: no more images look unusual than among the held-out ones ({count})."
    return (
        f"Verdict: far more images look unusual than among the held-out ones ({count}). Promises do not "
        "apply to this batch, not even to its images that look familiar. Label some of it, and train again."
    )


def of_drifts(drifts: Sequence[Drift], labels: Sequence[str]) -> str:
    changes = (f"{labels[it.column]} is {it.answer} for {it.rate:.0%}, not {it.usual:.0%}" for it in drifts)
    return (
        f"Verdict: some labels' rates are far from the held-out images': {listed(changes, 20, '; ')}. "
        "Promises on those labels are withdrawn for this batch. Audit it, or label some and train again."
    )


def _others(labels: list[str]) -> str:
    return labels[0] if len(labels) == 1 else f"the {len(labels):,} rare labels together"


def _more(images: int, groups: int, growth: float) -> str:
    what = "groups of labelled images" if groups < images else "labelled images"
    return f"about {rounded_up(math.ceil(groups * (growth - 1))):,} more {what} in the held-out set"
