"""`labelwise select`: the images whose labels would teach the model most."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from labelwise import console
from labelwise.errors import LabelwiseError
from labelwise.review.pool import ranked_pool
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.selection import distinct_first


@dataclass(frozen=True)
class Selection:
    images: list[str]  # Best first
    skipped: int  # Broken images


def select(run: Path, images: Sequence[Path], count: int) -> Selection:
    """Rank by epistemic uncertainty. Images that are labelled already, then near-duplicates, come last."""
    if count < 1:
        raise LabelwiseError(f"--count is the number of images to choose, at least 1; got {count}.")
    pool = ranked_pool(RunFolder(run), images)
    chosen, duplicates = distinct_first(pool.ranking, pool.sketches, count)
    rows = (chosen + duplicates)[:count]

    if pool.labelled:
        console.note(f"Ranked last, as the run has their labels already: {pool.labelled:,} images.")
    if duplicates:
        console.note(f"Passed over, as near-duplicates of a chosen image: {len(duplicates):,} images.")
    if len(rows) > len(chosen):
        console.warn(
            f"Only the first {len(chosen):,} are distinct; near-duplicates fill the rest of the list."
        )
    if len(rows) < count:
        console.warn(f"--count is {count:,}, but there are only {len(rows):,} images to choose from.")
    return Selection([pool.files[row].name for row in rows], pool.broken)
