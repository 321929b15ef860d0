"""What a model can promise from its held-out images, and what the user is told of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from labelwise import console
from labelwise.data.table.messages import counted
from labelwise.errors import LabelwiseError, listed
from labelwise.inference.result import Result
from labelwise.inference.verdict import verdict
from labelwise.model.posthoc import PostHoc, checked_rate
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import Predictions
from labelwise.uncertainty import decisions
from labelwise.uncertainty.decisions import Promises, Thresholds, Walk

_NOT_IN_FOLDER = "This model's predictions/val.npz is missing or damaged. Use the whole run folder."
_WALKS = {"precision": decisions.precision_walk, "recall": decisions.recall_walk}
_ANSWERS = {"precision": "yes", "recall": "no"}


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
    promised: dict[str, Any]  # Of precision and of recall: None, or the level and the labels that it covers
    text: str
    shortfalls: list[str]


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

    def familiar(self, false_alarm_rate: float) -> tuple[Tensor, Tensor]:
        """The cells that get answers. The others are all asked, which can only raise recall."""
        rows = self.familiarity >= false_alarm_rate
        return self.calibrated[rows], self.targets[rows]


def promises_of(val: Predictions, false_alarm_rate: float) -> Promises:
    """From a run's stored validation split. Its `thresholds` are those that `predict` uses."""
    return Promises.fit(*HeldOut.of(val).familiar(false_alarm_rate))


def terms_of(promise: Promise, held_out: HeldOut, labels: Sequence[str], false_alarm_rate: float) -> Terms:
    cells, images = held_out.familiar(false_alarm_rate), int((held_out.targets >= 0).any(1).sum())
    walks: dict[str, list[Walk]] = {}
    promised: dict[str, Any] = dict.fromkeys(_WALKS)
    phrases, shortfalls = [], []
    for name, walk in _WALKS.items():
        level, own, others = getattr(promise, name), dict[int, Walk](), cells
        if level and promise.per_label:
            own, others = decisions.label_walks(walk, *cells, level)
        shared = walk(*others)
        walks[name] = [own.get(label, shared) for label in range(len(labels))]
        if not level:
            continue
        each = [labels[label] for label in own]
        together = [label for column, label in enumerate(labels) if column not in own]
        if together and shared.best < level:
            scope = f" for the other {counted(len(together), 'label')} together" if own else ""
            shortfalls.append(
                f"A {name} of {level:g} cannot be promised{scope}, so none is answered {_ANSWERS[name]}. "
                + _cure(shared, decisions.recall_walk(*others), level, images)
            )
            together = []
        if each or together:
            promised[name] = {"level": level, "each": each, "together": together}
        phrases.append(f"{name.capitalize()} {level:g} is {_scope(each, together, promise.per_label)}.")
    pairs = zip(walks["precision"], walks["recall"], strict=True)
    found = [Promises(*pair).thresholds(promise.precision, promise.recall) for pair in pairs]
    thresholds = Thresholds(
        torch.stack([each.yes for each in found]), torch.stack([each.no for each in found])
    )
    return Terms(thresholds, promised, "\n".join(phrases), shortfalls)


class Decider:
    """Keeps a model's terms, so that a loop over images finds them, and is warned, once."""

    def __init__(
        self, labels: Sequence[str], posthoc: PostHoc, held_out: HeldOut | None, cure: str = _NOT_IN_FOLDER
    ) -> None:
        self.held_out, self._labels, self._posthoc, self._cure = held_out, labels, posthoc, cure
        self._terms: dict[tuple[Promise, float], Terms] = {}

    def terms(self, promise: Promise, false_alarm_rate: float | None = None) -> Terms:
        if self.held_out is None:
            raise LabelwiseError(f"A promise rests on the held-out images. {self._cure}")
        rate = self._posthoc.false_alarm_rate if false_alarm_rate is None else checked_rate(false_alarm_rate)
        if (promise, rate) not in self._terms:
            self._terms[promise, rate] = terms_of(promise, self.held_out, self._labels, rate)
            for shortfall in self._terms[promise, rate].shortfalls:
                console.warn(shortfall)
        return self._terms[promise, rate]

    def thresholds(self, promise: Promise | None, false_alarm_rate: float | None) -> Thresholds | None:
        return self.terms(promise, false_alarm_rate).thresholds if promise else None

    def checked(self, result: Result, false_alarm_rate: float | None) -> Result:
        """The result, after a warning if it has decisions to which the promises do not apply."""
        if result.decision is not None:
            text, is_unlike = verdict(self._posthoc, false_alarm_rate, len(result), int(result.is_ood.sum()))
            if is_unlike:
                console.warn(text)
        return result


def _checked_share(name: str, share: object) -> float | None:
    if share is None:
        return None
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise LabelwiseError(f"A {name} is a share above 0 and below 1, such as 0.9 for 90 %; got {share!r}.")
    return float(share)


def _scope(each: list[str], together: list[str], per_label: bool) -> str:
    if not each:
        alone = ", and for none alone" if per_label else ""
        return f"promised for all labels together{alone}" if together else "not promised"
    others = f", and for the other {counted(len(together), 'label')} together" if together else ""
    return f"promised for each of {listed(each, len(each))}{others}"


def _cure(walk: Walk, flawless: Walk, level: float, images: int) -> str:
    """`flawless` begins with every present cell and no error, as the best of models would."""
    if not flawless.best:
        return "No familiar held-out image has one of these labels. Label some that do, and train again."
    digits = 3 if walk.best > 0.99 else 2
    best = math.floor(walk.best * 10**digits) / 10**digits
    said = f"The best that {counted(images, 'labelled held-out image')} can promise is {best:g}. "
    if growth := walk.growth(level):
        return f"{said}It takes about {_more(images, growth)} more labelled images among them."
    said += "It takes a better model, as from more training images: this one's surest answers err too often."
    if flawless.best < level and (growth := flawless.growth(level)):
        said += f" Even one with no errors would take about {_more(images, growth)} more held-out images."
    return said


def _more(images: int, growth: float) -> str:
    """Rounded up to two figures."""
    more = math.ceil(images * (growth - 1))
    unit = 10 ** max(len(str(more)) - 2, 0)
    return f"{math.ceil(more / unit) * unit:,}"
