"""What each card says. Everything here is plain text; the page never reads it as markup."""

import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit

from labelwise.data.manifest import PRESENT, UNKNOWN
from labelwise.review.doubts import Doubt, Reason, reason_for_doubt
from labelwise.review.evidence import Evidence
from labelwise.review.neighbours import Neighbours
from labelwise.review.ranking import Fix

_BARS = 5
_LEAST_SHOWN = 0.02

# By a card's kind, which also chooses the tag's colour.
_TAGS = {
    "unsure": "The image cannot be read",
    "rare": "Few training examples",
    "mixed": "Similar images go both ways",
    "usual": "Similar images mostly have it",
    "unusual": "Similar images mostly lack it",
    "swap": "The label may be wrong",
    "add": "A label may be missing",
    "remove": "A label may be false",
    "ood": "Unlike the training images",
}
_BY_HAND = "Check its tags by hand. If more like it will come, train on some of them."

Bar = dict[str, Any]  # As `drawBar` in cards.js reads it
Cell = tuple[int, int]  # A row of the evidence, and a label


@dataclass(frozen=True)
class Card:
    row: int
    kind: str
    tag: str
    title: str
    detail: str
    bars: list[Bar]
    step: str = ""  # What to do next, where no button says so
    fix: str | None = None  # Names the suggestion, in the same way in every page
    variants: list["Card"] = field(default_factory=list)  # As it is shown under its other labels' filters

    @property
    def cell(self) -> Cell:
        """The image, and the label that its heat map and neighbours are for."""
        return self.row, self.bars[0]["label"]


def doubt_card(evidence: Evidence, doubt: Doubt) -> Card:
    """As for an image with no neighbours. `with_reason` gives it its reason."""

    def about(columns: list[int]) -> Card:
        first, *others = (_quoted(evidence, column) for column in columns)
        chance = _percent(evidence.probability[doubt.row, columns[0]])
        detail = f"{_judge(evidence, doubt.row)} gives it {chance}."
        detail += _as_predicted(evidence, doubt.row, columns[:1])
        detail += f" Also in doubt: {' and '.join(others)}." if others else ""
        bars, step = _bars(evidence, doubt.row, columns), "Restore the file, and review again."
        return Card(doubt.row, "unsure", _TAGS["unsure"], f"Unsure of {first}", detail, bars, step)

    return _with_variants([about(columns) for columns in _each_first(doubt.columns)])


def with_reason(card: Card, evidence: Evidence, neighbours: Mapping[Cell, Neighbours]) -> Card:
    nearest = neighbours.get(card.cell)
    if card.kind != "unsure" or not (reason := reason_for_doubt(evidence.is_ood[card.row], nearest)):
        return card
    label, detail = _quoted(evidence, card.cell[1]), card.detail
    if reason == "rare" and nearest:
        detail += f" Other training images with {label}: {nearest.examples}."
    step = _next_step(reason, label, int(evidence.targets[card.cell]))
    variants = [with_reason(variant, evidence, neighbours) for variant in card.variants]
    return replace(card, kind=reason, tag=_TAGS[reason], detail=detail, step=step, variants=variants)


def _next_step(reason: Reason, label: str, annotation: int) -> str:
    if reason == "ood":
        return _BY_HAND
    if reason == "rare":
        return f"Label more images that show {label}, and train again."
    if annotation == UNKNOWN:
        return f"Look for {label} yourself, add the answer to your table, and train again."
    if reason == "mixed":
        return f"Check that this image and those below were labelled {label} by the same rule."
    if (annotation == PRESENT) == (reason == "usual"):
        return "Your label agrees with them. If it is right, this is a hard image: label more like it."
    return f"Your label differs from theirs. Look for {label}, and correct your table if it is wrong."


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
    detail += _as_predicted(evidence, fix.row, columns)
    card = Card(fix.row, kind, _TAGS[kind], title, detail, [], fix=fix_name(evidence, fix))
    return _with_variants([replace(card, bars=_bars(evidence, fix.row, it)) for it in _each_first(columns)])


def fix_name(evidence: Evidence, fix: Fix) -> str:
    changes = (
        f"{'+' if present else '-'}{evidence.labels[column]}" for column, present in fix.changes.items()
    )
    return "\n".join((image_id(evidence, fix.row), *changes))


def image_id(evidence: Evidence, row: int) -> str:
    """Stands for a file on every page, and does not give its path away."""
    return hashlib.sha256(os.fsencode(evidence.images[row])).hexdigest()[:16]


def unfamiliar_card(evidence: Evidence, row: int) -> Card:
    title = f"{_percent(evidence.familiarity[row]).capitalize()} of ordinary images are this unfamiliar"
    detail = f"{_judge(evidence, row)} gives these probabilities. Do not rely on them."
    card = Card(row, "ood", _TAGS["ood"], title, detail, [], _BY_HAND)
    likeliest = np.argsort(-evidence.probability[row], kind="stable")[:_BARS].tolist()
    likely = [k for k in likeliest if evidence.probability[row, k] > 0.5] or likeliest[:1]
    labels = dict.fromkeys([*likely, *np.flatnonzero(evidence.targets[row] == PRESENT).tolist()])
    return _with_variants([replace(card, bars=_bars(evidence, row, [label])) for label in labels])


def _each_first(columns: Sequence[int]) -> list[list[int]]:
    return [[first, *(other for other in columns if other != first)] for first in columns]


def _with_variants(cards: list[Card]) -> Card:
    return replace(cards[0], variants=cards[1:])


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
            "highlighted": k in highlighted,
        }
        for k in [*highlighted, *others][:_BARS]
    ]


def _judge(evidence: Evidence, row: int) -> str:
    if evidence.by_stand_in[row]:  # Its backbone may have seen the image
        return "A model whose last layers were trained without this image"
    return "A model trained without this image" if evidence.splits[row] == "train" else "The model"


def _as_predicted(evidence: Evidence, row: int, columns: Sequence[int]) -> str:
    """`predict` gives a training image other figures, since the run's own model has seen its labels."""
    if evidence.splits[row] != "train" or np.isnan(logits := evidence.logits[row, columns]).any():
        return ""
    return f" The model behind predict saw it, and gives {' and '.join(map(_percent, expit(logits)))}."


def _quoted(evidence: Evidence, column: int) -> str:
    return f"“{evidence.labels[column]}”"


def _short(value: Any) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None


def _percent(share: Any) -> str:
    """Never 0 % or 100 %, which no model can know."""
    if 0.01 <= share <= 0.99:
        return f"{share:.0%}"
    return "under 0.1%" if share < 0.001 else "over 99.9%" if share > 0.999 else f"{share:.1%}"
