"""Keeping text from being run as a formula when a spreadsheet opens a CSV file."""

import re

# Apostrophes already there count too, so that `from_text` undoes `as_text` for every cell.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text(cell: str) -> str:
    """A name, with an apostrophe before it if it would start a formula. Not for numbers."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
