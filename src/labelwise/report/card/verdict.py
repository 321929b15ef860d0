"""Is it good enough? Each label's verdict under the usual promise, and what follows for the model."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from labelwise.data.table.messages import counted
from labelwise.errors import LabelwiseError, listed
from labelwise.inference.verdicts import ACCEPT, CHECK, MOST_NAMED, TOO_FEW
from labelwise.report.card.quality import NOTES, Quality
from labelwise.report.card.subject import LEVEL, Subject
from labelwise.report.card.work import asking
from labelwise.report.names import short_names
from labelwise.report.runs import Group
from labelwise.report.section import LabelList, Number, Row, Section, Share, Table
from labelwise.uncertainty.decisions import CONFIDENCE

TITLE = "Is it good enough?"
ALONE, CHECKED, SOME, SUGGESTS, CHANCE, UNKNOWN = (
    "Yes",
    "Yes, with a person to answer its doubts",
    "For some labels",
    "Only to suggest tags",
    "No",
    "Too little to tell",
)

# With fewer true tags, even a model that missed none could not promise the usual recall.
_LEAST_EXAMPLES = math.ceil(math.log(1 - CONFIDENCE, LEVEL))
_NAMED = 25

_MEANINGS: dict[str, tuple[Literal["good", "bad", "open"], str]] = {
    ACCEPT: ("good", f"Take a yes unseen. For each label, at least {Share(LEVEL)} are promised to be right."),
    CHECK: ("bad", "The model has not shown that it is right often enough. In place of a yes, it asks."),
    TOO_FEW: (
        "open",
        "In place of a yes, it asks. Each needs the given number of further labelled images that show it.",
    ),
}


def judged(subject: Subject) -> tuple[str, str]:
    """The verdict, and its reason."""
    masks, labels, accepted = subject.tagging, subject.val.labels, len(subject.labels_with(ACCEPT))
    earned = f"earned a promise of {Share(LEVEL)} precision"
    if accepted == len(labels):
        is_alone = subject.work().is_finished[~subject.val.is_ood].all()
        return ALONE if is_alone else CHECKED, f"Every label has {earned}. {asking(subject)}"
    if accepted:
        count = f"{accepted:,} of its {len(labels):,} labels {'has' if accepted == 1 else 'have'}"
        return SOME, f"{count} {earned}. {asking(subject)}"
    if (examples := masks.present.sum()) < _LEAST_EXAMPLES:
        return UNKNOWN, f"The validation images hold {counted(examples, 'true tag')}. Label more images."
    if not (masks.known & ~masks.present).any():
        return (
            UNKNOWN,
            "No label is known to be absent from a validation image, so no tag can count as wrong.",
        )
    quality = Quality.of(masks)
    if not quality.precision.low > (quality.chance_precision.value or 0):
        cure = "Check the labels, or try more images or another backbone."
        return CHANCE, f"Its tags cannot be told from chance. {cure}"
    return SUGGESTS, f"It beats chance, but no label has {earned}, so a person should check its tags."


def section(subject: Subject, seeds: int) -> Section:
    answer, images = ". ".join(judged(subject)), len(subject.val)
    measured = f"The figures are from {counted(images, 'validation image')}, which it did not train on."
    if seeds > 1:
        measured += f" This card is of seed {subject.run.seed}, the first of {seeds}."
    if not (held_out := len(subject.posthoc.held_out)):
        why = "It can promise nothing, since its validation images may be copies or kin of training images."
        return Section(TITLE, answer=answer, paragraphs=[f"{why} Train it again."])
    basis = f"The promises rest on {counted(held_out, 'labelled image')}"
    basis += ", each judged by a model that was trained without it." if held_out > images else "."
    paragraphs = [
        f"With a promise, the model answers yes, no or ask for each label of an image. {_recall(subject)}",
        f"{basis} About nine in ten such promises hold on images like these. A change such as blur can "
        "break them unnoticed, and labelwise audit measures a batch itself.",
        measured,
    ]
    caption = "Each label's verdict, and what predict answers for the validation images."
    note = "These images helped to set the thresholds. A label with few of them may be lucky or unlucky here."
    table = Table(f"verdicts{subject.suffix}", caption, _rows(subject), [note], sortable=True)
    return Section(
        TITLE, answer=answer, label_lists=[*_lists(subject)], paragraphs=paragraphs, tables=[table]
    )


def _lists(subject: Subject) -> Iterator[LabelList]:
    verdicts = subject.grant().verdicts
    for word, (tone, meaning) in _MEANINGS.items():
        if labels := subject.labels_with(word):
            shown = {label: verdicts[label].more for label in labels[:MOST_NAMED]}
            rest = f" The table has {len(labels) - len(shown):,} more." * (len(labels) > len(shown))
            yield LabelList(f"{word.capitalize()} ({len(labels):,})", meaning + rest, shown, tone)


def _recall(subject: Subject) -> str:
    scope, labels = subject.grant().scopes["recall"], subject.val.labels
    found = f"at least {Share(LEVEL)} of the true tags get a yes or an ask"
    sentences = []
    if scope.each:
        some = f"each of {len(scope.each):,} labels" if scope.each[1:] else scope.each[0]
        sentences.append(
            f"For {'every label' if len(scope.each) == len(labels) else some}, it promises that {found}."
        )
    if scope.together:
        sentences.append(
            f"{len(scope.together):,} labels are too rare to prove their own recall, so they share one "
            f"promise: over them together, {found}, and any one of them may do worse. They are "
            f"{listed(scope.together, _NAMED)}."
            if scope.together[1:]
            else f"For {scope.together[0]}, it promises {'the same' if scope.each else f'that {found}'}."
        )
    if others := [label for label in labels if label not in {*scope.each, *scope.together}]:
        sentences.append(f"It cannot promise recall for {listed(others, _NAMED)}, and never says no there.")
    return " ".join(sentences)


def _rows(subject: Subject) -> list[Row]:
    grant, work = subject.grant(), subject.work()
    scope = grant.scopes["recall"]
    recall = dict.fromkeys(scope.each, "its own") | dict.fromkeys(scope.together, "shared")
    rows: list[Row] = [
        {
            "Label": label,
            "Verdict": verdict.word,
            "Examples needed": verdict.more,
            "Promise of recall": recall.get(label, "none"),
            "Yeses": (its := work.of_label(column)).yeses,
            "Yeses right": Share(its.precision),
            "True tags": int(subject.tagging.present[:, column].sum()),
            "Of those: Yes": Share(its.accepted),
            "Of those: Yes or ask": Share(its.recall),
            "Images asked about": Share(its.asked),
        }
        for column, (label, verdict) in enumerate(grant.verdicts.items())
    ]
    return sorted(rows, key=lambda row: list(_MEANINGS).index(str(row["Verdict"])))


def overview(groups: Sequence[Group]) -> Section:
    """A line for each of several models."""
    title, rows, left_out = "Are they good enough?", list[Row](), []
    for group, name in zip(groups, short_names([group.settings for group in groups]), strict=True):
        if group.finished and group.finished[0].metric("val", "images") != 0:
            try:
                rows.append({"Model": name, **_summary(Subject(group.finished[0]))})
            except LabelwiseError as error:
                left_out.append(f"{name} is left out: {error}")
    if not rows:
        return Section(title)
    usable = sum(row["Good enough?"] in (ALONE, CHECKED, SOME) for row in rows)
    answer = (
        f"{f'{usable:,}' if usable else 'None'} of these {len(rows):,} models can promise {Share(LEVEL)} "
        "precision for at least one label."
    )
    paragraph = (
        "Precision is the share of a model's tags that are right, and recall the share of the true tags "
        "that it finds. With a promise, it accepts the tags that it is sure of, for the labels that have "
        "earned that, and asks a person about the doubtful ones."
    )
    caption = "Each model's first seed, on the validation images, which helped to set its thresholds."
    table = Table("models", caption, rows, NOTES, sortable=True)
    return Section(title, answer=answer, paragraphs=[paragraph, *left_out], tables=[table])


def _summary(subject: Subject) -> Row:
    promised, work = f"With {Share(LEVEL)} promised", subject.work()
    return {
        "Good enough?": judged(subject)[0],
        **Quality.of(subject.tagging).cells,
        f"{promised}: Labels to accept": len(subject.labels_with(ACCEPT)),
        f"{promised}: Tags accepted": Share(work.accepted),
        f"{promised}: Questions per image": Number(work.questions, 1),
    }
