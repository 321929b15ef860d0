"""The page's three lists, each with the words that introduce it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from labelwise.data.manifest import UNKNOWN
from labelwise.review import ranking
from labelwise.review.cards import Card, doubt_card, fix_card, unfamiliar_card, with_reason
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

    @property
    def count(self) -> int:
        """Without the cards that only fill it up."""
        return sum(not card.filler for card in self.cards)

    @property
    def fillers(self) -> int:
        return len(self.cards) - self.count


def card_lists(
    evidence: Evidence,
    fixes: list[ranking.Fix],
    top: int,
    false_alarm_rate: float,
    untaught: Collection[int] = (),
) -> list[CardList]:
    is_labelled = (evidence.targets != UNKNOWN).any()
    is_left_out = evidence.by_stand_in.any() and not evidence.by_stand_in.all()
    left_out = " The model was fine-tuned on its training images, so those are left out here."
    doubts = CardList(
        "doubtful",
        "Doubtful predictions",
        "The images with the most uncertain labels come first. A card gives a reason only where the "
        "training images show one." + (left_out if is_left_out else ""),
        "The model is sure of every label of every image.",
        [doubt_card(evidence, doubt) for doubt in doubtful(evidence, top, untaught)],
    )
    errors = CardList(
        "errors",
        "Likely annotation errors",
        "Annotations that the model contradicts, the likeliest errors first. The model may be the one "
        "that is wrong, so look before you accept. This browser keeps your decisions, and the download has "
        "the fixes that you accept.",
        "The model agrees with every annotation." if is_labelled else "These images have no annotations.",
        [fix_card(evidence, fix) for fix in fixes],
    )
    unfamiliar = CardList(
        "unfamiliar",
        "Unfamiliar images",
        f"The images least like the training images come first. Flagged: {int(evidence.is_ood.sum()):,} of "
        f"{len(evidence):,}, where chance alone would flag about {false_alarm_rate * len(evidence):,.0f}.",
        "No image is unfamiliar.",
        [unfamiliar_card(evidence, row) for row in ranking.unfamiliar(evidence, top)],
    )
    return [doubts, errors, unfamiliar]


def with_reasons(
    lists: list[CardList], evidence: Evidence, neighbours: Mapping[tuple[int, int], Neighbours]
) -> list[CardList]:
    return [
        replace(each, cards=[with_reason(card, evidence, neighbours.get(card.cell)) for card in each.cards])
        for each in lists
    ]
