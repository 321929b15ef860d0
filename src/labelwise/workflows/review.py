"""`labelwise review`: one page of the predictions, annotations and images to doubt, or a table of errors."""

from collections.abc import Sequence
from pathlib import Path

from labelwise import claims, console
from labelwise.data.cache import key_of
from labelwise.data.table.label_file import LabelFile
from labelwise.errors import LabelwiseError
from labelwise.model.assessment import NO_BETA
from labelwise.review import page
from labelwise.review.annotations import given_images, own_images
from labelwise.review.download import downloads
from labelwise.review.error_table import write_errors
from labelwise.review.evidence import Evidence
from labelwise.review.exhibits import exhibits_for
from labelwise.review.judge import Judge
from labelwise.review.lists import CardList, card_lists, with_reasons
from labelwise.review.ranking import likely_errors
from labelwise.runs.folder import RunFolder
from labelwise.workflows import Outcome
from labelwise.workflows.inputs import Inputs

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
    run = RunFolder.finished(run_path)
    with claims.claimed_file(out, Inputs([run], images), overwrite=overwrite) as partial:
        judge = Judge(run)
        console.note("Judging the images.")
        evidence, tables, skipped = given_images(judge, images) if images else (*own_images(judge), 0)
        if is_table:
            written, notes = f"Suspected errors: {write_errors(partial, evidence, top):,}.", judge.notes
        else:
            html, lists, notes = _page(judge, evidence, tables, top)
            partial.write_text(html, encoding="utf-8", errors="backslashreplace", newline="\n")
            written = "On the page:" + "".join(map(_count_line, lists))
    for note in notes:
        console.note(note)
    read = len(evidence)
    return Outcome(f"Wrote {out}. Images: {read:,}. {written}", read, read + skipped)


def _page(
    judge: Judge, evidence: Evidence, tables: list[LabelFile], top: int
) -> tuple[str, list[CardList], list[str]]:
    """Its HTML, its lists and its notes."""
    fixes = likely_errors(evidence.probability, evidence.calibrated, evidence.targets, top)
    lists = card_lists(evidence, fixes, top, judge.false_alarm_rate, judge.untaught)
    cells = [card.cell for cards in lists for card in cards.cards]
    console.note(f"Gathering pictures, heat maps and nearest training images for {len(cells):,} cards.")
    exhibits = exhibits_for(judge, evidence, set(cells))
    lists = with_reasons(lists, evidence, exhibits.neighbours)
    notes = [
        *judge.notes,
        *exhibits.notes,
        *([NO_BETA] if evidence.a is None else []),
    ]
    console.note("Writing the page.")
    folder, offers = judge.run.path.resolve(), downloads(tables, evidence, fixes)
    return (
        page.render(folder.name, key_of(str(folder)), evidence, lists, offers, notes, exhibits),
        lists,
        notes,
    )


def _count_line(cards: CardList) -> str:
    fillers = f", and {cards.fillers:,} that only fill up the list" if cards.fillers else ""
    return f"\n  {cards.title}: {cards.count:,}{fillers}"
