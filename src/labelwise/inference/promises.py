"""What a model can promise from its held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from labelwise import console
from labelwise.errors import LabelwiseError, listed
from labelwise.inference import promise_messages as messages
from labelwise.inference.result import Result
from labelwise.model.posthoc import PostHoc, checked_rate
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import Predictions
from labelwise.uncertainty import decisions
from labelwise.uncertainty.decisions import ANSWERS, Promises, Thresholds

_WALKS = {"precision": decisions.precision_walk, "recall": decisions.recall_walk}
_MANY_UNKNOWN = 0.05
_NOT_IN_FOLDER = "This model's predictions/val.npz is missing or damaged. Use the whole run folder."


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

    @classmethod
    def of(cls, val: Predictions) -> Self:
        return cls(*(torch.from_numpy(getattr(val, name)) for name in cls._fields))

    @classmethod
    def in_run(cls, path: Path) -> Self | None:
        """None for a model's two files alone, which still predict."""
        try:
            return cls.of(RunFolder(path).predictions("val", features=False))
        except LabelwiseError:
            return None

    def familiar(self, false_alarm_rate: float, columns: list[int] | None = None) -> tuple[Tensor, Tensor]:
        """The cells that get answers. The others are all asked, which can only raise recall."""
        rows, kept = self.familiarity >= false_alarm_rate, slice(None) if columns is None else columns
        return self.calibrated[:, kept][rows], self.targets[:, kept][rows]


def promises_of(val: Predictions, false_alarm_rate: float) -> Promises:
    """From a run's stored validation split. Its `thresholds` are those that `predict` uses."""
    return Promises.fit(*HeldOut.of(val).familiar(false_alarm_rate))


def terms_of(promise: Promise, held_out: HeldOut, labels: Sequence[str], false_alarm_rate: float) -> Terms:
    known = held_out.targets >= 0
    images, checked = int(known.any(1).sum()), known.any(0).nonzero()[:, 0].tolist()
    warnings, phrases, walks = _of_unknown_cells(known, labels), [], []
    promised: dict[str, Any] = dict.fromkeys(_WALKS)
    for name, walk in _WALKS.items():
        of_label = dict.fromkeys(range(len(labels)), walk(*held_out.familiar(false_alarm_rate, [])))
        walks.append(of_label)
        if not (level := getattr(promise, name)):
            continue
        cells = held_out.familiar(false_alarm_rate)
        own = decisions.label_walks(walk, *cells, level) if promise.per_label else {}
        others = [column for column in checked if column not in own]
        cells = held_out.familiar(false_alarm_rate, others)
        shared = walk(*cells)
        of_label |= dict.fromkeys(others, shared) | own
        each, together = [labels[column] for column in own], [labels[column] for column in others]
        if together and shared.best < level:
            flawless = decisions.recall_walk(*cells)
            warnings.append(
                messages.shortfall(name, level, together if own else [], shared, flawless, images)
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
            self._terms[promise, rate] = terms_of(promise, self.held_out, self._labels, rate)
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
        most = decisions.most_by_chance(images, rate, held_out)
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


def _of_unknown_cells(known: Tensor, labels: Sequence[str]) -> list[str]:
    warnings = []
    if unchecked := [label for label, cells in zip(labels, known.T, strict=True) if not cells.any()]:
        warnings.append(
            f"No held-out image is labelled for {listed(unchecked)}. A promise cannot cover such a label, "
            "so it is always asked."
        )
    if (unknown := 1 - float(known[known.any(1)][:, known.any(0)].float().mean())) > _MANY_UNKNOWN:
        warnings.append(
            f"{unknown:.0%} of the held-out cells are unknown. The promises rest on the others, and may not "
            "hold if the hard cells, or the absent ones, were left out more often."
        )
    return warnings
