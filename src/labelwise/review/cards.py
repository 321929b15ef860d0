"""What each card says. Everything here is plain text; the page never reads it as markup."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labelwise.data.manifest import PRESENT
from labelwise.review.doubts import Doubt, reason_for_doubt
from labelwise.review.evidence import Evidence
from labelwise.review.neighbours import Neighbours
from labelwise.review.ranking import Fix

_BARS = 5
_LEAST_SHOWN = 0.02

# By a card's kind, which also chooses the tag's colour.
_TAGS = {
    "unsure": "",
    "rare": "Few training examples",
    "mixed": "Similar images go both ways",
    "swap": "The label may be wrong",
    "add": "A label may be missing",
    "remove": "A label may be false",
    "ood": "Unlike the training images",
    "usual": "Within the usual range",
}

Bar = dict[str, Any]  # As `drawBar` in cards.js reads it


@dataclass(frozen=True)
class Card:
    row: int
    kind: str
    tag: str
    title: str
    detail: str
    bars: list[Bar]
    labels: list[int]  # The label filter finds the card under these
    fix: str | None = None  # Names the suggestion, in the same way in every page of this run
    filler: str = ""  # Why it would not be listed, if it only fills up its list

    @property
    def cell(self) -> tuple[int, int]:
        """The image, and the label that its heat map and neighbours are for."""
        return self.row, self.bars[0]["label"]


def doubt_card(evidence: Evidence, doubt: Doubt) -> Card:
    """It gives no reason; `with_reason` may add one."""
    first, *others = (_quoted(evidence, column) for column in doubt.columns)
    chance = _percent(evidence.probability[doubt.row, doubt.columns[0]])
    detail = f"{_judge(evidence, doubt.row)} gives it {chance}"
    detail += f", and also doubts {' and '.join(others)}." if others else "."
    bars = _bars(evidence, doubt.row, doubt.columns)
    return Card(doubt.row, "unsure", _TAGS["unsure"], f"Unsure of {first}", detail, bars, list(doubt.columns))


def with_reason(card: Card, evidence: Evidence, neighbours: Neighbours | None) -> Card:
    reason = reason_for_doubt(evidence.is_ood[card.row], neighbours) if card.kind == "unsure" else None
    if reason is None:
        return card
    detail = card.detail
    if reason == "rare" and neighbours:
        detail += f" Other training images with {_quoted(evidence, card.cell[1])}: {neighbours.examples}."
    return replace(card, kind=reason, tag=_TAGS[reason], detail=detail)


def fix_card(evidence: Evidence, fix: Fix) -> Card:
    columns, judge = list(fix.changes), _judge(evidence, fix.row)
    names = [_quoted(evidence, column) for column in columns]
    chances = [_percent(evidence.probability[fix.row, column]) for column in columns]
    if len(columns) == 2:
        kind, title = "swap", f"Change {names[1]} to {names[0]}?"
        detail = f"{judge} gives {names[0]} {chances[0]}, and the annotated label {chances[1]}."
    elif fix.add is not None:
        kind, title = "add", f"Add {names[0]}?"
        detail = f"It is not annotated. {judge} gives it {chances[0]}."
    else:
        kind, title = "remove", f"Remove {names[0]}?"
        detail = f"It is annotated. {judge} gives it {chances[0]}."
    bars = _bars(evidence, fix.row, columns)
    filler = "" if fix.likely else "the annotation is more likely right than wrong"
    return Card(fix.row, kind, _TAGS[kind], title, detail, bars, columns, fix_name(evidence, fix), filler)


def fix_name(evidence: Evidence, fix: Fix) -> str:
    changes = (
        f"{'+' if present else '-'}{evidence.labels[column]}" for column, present in fix.changes.items()
    )
    return "\n".join((str(evidence.images[fix.row]), *changes))


def unfamiliar_card(evidence: Evidence, row: int) -> Card:
    if evidence.is_ood[row]:
        kind, detail, filler = "ood", "Do not rely on its predictions.", ""
    else:
        kind, detail, filler = "usual", "", "it is not flagged as unfamiliar"
    title = f"{_percent(evidence.familiarity[row]).capitalize()} of ordinary images are this unfamiliar"
    bars = _bars(evidence, row, ())
    probability = evidence.probability[row]
    labels = [
        bar["label"] for bar in bars if bar["label"] == probability.argmax() or bar["probability"] > 0.5
    ]
    annotated = np.flatnonzero(evidence.targets[row] == PRESENT).tolist()
    return Card(row, kind, _TAGS[kind], title, detail, bars, sorted({*labels, *annotated}), filler=filler)


def _bars(evidence: Evidence, row: int, highlighted: Sequence[int]) -> list[Bar]:
    """The labels that the card is about, then the likeliest others."""
    probability, targets = evidence.probability[row], evidence.targets[row]
    order = np.argsort(-probability, kind="stable")[:_BARS].tolist()
    others = [k for k in order if k not in highlighted and probability[k] >= _LEAST_SHOWN]
    return [
        {
            "label": k,
            "probability": _short(probability[k]),
            "a": None if evidence.a is None else _short(evidence.a[row, k]),
            "b": None if evidence.b is None else _short(evidence.b[row, k]),
            "annotation": int(targets[k]),
            "highlighted": k in highlighted or not highlighted,
        }
        for k in [*highlighted, *others][:_BARS] or order[:1]
    ]


def _judge(evidence: Evidence, row: int) -> str:
    """`predict` gives a training image another figure, since the run's own model has seen its labels."""
    return "A model trained without this image" if evidence.splits[row] == "train" else "The model"


def _quoted(evidence: Evidence, column: int) -> str:
    return f"“{evidence.labels[column]}”"


def _short(value: Any) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None


def _percent(share: Any) -> str:
    """Never 0 % or 100 %, which no model can know."""
    if 0.01 <= share <= 0.99:
        return f"{share:.0%}"
    return "under 0.1%" if share < 0.001 else "over 99.9%" if share > 0.999 else f"{share:.1%}"
