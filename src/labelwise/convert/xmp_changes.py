"""What a picture's labels add to its keywords. None is ever removed.

Photo managers read different lists, and some then look no further, in the sidecar or in the picture. So a
sidecar that changes gets all its keywords in all three. Our own properties say which came from a model.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from labelwise.convert.xmp_editing import EditedPacket
from labelwise.data.keywords import LEVEL, ends_with, leaf, likeness, paths_by_label
from labelwise.data.manifest import ABSENT, BY_MODEL, PRESENT, UNKNOWN, Manifest
from labelwise.data.sidecars import xmp
from labelwise.data.sidecars.xmp import Keywords

_FORMS: dict[str, Callable[[str], str]] = {xmp.SUBJECT: leaf, xmp.HIERARCHY: str, xmp.TAGS_LIST: xmp.as_tag}


class Marks(NamedTuple):
    """Our own properties, as `Keywords` has them."""

    by_model: set[str]
    undecided: set[str]
    is_assisted: bool

    @classmethod
    def of(cls, keywords: Keywords) -> Self:
        return cls(set(keywords.by_model), set(keywords.undecided), keywords.is_assisted)


@dataclass(frozen=True)
class Change:
    held: Keywords  # In the picture and all its sidecars
    wanted: list[str]
    marks: Marks
    added: int  # Of the wanted keywords, those that are not held
    kept: int  # Held keywords whose label is absent

    def apply_to(self, packet: EditedPacket) -> bool:
        """Whether that changed it."""
        is_lacking = any(packet.lacking(name, map(form, self.wanted)) for name, form in _FORMS.items())
        is_marked = self.marks != Marks.of(packet.keywords())
        if not (is_lacking or is_marked):
            return False
        packet.add(xmp.SUBJECT, self.held.names)
        # A bare name that now gets its path is not listed twice.
        others = [it for it in self.held.assigned if not any(ends_with(each, it) for each in self.wanted)]
        for name, form in _FORMS.items():
            packet.add(name, map(form, [*others, *self.wanted]))
        if is_marked:
            packet.put(xmp.BY_MODEL, sorted(self.marks.by_model))
            packet.put(xmp.UNDECIDED, sorted(self.marks.undecided))
            packet.put_flag(xmp.ASSISTED, self.marks.is_assisted)
        return True


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    keywords: list[str]  # Each with its path, if it has one
    column_of: dict[str, int]  # By the likeness of a name
    is_new: NDArray[np.bool_]  # Whether no picture has it yet

    @classmethod
    def of(cls, manifest: Manifest, held: Iterable[Keywords]) -> Self:
        """A label that came with no path takes the one that the pictures use."""
        names, in_use = manifest.labels, dict.fromkeys(path for each in held for path in each.assigned)
        paths = paths_by_label(names, in_use) | paths_by_label(names, manifest.keyword_paths)
        leaves = {likeness(leaf(path)) for path in in_use}
        is_new = np.array([likeness(leaf(it)) not in leaves for it in names], bool)
        column_of = {likeness(it): k for k, it in enumerate(names)}
        return cls(names, [paths.get(it, it) for it in names], column_of, is_new)

    def change(self, targets: NDArray[np.int8], origins: NDArray[np.int8], held: Keywords) -> Change:
        """For one picture's cells."""
        assigned, wanted, added, by_model = held.assigned, [], 0, set(held.by_model)
        for column in np.flatnonzero(targets == PRESENT):
            path = self.keywords[column]
            same = [each for each in assigned if ends_with(each, path) or ends_with(path, each)]
            wanted.append(keyword := max([*same, path], key=lambda each: each.count(LEVEL)))
            added += not same
            if origins[column] != BY_MODEL:
                by_model -= {keyword, *same}
            elif not same or not by_model.isdisjoint(same):
                by_model.add(keyword)

        def cell(name: str) -> int:
            column = self.column_of.get(likeness(name), self.column_of.get(likeness(leaf(name))))
            return UNKNOWN if column is None else int(targets[column])

        undecided = {name for name in held.undecided if cell(name) == UNKNOWN}
        is_open = targets == UNKNOWN
        if assigned:  # Beside a person's own keywords, one that they use elsewhere stays absent.
            is_open &= self.is_new & (origins != BY_MODEL)
        elif not wanted and BY_MODEL in origins:  # Among a model's tags, no sidecar says as much.
            is_open[:] = False
        undecided.update(self.names[column] for column in np.flatnonzero(is_open))
        is_checked = not (origins.any() or by_model or UNKNOWN in targets)
        is_assisted = (held.is_assisted and not is_checked) or bool(
            (added or is_open.any()) and origins.any()
        )
        kept = sum(cell(each) == ABSENT for each in assigned)
        return Change(held, wanted, Marks(by_model, undecided, is_assisted), added, kept)
