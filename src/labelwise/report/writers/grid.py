"""A table as rounded text with lettered footnotes: what Markdown, LaTeX and HTML all show."""

from dataclasses import dataclass
from itertools import groupby
from numbers import Integral
from string import ascii_lowercase
from typing import Self

from labelwise.report.section import MISSING, Cell, Footnote, Number, Table


@dataclass(frozen=True)
class Text:
    text: str
    is_mark: bool = False


@dataclass(frozen=True)
class Grid:
    groups: list[str]  # The heading above each column's own; empty for none
    headings: list[str]
    is_numeric: list[bool]
    rows: list[list[Text]]
    footnotes: dict[str, str]  # By letter

    @classmethod
    def of(cls, table: Table) -> Self:
        # A column of blanks, such as caveats where there are none, is left out.
        kept = [
            k for k in range(len(table.columns)) if not table.rows or any(row[k] != "" for row in table.rows)
        ]
        columns = [("", c) if isinstance(c, str) else c for c in (table.columns[k] for k in kept)]
        texts = dict.fromkeys(cell.text for row in table.rows for cell in row if isinstance(cell, Footnote))
        letters = {text: ascii_lowercase[i % 26] * (i // 26 + 1) for i, text in enumerate(texts)}
        return cls(
            [group for group, _ in columns],
            [heading for _, heading in columns],
            [any(not isinstance(row[k], str | Footnote | None) for row in table.rows) for k in kept],
            [[_text(row[k], letters) for k in kept] for row in table.rows],
            {letter: text for text, letter in letters.items()},
        )

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each upper heading with the number of columns under it; empty if there is none."""
        return [(group, len(list(same))) for group, same in groupby(self.groups)] if any(self.groups) else []


def _text(cell: Cell, letters: dict[str, str]) -> Text:
    if isinstance(cell, Footnote):
        return Text(f"({letters[cell.text]})", is_mark=True)
    if cell is None:
        return Text(MISSING)
    if isinstance(cell, str):
        return Text(cell)
    if isinstance(cell, Integral):
        return Text(f"{cell:,}")
    return Text(str(cell if isinstance(cell, Number) else Number(cell)).replace("-", "−"))
