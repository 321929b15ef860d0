"""What a model can promise from its held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from labelwise import console
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.errors import LabelwiseError, listed
from labelwise.inference import promise_messages as messages
from labelwise.inference.result import Result
from labelwise.model.posthoc import PostHoc, checked_rate
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import Predictions
from labelwise.uncertainty import decisions
from labelwise.uncertainty.decisions import ANSWERS, Cells, Promises, Thresholds
from labelwise.uncertainty.untaught import Untaught

_WALKS = {"precision": decisions.precision_walk, "recall": decisions.recall_walk}
_MANY_UNKNOWN = 0.05
_NOT_IN_FOLDER = (
    "This model's predictions/val.npz is missing or damaged. Use the whole run folder. If an earlier "
    "labelwise trained it with data.group, its table must be in place too, or be named: labelwise evaluate "
    "RUN data.train=TABLE."
)


@dataclass(frozen=True)
class Promise:
    """What the user asks for."""

    precision: float | None
    recall: float | None
    per_label: bool = False

    @classmethod
    def of(cls, precision: object, recall: object, per_label: bool) -> Self | None:
        if precision is not None or recall is not None:
            return cls(_checked_share("precision", precision), _checked_share("recall", recall), per_label)
        if per_label:
            raise LabelwiseError("A promise for each label needs a precision, a recall or both, such as 0.9.")
        return None


@dataclass(frozen=True)
class Terms:
    """What the user gets."""

    thresholds: Thresholds  # (K,)
    promised: dict[str, Any]  # As `Result.promised`
    text: str
    warnings: list[str]

    def applied(self, result: Result) -> Result:
        codes = self.thresholds.decide(*map(torch.from_numpy, (result.calibrated, result.is_ood))).numpy()
        decision = np.select([codes == code for code in ANSWERS], [*ANSWERS.values()], "")
        return replace(result, decision=decision, promised=self.promised)


class HeldOut(NamedTuple):
    """The validation images, each assessed by parts that were fitted without it, as a new image is."""

    calibrated: Tensor
    targets: Tensor
    familiarity: Tensor
    units: Tensor  # Each image's group

    @classmethod
    def of(cls, val: Predictions, train: Predictions) -> Self:
        """A run of an earlier release may have trained on a group of these, or not know their groups."""
        val = val.take(~np.isin(val.manifest.group_names(), [*filter(None, train.manifest.group_names())]))
        units = np.zeros(len(val), np.intp) if val.group_numbers is None else val.units
        return cls(*map(torch.from_numpy, (val.calibrated, val.targets, val.familiarity, units)))

    @classmethod
    def in_run(cls, path: Path) -> Self | None:
        """None for a model's two files alone, which still predict."""
        try:
            val, train = (RunFolder(path).predictions(split, features=False) for split in ("val", "train"))
        except LabelwiseError:
            return None
        return None if val.group_numbers is None else cls.of(val, train)

    def left_out(self, untaught: Untaught) -> dict[str, Tensor]:
        """The labels that no promise can cover, as masks (K,) by their cause."""
        present, absent, unknown = ((self.targets == cell).any(0) for cell in (PRESENT, ABSENT, UNKNOWN))
        return {
            "Training could not teach": untaught.mask,
            "No held-out image is labelled for": ~untaught.mask & ~present & ~absent,
            # Its wrong tags would all lie among the unknown cells.
            "No held-out image is known to lack": ~untaught.mask & present & ~absent & unknown,
        }

    def covered(self, untaught: Untaught) -> Tensor:
        return ~torch.stack([*self.left_out(untaught).values()]).any(0)

    def familiar(self, false_alarm_rate: float, untaught: Untaught) -> Cells:
        """The cells that get answers. The others are all asked, which can only raise recall."""
        rows = self.familiarity >= false_alarm_rate
        targets = self.targets[rows].masked_fill(~self.covered(untaught), UNKNOWN)
        return Cells(self.calibrated[rows], targets, self.units[rows])


