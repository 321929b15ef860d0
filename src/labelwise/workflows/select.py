"""`labelwise select`: the images, or the single cells, whose labels would teach the model most."""

from collections.abc import Sequence
from pathlib import Path

import torch

from labelwise import console
from labelwise.errors import LabelwiseError
from labelwise.review.candidates import Candidates, are_labelled
from labelwise.review.questions import question_table
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.selection import distinct_first
from labelwise.workflows import Outcome


def select(run_path: Path, images: Sequence[Path], count: int, questions: bool = False) -> Outcome:
    if count < 1:
        raise LabelwiseError(f"--count is how many to choose, at least 1; got {count}.")
    candidates = Candidates(RunFolder(run_path), images)
    return _questions(candidates, count) if questions else _whole_images(candidates, count)


def _questions(candidates: Candidates, count: int) -> Outcome:
    table, read = question_table(candidates, count)
    if len(table) < count:
        console.warn(f"--count is {count:,}, but only {len(table):,} questions are open.")
    console.note(
        f"{len(table):,} questions about {table['image'].nunique():,} images. Add a column value, with 1 for "
        "yes, 0 for no and ? for can't tell, and train again with data.answers=FILE."
    )
    return Outcome(
        table.to_csv(index=False, lineterminator="\n").removesuffix("\n"), read, len(candidates.files)
    )


def _whole_images(candidates: Candidates, count: int) -> Outcome:
    """Rank by epistemic uncertainty. Images that are labelled already, then near-duplicates, come last."""
    read, priorities, sketches = candidates.priorities()
    is_labelled = torch.from_numpy(are_labelled(candidates.run, read, candidates.classifier.labels))
    ranking = priorities.argsort(descending=True, stable=True)
    chosen, duplicates = distinct_first(ranking[is_labelled[ranking].argsort(stable=True)], sketches, count)
    rows = (chosen + duplicates)[:count]

    if labelled := int(is_labelled.sum()):
        console.note(f"Ranked last, as the run has their labels already: {labelled:,} images.")
    if duplicates:
        console.note(f"Passed over, as near-duplicates of a chosen image: {len(duplicates):,} images.")
    if len(rows) > len(chosen):
        console.warn(
            f"Only the first {len(chosen):,} are distinct; near-duplicates fill the rest of the list."
        )
    if len(rows) < count:
        console.warn(f"--count is {count:,}, but there are only {len(rows):,} images to choose from.")
    return Outcome("\n".join(read[row].name for row in rows), len(read), len(candidates.files))
