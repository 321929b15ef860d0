"""What every loaded model does with its network's outputs, whether it takes images or features."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from labelwise import console
from labelwise.data.manifest import Manifest
from labelwise.errors import LabelwiseError
from labelwise.heads.posthoc import PostHoc
from labelwise.inference import promise_messages as messages
from labelwise.inference.batch_check import UNUSUAL, Counts, counts_of, drifts, most_by_chance
from labelwise.inference.promises import Grant, Promise
from labelwise.model.assessment import Assessment
from labelwise.uncertainty.folds import group_size
from labelwise.uncertainty.outputs import Outputs

NO_PROMISE = (
    "A promise rests on answers, and this model has no validation image. `labelwise audit` measures its "
    "tags from a sample that you answer. `labelwise train experiment=tagger` can promise, given enough "
    "labelled images."
)
_NO_ALARM = "This model has no validation image, so it flags none as unfamiliar, and has no false-alarm rate."


class Judged(NamedTuple):
    text: str  # For the user
    grant: Grant | None = None  # Less what is withdrawn for this batch
    is_unlike: bool = False  # The held-out images


class Model:
    _HOW_TO_GET_UNSEEN = (
        "An earlier labelwise kept them in the run folder. Use the whole folder, with its label table in "
        "place, or name the table: labelwise evaluate RUN data.train=TABLE. If the run was validated on "
        "groups that it trained on, train it again."
    )

    def __init__(self, labels: Sequence[str], posthoc: PostHoc) -> None:
        self.labels, self._posthoc = tuple(labels), posthoc
        self._grants: dict[tuple[Promise, float], Grant] = {}

    def grant(self, promise: Promise | None, false_alarm_rate: float | None = None) -> Grant | None:
        """It is kept, so that a loop over images finds it, and is warned, once."""
        if (promise or false_alarm_rate) and not self._posthoc.is_validated:
            raise LabelwiseError(NO_PROMISE if promise else _NO_ALARM)
        if promise is None:
            return None
        if not len(held_out := self._posthoc.held_out):
            raise LabelwiseError(
                "A promise rests on held-out images that are known to be unseen, and this model has none. "
                + self._HOW_TO_GET_UNSEEN
            )
        if (key := (promise, self._posthoc.rate(false_alarm_rate))) not in self._grants:
            self._grants[key] = grant = promise.granted(held_out, self.labels, key[1])
            for warning in (*messages.caveats(held_out, self.labels), *grant.unearned, *grant.shortfalls):
                console.warn(str(warning))
        return self._grants[key]

    def judged(self, counts: Counts, false_alarm_rate: float | None, grant: Grant | None) -> Judged:
        """A whole batch, by its `counts_of`."""
        if not (self._posthoc.is_validated and (familiarity := self._posthoc.familiarity)):
            return Judged(
                "Verdict: none, since with no validation image it cannot tell which are unfamiliar."
            )
        held_out, rate = self._posthoc.held_out, self._posthoc.rate(false_alarm_rate)
        images, unusual = counts["images"], counts["unfamiliar"] + counts["only unusual"]
        # The lowest of n held-out scores stands at the percentile 1 / (n + 1).
        fitted_on, size = round(1 / float(familiarity.percentile.levels[0])) - 1, group_size(held_out.units)
        most = most_by_chance(images, max(rate, UNUSUAL), fitted_on, size)
        text = messages.of_familiarity(images, unusual, most)
        if unusual > most:
            return Judged(text, grant and grant.withdrawn(set(self.labels)), is_unlike=True)
        if not (grant and grant.stands):
            return Judged(text, grant)
        if not (changed := list(drifts(counts, grant.usual, size))):
            return Judged(text, grant)
        labels = {self.labels[drift.column] for drift in changed}
        return Judged(messages.of_drifts(changed, self.labels), grant.withdrawn(labels), is_unlike=True)

    def _assessed(
        self, names: Sequence[str], outputs: Outputs, false_alarm_rate: float | None, grant: Grant | None
    ) -> Assessment:
        passed = Assessment(Manifest.of("", names, self.labels), outputs)
        columns = self._posthoc.assess(outputs, false_alarm_rate)
        if not self._posthoc.is_validated:
            columns |= {
                name: columns[name] * math.nan for name in ("calibrated", "familiarity", "familiarity_score")
            }
        assessment = passed.assessed(columns)
        return grant.applied(assessment) if grant else assessment

    def _checked(self, batch: Assessment, false_alarm_rate: float | None, grant: Grant | None) -> Assessment:
        """A whole batch, with what is promised of it, and after a warning if any of that is withdrawn."""
        if grant is None:
            return batch
        judged = self.judged(counts_of(batch), false_alarm_rate, grant)
        if judged.is_unlike:
            console.warn(judged.text)
        return replace(batch, promised=(judged.grant or grant).promised)
