"""Each label's results, worst first."""

from labelwise.data.table.messages import counted
from labelwise.errors import listed
from labelwise.report.card.subject import WEAK_F1, Subject, share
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
    answer = f"None. No label that could be measured has an F1 below {WEAK_F1}."
    if weak := subject.weak:
        answer = f"{len(weak):,} of {len(labels):,}, with an F1 below {WEAK_F1}. Worst first: {listed(weak)}."
    paragraphs = ["Every label is predicted for at least one validation image."]
    if never := [labels[k] for k in subject.worst_first if subject.never_predicted[k]]:
        paragraphs = [f"It never predicts {counted(len(never), 'label')} here: {listed(never, _NAMED)}."]
    if few := (present < _FEW).sum():
        paragraphs.append(
            f"Figures are rough for the {counted(few, 'label')} in fewer than {_FEW} validation images."
        )
    if unseen := (present == 0).sum():
        paragraphs[-1] += f" No image at all shows {unseen:,} of those."
    caption = "Each label, worst first. Choose a heading to sort by it, or a label to see its mistakes."
    table = Table(f"label_quality{subject.suffix}", caption, _rows(subject), _NOTES, sortable=True)
    return Section("Which labels are weak?", answer=answer, paragraphs=paragraphs, tables=[table])


def _rows(subject: Subject) -> list[Row]:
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
            "Predicted": "never" if subject.never_predicted[k] else "",
        }
        for k in subject.worst_first
    ]
