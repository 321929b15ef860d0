"""Precision and recall beside chance, for the tags that the model gives with no promise."""

from dataclasses import dataclass
from typing import Self

from labelwise.data.table.messages import counted
from labelwise.evaluation.tagging import Tagging
from labelwise.report.card.subject import Subject, share, tagging_of
from labelwise.report.other_data import evaluated_splits
from labelwise.report.section import Cell, Row, Section, Share, Table, Tile

NOTES = (
    "The smaller figures are 95 % intervals, in which an image counts as one observation together with its "
    "group and its copies. Chance gives each label as often as the model does, but to images drawn at "
    "random.",
    "Tags count against your labels: where a label is missing from your table, a right tag counts as wrong.",
)


@dataclass(frozen=True)
class Quality:
    precision: Share
    recall: Share
    chance_precision: Share
    chance_recall: Share

    @classmethod
    def of(cls, tagging: Tagging) -> Self:
        totals, lucky = (tagging.tagged, tagging.present), float(tagging.right_by_chance.sum())
        precision, recall = share(tagging.precision), share(tagging.recall)
        return cls(
            precision, recall, *(Share(lucky / cells.sum() if cells.any() else None) for cells in totals)
        )

    @property
    def cells(self) -> dict[str, Cell]:
        return {
            "Precision": self.precision,
            "Recall": self.recall,
            "By chance: Precision": self.chance_precision,
            "By chance: Recall": self.chance_recall,
        }


def section(subject: Subject) -> Section:
    quality = Quality.of(subject.tagging)
    tiles = [
        Tile("Precision", "of the tags that it gives are right", quality.precision, quality.chance_precision),
        Tile("Recall", "of the true tags are found", quality.recall, quality.chance_recall),
    ]
    paragraph = (
        "With no promise, labelwise predict asks nothing, and gives its best guess in the column predicted. "
        f"These figures are of that column, on the {counted(len(subject.val), 'validation image')}, and so "
        "are the weak labels and the mistakes below."
    )
    caption = "Common labels weigh most in those figures, so the rarer ones are also shown apart."
    note = (
        "The validation images helped to set the thresholds between a tag and none, which flatters them. In "
        "the row with thresholds from the others, no image helped to set its own."
    )
    table = Table(f"quality{subject.suffix}", caption, _rows(subject), (note, *NOTES))
    title = "How good is it with nobody checking?"
    return Section(title, tiles=tiles, paragraphs=[paragraph], tables=[table])


def _rows(subject: Subject) -> list[Row]:
    masks = {"Validation": subject.tagging}
    if len(rarer := subject.training_positives.argsort(kind="stable")[: len(subject.val.labels) // 2]):
        masks["Validation, the rarer half of the labels"] = subject.tagging.of_labels(rarer)
    masks["Validation, with thresholds from the others"] = tagging_of(subject.run.val())
    for name, run, split in evaluated_splits(subject.run)[1:]:
        masks[name] = tagging_of(run.folder.predictions(split, features=False))
    return [
        {"Measured on": name}
        | Quality.of(each).cells
        | {"Images": len(each.known), "True tags": int(each.present.sum())}
        for name, each in masks.items()
    ]
