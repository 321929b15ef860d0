"""The suspected annotation errors as a CSV file, to join with the table that they were found in."""

from pathlib import Path

import pandas as pd

from labelwise.data.table.spreadsheet import as_text
from labelwise.review.evidence import Evidence
from labelwise.review.ranking import suspect_cells


def write_errors(path: Path, evidence: Evidence, top: int) -> int:
    """Write the `top` likeliest errors, and return how many rows that made."""
    table = error_table(evidence, top)
    table.to_csv(path, index=False, compression=None, errors="backslashreplace", lineterminator="\n")
    return len(table)


def error_table(evidence: Evidence, top: int) -> pd.DataFrame:
    names, labels = evidence.names.tolist(), evidence.labels
    rows = [
        (
            as_text(names[fix.row]),
            as_text(labels[column]),
            "add" if present else "remove",
            round(fix.score, 4),
        )
        for fix in suspect_cells(evidence.calibrated, evidence.targets, top)
        for column, present in fix.changes.items()
    ]
    return pd.DataFrame(rows[:top], columns=["image", "label", "suggestion", "score"])
