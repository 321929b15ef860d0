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
from labelwise.review.card_pictures import pictures_for
from labelwise.review.download import downloads
from labelwise.review.error_table import write_errors
from labelwise.review.evidence import Evidence
from labelwise.review.judge import Judge
from labelwise.review.lists import doubt_list, error_list, unfamiliar_list, with_reasons
from labelwise.review.ranking import Fix, for_a_page, likely_errors
from labelwise.runs.folder import RunFolder
from labelwise.workflows import Outcome
from labelwise.workflows.inputs import Inputs

USUAL_CARDS, MOST_CARDS = 200, 5_000


def review(
    run_path: Path, images: Sequence[Path], out: Path, *, top: int | None = None, overwrite: bool = False
) -> Outcome:
    is_table = out.suffix.lower() == ".csv"
    if not (is_table or out.suffix.lower() in (".html", ".htm")):
        raise LabelwiseError(f"{out} does not end in .html or .csv. Choose a name that does.")
    if top is not None and top < 1:
        raise LabelwiseError(f"--top is at least 1; got {top}.")
    if top and top > MOST_CARDS and not is_table:
        raise LabelwiseError(
            f"For a page, --top lies between 1 and {MOST_CARDS:,}; got {top}. --out errors.csv has no limit."
        )
    run = RunFolder.finished(run_path)
    with claims.claimed_file(out, Inputs([run], images), overwrite=overwrite) as partial:
        judge = Judge(run)
        console.note("Judging the images.")
        evidence, tables, skipped = given_images(judge, images) if images else (*own_images(judge), 0)
        likely = likely_errors(evidence.probability, evidence.calibrated, evidence.targets)
        if is_table:
            written, notes = write_errors(partial, evidence, likely, top), judge.notes
        else:
            html, written, notes = _page(judge, evidence, tables, likely, top or USUAL_CARDS)
            partial.write_text(html, encoding="utf-8", errors="backslashreplace", newline="\n")
    for note in notes:
        console.note(note)
    read = len(evidence)
    return Outcome(f"Wrote {out}. Images: {read:,}. {written}", read, read + skipped)


def _page(
    judge: Judge, evidence: Evidence, tables: list[LabelFile], likely: list[Fix], top: int
) -> tuple[str, str, list[str]]:
    """Its HTML, a summary, and notes for the terminal."""
    fixes = for_a_page(likely, top)
    lists = [
        doubt_list(evidence, top, judge.untaught),
        error_list(evidence, fixes, len(likely)),
        unfamiliar_list(evidence, top, judge.false_alarm_rate),
    ]
    cards = sum(len(each.cards) for each in lists)
    console.note(f"Gathering pictures, heat maps and nearest training images for {cards:,} cards.")
    pictures = pictures_for(judge, evidence, {cell for each in lists for cell in each.cells})
    lists = with_reasons(lists, evidence, pictures.neighbours)
    notes = [*judge.notes, *pictures.notes]
    console.note("Writing the page.")
    folder, offers = judge.run.path.resolve(), downloads(tables, evidence, fixes)
    html = page.render(folder.name, key_of(str(folder)), evidence, lists, offers, notes, pictures)
    notes += [NO_BETA] * (evidence.a is None)
    notes += [f"The page's download, {offer.name}, belongs in {offer.folder}." for offer in offers]
    return html, "On the page:" + "".join(f"\n  {each.title}: {each.count}" for each in lists), notes
