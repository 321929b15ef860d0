"""`labelwise review`: one page of the predictions, annotations and images to doubt, or a table of errors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labelwise import atomic, console
from labelwise.data.cache import key_of
from labelwise.data.table.label_file import LabelFile
from labelwise.errors import LabelwiseError
from labelwise.inference.result import NO_BETA
from labelwise.review import page
from labelwise.review.annotations import given_images, own_images
from labelwise.review.download import downloads
from labelwise.review.error_table import write_errors
from labelwise.review.evidence import Evidence
from labelwise.review.judge import Judge
from labelwise.review.lists import card_lists
from labelwise.review.ranking import likely_errors
from labelwise.runs.folder import RunFolder
from labelwise.workflows import Outcome

MOST_CARDS = 5_000


def review(
    run_path: Path, images: Sequence[Path], out: Path, *, top: int = 200, overwrite: bool = False
) -> Outcome:
    is_table = out.suffix.lower() == ".csv"
    if not (is_table or out.suffix.lower() in (".html", ".htm")):
        raise LabelwiseError(f"{out} does not end in .html or .csv. Choose a name that does.")
    if top < 1:
        raise LabelwiseError(f"--top is at least 1; got {top}.")
    if top > MOST_CARDS and not is_table:
        raise LabelwiseError(
            f"For a page, --top lies between 1 and {MOST_CARDS:,}; got {top}. --out errors.csv has no limit."
        )
    atomic.refuse_overwrite(out, overwrite)
    judge = Judge(RunFolder.finished(run_path))
    # Opened first, so that a place that cannot be written is known before the work is done.
    with atomic.replacing(out) as partial:
        partial.touch()
        evidence, tables, skipped = given_images(judge, images) if images else (*own_images(judge), 0)
        if is_table:
            written = f"Suspected errors: {write_errors(partial, evidence, top):,}."
        else:
            written = _write_page(partial, judge, evidence, tables, top)
    for note in judge.notes:
        console.note(note)
    read = len(evidence)
    return Outcome(f"Wrote {out}. Images: {read:,}. {written}", read, read + skipped)


def _write_page(path: Path, judge: Judge, evidence: Evidence, tables: list[LabelFile], top: int) -> str:
    """Returns a summary of what is on it."""
    fixes = likely_errors(evidence.probability, evidence.calibrated, evidence.targets, top)
    lists = card_lists(evidence, fixes, top, judge.false_alarm_rate)
    if np.isnan(evidence.estimated_a[:, 0]).any():
        judge.notes.append(NO_BETA)
    folder, offers = judge.run.path.resolve(), downloads(tables, evidence, fixes)
    html = page.render(
        folder.name, key_of(str(folder)), evidence, lists, offers, judge.notes, judge.run.decoding()
    )
    path.write_text(html, encoding="utf-8", errors="backslashreplace", newline="\n")
    return "On the page:" + "".join(f"\n  {cards.title}: {cards.count:,}" for cards in lists)
