"""Each label's results, worst first."""

import numpy as np

from labelwise.data.table.messages import counted
from labelwise.errors import listed
from labelwise.metrics.ranking import Array
from labelwise.report.card.subject import LEVEL, Subject, share
from labelwise.report.section import Number, Row, Section, Share, Table

_FEW = 10  # With fewer examples, even a flawless recall may be under 70 %
_NAMED = 25

_NOTES = (
    "Examples are the images that have the label. Tagged, right, wrong and missed count validation images. "
    "F1 joins precision and recall in one figure, from 0 to 1. The smaller figures are 95 % intervals.",
    "Chance is the precision of tags that are given at random: the share of the images that have the label.",
)


def section(subject: Subject) -> Section:
    labels, present = subject.val.labels, subject.tagging.present.sum(0)
    never, paragraphs = np.asarray(~subject.val.predicted.any(0)), []
    if names := [labels[k] for k in subject.worst_first if never[k]]:
        paragraphs.append(f"It never predicts {counted(len(names), 'label')} here: {listed(names, _NAMED)}.")
    if few := (present < _FEW).sum():
        paragraphs.append(
            f"Figures are rough for the {counted(few, 'label')} in fewer than {_FEW} validation images."
        )
    if unseen := (present == 0).sum():
        paragraphs[-1] += f" No image at all shows {unseen:,} of those."
    caption = "Each label, worst first. Choose a heading to sort by it, or a label to see its mistakes."
    table = Table(f"label_quality{subject.suffix}", caption, _rows(subject, never), _NOTES, sortable=True)
    return Section("Which labels are weak?", answer=_answer(subject), paragraphs=paragraphs, tables=[table])


def _answer(subject: Subject) -> str:
    """It always names the worst, since no line between weak and good suits every reader."""
    masks, labels = subject.tagging, subject.val.labels
    present, tagged, right = (mask.sum(0).tolist() for mask in (masks.present, masks.tagged, masks.right))
    if not (erring := [k for k in subject.worst_first if right[k] < max(present[k], tagged[k])]):
        return "None that the validation images can show. It makes no mistake on them."

    def wrong(k: int) -> str:
        return _part(tagged[k] - right[k], tagged[k], "tag", "wrong")

    worst = erring[0]
    missed = _part(present[worst] - right[worst], present[worst], "true tag", "missed")
    text = f"With nobody checking, the weakest is {labels[worst]}. "
    text += f"{wrong(worst).capitalize() if tagged[worst] else 'It is never given'}"
    text += f", and {missed}." if present[worst] else "."
    least_right = min(
        (k for k in erring if tagged[k] >= _FEW), key=lambda k: right[k] / tagged[k], default=worst
    )
    if least_right != worst and right[least_right] < tagged[least_right]:
        text += f" Of the labels given {_FEW} times or more, {labels[least_right]} is least often right: "
        text += f"{wrong(least_right)}."
    if weak := [labels[k] for k in erring if right[k] < LEVEL * max(present[k], tagged[k])]:
        count = f"{len(weak):,} of {counted(len(labels), 'label')}"
        return f"{text} Precision or recall is under {Share(LEVEL)} for {count}: {listed(weak)}."
    return f"{text} No label's precision or recall is under {Share(LEVEL)} here."


def _part(count: int, total: int, noun: str, fault: str) -> str:
    if total == 1:
        return f"its one {noun} is {fault if count else f'not {fault}'}"
    return (
        f"{count:,} of its {total:,} {noun}s {'is' if count == 1 else 'are'} {fault} ({Share(count / total)})"
    )


def _rows(subject: Subject, never: Array) -> list[Row]:
    masks = subject.tagging
    known, present, tagged, right = (
        mask.sum(0).tolist() for mask in (masks.known, masks.present, masks.tagged, masks.right)
    )
    return [
        {
            "Label": subject.val.labels[k],
            "F1": Number(subject.f1[k], 2),
            "Precision": share(masks.of_labels([k]).precision),
            "Recall": share(masks.of_labels([k]).recall),
            "Chance": Share(present[k] / known[k] if known[k] else None),
            "Examples: Training": int(subject.training_positives[k]),
            "Examples: Validation": present[k],
            "Tagged": tagged[k],
            "Right": right[k],
            "Wrong": tagged[k] - right[k],
            "Missed": present[k] - right[k],
            "Predicted": "never" if never[k] else "",
        }
        for k in subject.worst_first
    ]
