"""`labelwise report`: from runs and sweeps to tables, figures and one page."""

from collections.abc import Sequence
from pathlib import Path

from labelwise import claims, console
from labelwise.drawing.captions import without_folders
from labelwise.paper.contents import build_sections
from labelwise.report import inventory
from labelwise.report.runs import find_runs, grouped
from labelwise.report.writers.files import MARKDOWN, PAGE, report_files
from labelwise.report.writers.folder import refuse_taken, write_report
from labelwise.workflows import Outcome
from labelwise.workflows.inputs import Inputs


def report(paths: Sequence[Path], out: Path, *, overwrite: bool = False, paper: bool = False) -> Outcome:
    """Write the report into the folder `out`, and return the path of its page.

    With `paper`, any runs are set beside the paper, as its own experiments always are.
    """
    with claims.claimed_folder(out, "the report"):
        refuse_taken(out, (PAGE, MARKDOWN), overwrite=overwrite)
        runs, notes = find_runs(paths)
        groups = grouped(runs)
        sections, failures = build_sections(groups, paper=paper)
        notes += inventory.notes(groups) + failures
        places = [*map(str, paths), *(path for run in runs for path in run.paths)]
        for note in notes:
            console.warn(note)
        files = report_files([inventory.overview(groups), *notes], sections, without_folders(places))
        write_report(out, files, Inputs([run.folder for run in runs]), overwrite=overwrite)
    return Outcome(str(out / PAGE))
