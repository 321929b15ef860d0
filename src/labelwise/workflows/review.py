"""`labelwise review`: one page of the predictions, annotations and images to doubt."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labelwise import atomic, console
from labelwise.data.cache import key_of
from labelwise.errors import LabelwiseError
from labelwise.inference.result import NO_BETA
from labelwise.review import page
from labelwise.review.annotations import given_images, own_images
from labelwise.review.download import downloads
from labelwise.review.judge import Judge
from labelwise.review.lists import card_lists
from labelwise.review.ranking import likely_errors
from labelwise.runs.folder import RunFolder
from labelwise.workflows import Outcome

MOST_CARDS = 5_000


def review(
    run_path: Path, images: Sequence[Path], out: Path, *, top: int = 200, overwrite: bool = False
) -> Outcome:
    if out.suffix.lower() not in (".html", ".htm"):
        raise LabelwiseError(f"{out} does not end in .html. Choose a name that does.")
    if not 1 <= top <= MOST_CARDS:
        raise LabelwiseError(f"--top lies between 1 and {MOST_CARDS:,}; got {top}.")
    atomic.refuse_overwrite(out, overwrite)
    judge = Judge(RunFolder.finished(run_path))
    # Opened first, so that a place that cannot be written is known before the work is done.
    with atomic.replacing(out) as partial:
        partial.touch()
        evidence, tables, skipped = given_images(judge, images) if images else (*own_images(judge), 0)
        fixes = likely_errors(evidence.probability, evidence.calibrated, evidence.targets, top)
        lists = card_lists(evidence, fixes, top, judge.false_alarm_rate)
        notes = [*judge.notes, *([NO_BETA] if np.isnan(evidence.estimated_a[:, 0]).any() else [])]
        folder, offers = judge.run.path.resolve(), downloads(tables, evidence, fixes)
        html = page.render(
            folder.name, key_of(str(folder)), evidence, lists, offers, notes, judge.run.decoding()
        )
        partial.write_text(html, encoding="utf-8", errors="backslashreplace", newline="\n")
    for note in notes:
        console.note(note)
    counts = "".join(f"\n  {cards.title}: {cards.count:,}" for cards in lists)
    read = len(evidence)
    return Outcome(f"Wrote {out}. Images: {read:,}. On the page:{counts}", read, read + skipped)
