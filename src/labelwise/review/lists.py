"""The page's three lists, each with the words that introduce it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from labelwise.data.manifest import UNKNOWN
from labelwise.review import ranking
from labelwise.review.cards import Card, Cell, doubt_card, fix_card, unfamiliar_card, with_reason
from labelwise.review.doubts import doubtful
from labelwise.review.evidence import Evidence
from labelwise.review.neighbours import Neighbours


@dataclass(frozen=True)
class CardList:
    key: str
    title: str
    introduction: str
    when_empty: str
    cards: list[Card]
    found: int  # With those for which the page has no room

    @property
    def count(self) -> str:
        return f"{len(self.cards):,}" + f" of {self.found:,}" * (self.found > len(self.cards))

    @property
    def cells(self) -> set[Cell]:
        return {each.cell for card in self.cards for each in (card, *card.variants)}


def doubt_list(evidence: Evidence, top: int, untaught: Collection[int] = ()) -> CardList:
    doubts, found = doubtful(evidence, top, untaught)
    text = "Images for which a label's probability lies between 10% and 90%, the most doubtful first."
    if evidence.by_stand_in.any() and not evidence.by_stand_in.all():
        text += " The model was fine-tuned on its training images, so those are left out here."
    if found > len(doubts):
        text += f" The page has the first {len(doubts):,} of {found:,}; --top sets that number."
    cards = [doubt_card(evidence, doubt) for doubt in doubts]
    return CardList("doubtful", "Doubtful predictions", text, "No prediction is in doubt.", cards, found)


def error_list(evidence: Evidence, fixes: Sequence[ranking.Fix], found: int) -> CardList:
    text = (
        "Annotations that seem more likely wrong than right, the likeliest errors first. The model may be "
        "the one that is wrong, so look before you accept. The download has the fixes that you accept."
    )
    if found > len(fixes):
        text += f" The page has {len(fixes):,} of {found:,}; --out errors.csv lists them all."
    empty = "No annotation seems more likely wrong than right. There may be errors that the model cannot see."
    if (evidence.targets == UNKNOWN).all():
        empty = "These images have no annotations."
    cards = [fix_card(evidence, fix) for fix in fixes]
    return CardList("errors", "Likely annotation errors", text, empty, cards, found)


def unfamiliar_list(evidence: Evidence, top: int, false_alarm_rate: float) -> CardList:
    rows = ranking.unfamiliar(evidence)
    text = (
        f"Flagged as unlike the training images: {len(rows):,} of {len(evidence):,}, the least alike first."
    )
    if by_chance := round(false_alarm_rate * len(evidence)):
        text += f" Of so many ordinary images, about {by_chance:,} would be flagged too."
    if len(rows) > top:
        text += f" The page has the first {top:,}; --top sets that number."
    cards = [unfamiliar_card(evidence, row) for row in rows[:top].tolist()]
    return CardList("unfamiliar", "Unfamiliar images", text, "No image is flagged.", cards, len(rows))


def with_reasons(
    lists: Sequence[CardList], evidence: Evidence, neighbours: Mapping[Cell, Neighbours]
) -> list[CardList]:
    return [
        replace(each, cards=[with_reason(card, evidence, neighbours) for card in each.cards])
        for each in lists
    ]
