"""What the answers show of each label, as figures and in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labelwise.audit import bounds
from labelwise.audit.bounds import Interval, Stratum
from labelwise.audit.questions import Values
from labelwise.audit.sample import Sample
from labelwise.data.manifest import ABSENT, PRESENT
from labelwise.data.tags.stretch import ASK, NO, YES
from labelwise.errors import listed

UNDECIDED, MISSES = "cannot tell", "misses too many"


@dataclass(frozen=True)
class Finding:
    """One label. An interval of 0 to 1 says nothing, as for the precision of a label with no tags."""

    precision: Interval
    recall: Interval  # Of yes and ask, as a promise means it
    recall_of_yes: Interval
    precision_verdict: str
    recall_verdict: str
    yes: int  # Rows of the batch
    ask: int
    no: int
    drawn: int  # Rows of the sample
    answered: int
    wrong: int  # Drawn from yes, and absent
    missed: int  # Drawn from no, and present

    @classmethod
    def of(cls, strata: Sequence[Stratum], least_precision: float, least_recall: float) -> "Finding":
        yes, ask, noes = strata[YES], strata[ASK], strata[NO:]
        precision, recall = bounds.precision(yes), bounds.recall(strata, NO)
        of_tags = _verdict(precision, least_precision, "accept", "check by hand") if yes.size else "no tags"
        of_misses = _verdict(recall, least_recall, "enough", MISSES)
        return cls(
            precision,
            recall,
            bounds.recall(strata, ASK) if ask.size else recall,
            of_tags,
            "in no image" if all(each.absent == each.size for each in strata) else of_misses,
            yes=yes.size,
            ask=ask.size,
            no=sum(each.size for each in noes),
            drawn=sum(each.drawn for each in strata),
            answered=sum(each.present + each.absent for each in strata),
            wrong=yes.absent,
            missed=sum(each.present for each in noes),
        )


def strata_of(sample: Sample, values: Values) -> dict[str, list[Stratum]]:
    counts = (
        sample.sizes,
        sample.counted(),
        sample.counted(values == PRESENT),
        sample.counted(values == ABSENT),
    )
    return {
        label: list(map(Stratum, *(each[place].tolist() for each in counts)))
        for place, label in enumerate(sample.labels)
    }


def _verdict(interval: Interval, level: float, above: str, below: str) -> str:
    return above if interval.low >= level else below if interval.high < level else UNDECIDED


def in_words(findings: dict[str, Finding], least_precision: float, least_recall: float) -> Iterator[str]:
    """A table of the labels that have answers, and how to read it."""
    answered = {label: found for label, found in findings.items() if found.answered}
    has_asks = any(found.ask for found in answered.values())
    kept = "yes or ask" if has_asks else "its tag"
    rows = [["label", "tags", "right", "verdict", "found", "verdict", "found by yes" * has_asks]]
    for label, found in answered.items():
        tags = [f"{found.yes:,}", _percent(found.precision) if found.yes else "-", found.precision_verdict]
        misses = [_percent(found.recall), found.recall_verdict, _percent(found.recall_of_yes) * has_asks]
        rows.append([label, *tags, *misses])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    yield ""
    yield (
        "right (precision): the share of the tags that are true. "
        f"To accept them takes {least_precision * 100:g}%."
    )
    yield (
        f"found (recall): the share of the images with the label that got {kept}. "
        f"Enough is {least_recall * 100:g}%."
    )
    if has_asks:
        yield "found by yes: the same, if nobody answers the asks."
    yield f"Each range holds this batch's true share at least {bounds.CONFIDENCE * 10:g} times in 10."
    if others := [label for label in findings if label not in answered]:
        yield f"No answers for {listed(others)}."


def _percent(interval: Interval) -> str:
    """Rounded down, so that 89.6 does not read as the 90 that it falls short of."""
    low, high = (math.floor(round(share * 100, 6)) for share in interval)
    return f"{low}%" if low == high else f"{low} to {high}%"
