"""The page's three lists, each with the words that introduce it."""

from dataclasses import dataclass

from labelwise.data.manifest import UNKNOWN
from labelwise.review import ranking
from labelwise.review.cards import Card, doubt_card, fix_card, unfamiliar_card
from labelwise.review.evidence import Evidence


@dataclass(frozen=True)
class CardList:
    key: str
    title: str
    introduction: str
    when_empty: str
    cards: list[Card]

    @property
    def count(self) -> int:
        """Without the ordinary images that fill up a short list of unfamiliar ones."""
        return sum(card.kind != "usual" for card in self.cards)


def card_lists(
    evidence: Evidence, fixes: list[ranking.Fix], top: int, false_alarm_rate: float
) -> list[CardList]:
    is_labelled = (evidence.targets != UNKNOWN).any()
    is_left_out = evidence.by_stand_in.any() and not evidence.by_stand_in.all()
    left_out = " The model was fine-tuned on its training images, so those are left out here."
    doubts = CardList(
        "doubtful",
        "Doubtful predictions",
        "The images with the most uncertain labels come first. An ambiguous picture needs a second look; "
        "one that the model has seen too little of needs more training images like it."
        + (left_out if is_left_out else ""),
        "The model is sure of every label of every image.",
        [doubt_card(evidence, doubt) for doubt in ranking.doubtful(evidence, top)],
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
