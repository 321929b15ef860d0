"""Each label's verdict, from the random sample and from fits that left each image's group out."""

import math
import time
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from labelwise.data.manifest import PRESENT, UNKNOWN
from labelwise.evaluation.tagging import Estimate
from labelwise.heads.fitting import cross_predict
from labelwise.heads.held_out import HeldOut
from labelwise.heads.spec import HeadSpec
from labelwise.inference.promises import Promise
from labelwise.inference.verdicts import ACCEPT, Verdict, rounded_up
from labelwise.labelling.answers import Answers
from labelwise.labelling.asking import Needs
from labelwise.labelling.images import Images
from labelwise.labelling.learner import Lesson
from labelwise.labelling.names import Names
from labelwise.labelling.quality import label_quality, mean_quality
from labelwise.model.features import Rows
from labelwise.uncertainty.calibration import cross_calibrate
from labelwise.uncertainty.untaught import Untaught

LEVEL = 0.9  # The precision that a label is accepted at, and the recall of its final tags
PROMISE = Promise(precision=LEVEL, recall=LEVEL)

_LEAST_GROUPS = 10
_PAUSE_SECONDS = 10.0  # With no answer for so long, the user may be waiting for the verdicts.
_LEAST_FOR_A_RATE = 48  # Images. With fewer, a label is not yet called too rare for its folder.
_LEAST_FOR_MAP = 30


@dataclass(frozen=True)
class Standing:
    """One label."""

    verdict: Verdict
    more: int | None  # With too few examples, about how many more random images would bring enough
    is_too_rare: bool  # The folder has fewer than that left.
    ap: Estimate | None

    @classmethod
    def of(cls, verdict: Verdict, sample: NDArray[np.int8], ap: Estimate, left: int) -> Self:
        """`sample` has the label's yeses and noes, and `left` images could still join it."""
        share = ((sample == PRESENT).sum() + 0.5) / (len(sample) + 1)
        more = rounded_up(math.ceil(verdict.lack.examples / share)) if verdict.lack else None
        is_too_rare = bool(more and more > left and (len(sample) >= _LEAST_FOR_A_RATE or not left))
        return cls(verdict, more, is_too_rare, None if math.isnan(ap[0]) else ap)


@dataclass(frozen=True, eq=False)
class Judgement:
    lesson: Lesson
    logits: NDArray[np.float32]  # For the lesson's images
    standings: dict[str, Standing]  # Of the labels that the sample has reached
    images: int  # Of the random sample
    groups: int
    map: Estimate | None

    def logits_of(self, label: str, rows: Rows) -> NDArray[np.float32] | None:
        """NaN for an image that had no answer."""
        if label not in self.lesson.labels:
            return None
        every = np.full(max(rows.max(initial=0), self.lesson.rows.max()) + 1, np.nan, np.float32)
        every[self.lesson.rows] = self.logits[:, self.lesson.labels.index(label)]
        return every[rows]

    def needs(self, labels: tuple[str, ...]) -> Needs:
        standings = [self.standings.get(label) for label in labels]
        return Needs(
            frozenset(label for label, it in self.standings.items() if it.verdict.word == ACCEPT),
            any(it is None or (it.more and not it.is_too_rare) for it in standings),
        )


class Judge:
    def __init__(self, images: Images, names: Names, spec: HeadSpec, folds: int) -> None:
        self.judgement: Judgement | None = None
        self._images, self._names, self._spec, self._folds = images, names, spec, folds
        self._seen: tuple[Answers | None, int] = (None, 0)
        self._latest: tuple[Answers | None, float] = (None, 0.0)  # With when they came
        self._rests_until = 0.0

    def is_behind(self, answers: Answers) -> bool:
        return self._seen != self._case(answers)

    def step(self, answers: Answers) -> None:
        """Its fits are slow. So it then rests for as long, unless the answers have stopped coming."""
        began = time.monotonic()
        if answers is not self._latest[0]:
            self._latest = answers, began
        if not self.is_behind(answers) or began < min(self._rests_until, self._latest[1] + _PAUSE_SECONDS):
            return
        case, lesson = self._case(answers), Lesson.of(answers, self._images, self._names)
        units = np.unique(answers.groups.numbers[lesson.rows], return_inverse=True)[1]
        if len(set(units[answers.at_random[lesson.rows].any(1)])) < _LEAST_GROUPS:
            self.judgement = None
        else:
            spec = lesson.spec(self._spec, self._names, self._images)
            table, targets = self._images.table_for_long_work(lesson.rows), torch.from_numpy(lesson.targets)
            outputs = cross_predict(spec, table, targets, torch.from_numpy(units), folds=self._folds)[0]
            self.judgement = self._judged(answers, lesson, outputs.logits.numpy())
        self._seen, self._rests_until = case, 2 * time.monotonic() - began

    def _case(self, answers: Answers) -> tuple[Answers, int]:
        """With how many of the answered images have features."""
        rows = answers.answered[answers.answered < len(self._images)]
        return answers, int(self._images.features.ready[rows].sum())

    def _judged(self, answers: Answers, lesson: Lesson, logits: NDArray[np.float32]) -> Judgement:
        counts = answers.at_random[lesson.rows]
        is_drawn = counts.any(1)
        drawn, targets = logits[is_drawn], np.where(counts, lesson.targets, np.int8(UNKNOWN))[is_drawn]
        groups, units = np.unique(answers.groups.numbers[lesson.rows[is_drawn]], return_inverse=True)

        untaught = Untaught.among(torch.from_numpy(lesson.targets), has_names=self._names.are_read)
        cells, numbers = torch.from_numpy(targets), torch.from_numpy(units)
        calibrated = cross_calibrate(torch.from_numpy(drawn), untaught.hidden_in(cells), numbers)[0]
        held_out = HeldOut(calibrated, cells, torch.ones(len(cells)), numbers, untaught.mask)
        verdicts = PROMISE.granted(held_out, lesson.labels, false_alarm_rate=0).verdicts

        lefts = (int((~self._images.broken).sum()) - answers.at_random.sum(0)).clip(min=0).tolist()
        each = zip(lesson.labels, targets.T, label_quality(drawn, targets, units), lefts, strict=True)
        standings = {
            label: Standing.of(verdicts[label], column[column != UNKNOWN], ap, left)
            for label, column, ap, left in each
            if (column != UNKNOWN).any()
        }
        has_map = len(drawn) >= _LEAST_FOR_MAP and PRESENT in targets
        quality = mean_quality(drawn, targets, units) if has_map else None
        return Judgement(lesson, logits, standings, len(drawn), len(groups), quality)
