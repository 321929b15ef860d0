"""`labelwise select`: the images whose labels would teach the model most."""

from collections.abc import Sequence
from pathlib import Path

import torch

from labelwise import console
from labelwise.errors import LabelwiseError
from labelwise.review.pool import labelled_files, measured
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.selection import distinct_first
from labelwise.workflows import Outcome


def select(run_path: Path, images: Sequence[Path], count: int) -> Outcome:
    """Rank by epistemic uncertainty. Images that are labelled already, then near-duplicates, come last."""
    if count < 1:
        raise LabelwiseError(f"--count is the number of images to choose, at least 1; got {count}.")
    run = RunFolder(run_path)
    read, given, priorities, sketches = measured(run, images)
    known = labelled_files(run)
    is_labelled = torch.tensor([file.path.resolve() in known for file in read])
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
    return Outcome("\n".join(read[row].name for row in rows), len(read), given)
