"""The suspected annotation errors as a CSV file, to join with the table that they were found in."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from labelwise.data.table.spreadsheet import as_text
from labelwise.review.evidence import Evidence
from labelwise.review.ranking import Fix, suspect_cells


def write_errors(path: Path, evidence: Evidence, likely: Sequence[Fix], top: int | None) -> str:
    """Write the `likely` errors, or else `top` rows in all, and return a sentence on what the file holds."""
    text, fixes = f"Likely annotation errors: {len(likely):,}.", list(likely)
    if top is not None:
        listed = {(fix.row, column) for fix in likely for column in fix.changes}
        ranked = suspect_cells(evidence.calibrated, evidence.targets, top)
        fixes += [fix for fix in ranked if (fix.row, *fix.changes) not in listed]
    table = error_table(evidence, fixes).iloc[:top]
    others = len(table) - sum(len(fix.changes) for fix in likely)
    if others < 0:
        text += f" --top keeps the first {len(table):,} rows."
    elif others:
        text += f" To make up --top, {others:,} rows follow that are probably no errors."
    table.to_csv(path, index=False, compression=None, errors="backslashreplace", lineterminator="\n")
    return text


def error_table(evidence: Evidence, fixes: Sequence[Fix]) -> pd.DataFrame:
    rows = [
        (
            as_text(str(evidence.names[fix.row])),
            as_text(evidence.labels[column]),
            "add" if present else "remove",
            round(fix.score, 4),
        )
        for fix in fixes
        for column, present in fix.changes.items()
    ]
    return pd.DataFrame(rows, columns=["image", "label", "suggestion", "score"])
