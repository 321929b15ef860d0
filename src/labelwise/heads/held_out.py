"""What a promise rests on. A model's own files hold it, with no image's name and in no telling order."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from labelwise.data.copies import numbered
from labelwise.data.leaks import share_a_group
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.ties import joined
from labelwise.model.assessment import Assessment
from labelwise.uncertainty.decisions import WALKS, Cells, Walk
from labelwise.uncertainty.label_walks import LabelWalks
from labelwise.uncertainty.outputs import Columns
from labelwise.uncertainty.untaught import Untaught


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Labelled images, each assessed by parts that were fitted without its group, as a new image is."""

    calibrated: Tensor  # (N, K)
    targets: Tensor  # (N, K)
    familiarity: Tensor  # (N,)
    units: Tensor  # (N,): each image's group
    untaught: Tensor  # (K,)
    _walks: dict[object, Walk] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, val: Assessment, train: Assessment, *, are_pictures: bool = True) -> Self:
        """Only images count whose group is known, and unseen. In a run of an earlier release, not all are."""
        is_unseen = ~share_a_group(val.manifest, train.manifest) & ("group_numbers" in val.columns)
        groups = val.units
        if are_pictures:
            is_unseen &= ~(pictures := val.pictures).copies_of(train.pictures)
            groups = joined(groups.tolist(), numbered([pictures]).tolist())
        arrays = val.calibrated, val.targets, val.familiarity, groups
        calibrated, targets, familiarity, units = map(torch.from_numpy, arrays)
        untaught = Untaught.among(torch.from_numpy(train.targets)).mask
        return cls(calibrated, targets, familiarity, units, untaught).take(torch.from_numpy(is_unseen))

    @classmethod
    def none(cls, untaught: Tensor) -> Self:
        cells = torch.empty(0, len(untaught))
        return cls(cells, cells.char(), torch.empty(0), torch.empty(0, dtype=torch.long), untaught.clone())

    def take(self, rows: Tensor) -> Self:
        """Some images, by a mask or their numbers. They are sorted by familiarity, and numbered anew."""
        rows = torch.arange(len(self))[rows]
        rows = rows[self.familiarity[rows].argsort(stable=True)]
        units = torch.from_numpy(joined(self.units[rows].tolist()))
        return type(self)(
            self.calibrated[rows], self.targets[rows], self.familiarity[rows], units, self.untaught
        )

    def followed_by(self, other: "HeldOut") -> Self:
        """With further images, of other groups."""
        parts = other.tensors() | {"units": other.units + len(self)}
        del parts["untaught"]
        both = {name: torch.cat([getattr(self, name), part]) for name, part in parts.items()}
        return type(self)(**both, untaught=self.untaught).take(torch.arange(len(self) + len(other)))

    def tensors(self) -> Columns:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.init}

    def left_out(self) -> dict[str, Tensor]:
        """The labels that no promise can cover, as masks (K,) by their cause."""
        present, absent, unknown = ((self.targets == cell).any(0) for cell in (PRESENT, ABSENT, UNKNOWN))
        return {
            "Training could not teach": self.untaught,
            "No held-out image is labelled for": ~self.untaught & ~present & ~absent,
            # Its wrong tags would all lie among the unknown cells.
            "No held-out image is known to lack": ~self.untaught & present & ~absent & unknown,
        }

    @cached_property
    def covered(self) -> Tensor:
        return ~torch.stack([*self.left_out().values()]).any(0)

    @cached_property
    def known(self) -> Tensor:
        return (self.targets != UNKNOWN) & self.covered

    def familiar(self, false_alarm_rate: float) -> Cells:
        """The cells that get answers. The others are all asked, which can only raise recall."""
        rows = self.familiarity >= false_alarm_rate
        return Cells(
            self.calibrated[rows], self.targets[rows].masked_fill(~self.covered, UNKNOWN), self.units[rows]
        )

    def walk(self, name: str, false_alarm_rate: float, labels: list[int]) -> Walk:
        """Of precision or recall, for these labels together. It is kept, so a further level is cheap."""
        if (key := (name, false_alarm_rate, *labels)) not in self._walks:
            self._walks[key] = WALKS[name](self.familiar(false_alarm_rate).of_labels(labels))
        return self._walks[key]

    def label_walks(self, name: str, false_alarm_rate: float, level: float) -> LabelWalks:
        """Of precision or recall, for each label alone."""
        of_name = LabelWalks.of_precision if name == "precision" else LabelWalks.of_recall
        return of_name(self.familiar(false_alarm_rate), level)

    def __len__(self) -> int:
        return len(self.targets)