def terms_of(
    promise: Promise, held_out: HeldOut, labels: Sequence[str], untaught: Untaught, false_alarm_rate: float
) -> Terms:
    known, familiar = (
        (held_out.targets != UNKNOWN) & held_out.covered(untaught),
        held_out.familiar(false_alarm_rate, untaught),
    )
    sample = messages.Sample(int(known.any(1).sum()), len(held_out.units[known.any(1)].unique()))
    checked = known.any(0).nonzero()[:, 0].tolist()
    warnings, phrases, walks = _of_unknown_cells(known, labels, held_out.left_out(untaught)), [], []
    promised: dict[str, Any] = dict.fromkeys(_WALKS)
    for name, walk in _WALKS.items():
        of_label = dict.fromkeys(range(len(labels)), walk(familiar.of_labels([])))
        walks.append(of_label)
        if not (level := getattr(promise, name)):
            continue
        own = decisions.label_walks(walk, familiar, level) if promise.per_label else {}
        others = [column for column in checked if column not in own]
        cells = familiar.of_labels(others)
        shared = walk(cells)
        of_label |= dict.fromkeys(others, shared) | own
        each, together = [labels[column] for column in own], [labels[column] for column in others]
        if together and shared.best < level:
            flawless = decisions.recall_walk(cells)
            warnings.append(
                messages.shortfall(name, level, together if own else [], shared, flawless, sample)
            )
            together = []
        if each or together:
            promised[name] = {"level": level, "each": each, "together": together}
        phrases.append(messages.scope(name, level, each, together, promise.per_label))
    found = [
        Promises(*pair).thresholds(promise.precision, promise.recall)
        for pair in zip(*(of_label.values() for of_label in walks), strict=True)
    ]
    yes, no = torch.stack([each.yes for each in found]), torch.stack([each.no for each in found])
    return Terms(Thresholds(yes, no), promised, "\n".join(phrases), warnings)


class Decider:
    """Keeps a model's terms, so that a loop over images finds them, and is warned, once."""

    def __init__(
        self, labels: Sequence[str], posthoc: PostHoc, held_out: HeldOut | None, cure: str = _NOT_IN_FOLDER
    ) -> None:
        self.held_out, self._labels, self._posthoc, self._cure = held_out, labels, posthoc, cure
        self._terms: dict[tuple[Promise, float], Terms] = {}

    def terms(self, promise: Promise | None, false_alarm_rate: float | None = None) -> Terms | None:
        if promise is None:
            return None
        if self.held_out is None:
            raise LabelwiseError(f"A promise rests on the held-out images. {self._cure}")
        rate = self._rate(false_alarm_rate)
        if (promise, rate) not in self._terms:
            self._terms[promise, rate] = terms_of(
                promise, self.held_out, self._labels, self._posthoc.untaught, rate
            )
            for warning in self._terms[promise, rate].warnings:
                console.warn(warning)
        return self._terms[promise, rate]

    def verdict(self, images: int, unfamiliar: int, false_alarm_rate: float | None) -> tuple[str, bool]:
        """A sentence for the user, and whether the batch is unlike the held-out images."""
        rate = self._rate(false_alarm_rate)
        if not rate:
            return "Verdict: none, since a false-alarm rate of 0 flags no image.", False
        # The lowest of n held-out scores stands at the percentile 1 / (n + 1).
        held_out = round(1 / float(self._posthoc.familiarity.percentile.levels[0])) - 1
        most = decisions.most_by_chance(images, rate, held_out, self._posthoc.group_size)
        return messages.verdict(images, unfamiliar, most), unfamiliar > most

    def decided(self, result: Result, terms: Terms | None, false_alarm_rate: float | None) -> Result:
        """A whole batch with its decisions, after a warning if the promises do not apply to it."""
        if terms is None:
            return result
        text, is_unlike = self.verdict(len(result), int(result.is_ood.sum()), false_alarm_rate)
        if is_unlike:
            console.warn(text)
        return terms.applied(result)

    def _rate(self, false_alarm_rate: float | None) -> float:
        return self._posthoc.false_alarm_rate if false_alarm_rate is None else checked_rate(false_alarm_rate)


def _checked_share(name: str, share: object) -> float | None:
    if share is None:
        return None
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise LabelwiseError(f"A {name} is a share above 0 and below 1, such as 0.9 for 90 %; got {share!r}.")
    return float(share)


def _of_unknown_cells(known: Tensor, labels: Sequence[str], causes: dict[str, Tensor]) -> list[str]:
    warnings = [
        f"{cause} {listed(compress(labels, mask.tolist()))}. A promise cannot cover such a label, so it is "
        "always asked."
        for cause, mask in causes.items()
        if mask.any()
    ]
    if (unknown := 1 - float(known[known.any(1)][:, known.any(0)].float().mean())) > _MANY_UNKNOWN:
        warnings.append(
            f"{unknown:.0%} of the held-out cells are unknown. The promises rest on the others, and may not "
            "hold if the hard cells, or the absent ones, were left out more often."
        )
    return warnings
