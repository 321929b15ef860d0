"""A table as rounded text with lettered footnotes: what Markdown, LaTeX and HTML all show."""

from itertools import count, groupby
from numbers import Integral
from string import ascii_lowercase

from labelwise.report.section import MISSING, Cell, Footnote, Table


class Grid:
    def __init__(self, table: Table) -> None:
        # A column of blanks, such as caveats where there are none, is left out.
        columns = {name: cells for name, cells in table.columns.items() if set(cells) != {""}}
        columns = {name: cells for name, cells in columns.items() if name not in table.csv_only}
        self.names = list(columns)
        # Each column's upper heading, empty for none, and its own.
        self.groups, _, self.headings = zip(*(name.rpartition(": ") for name in columns), strict=True)
        self.spans = [(group, len(list(same))) for group, same in groupby(self.groups) if any(self.groups)]
        self.is_numeric = [
            not all(isinstance(cell, str | Footnote | None) for cell in cells) for cells in columns.values()
        ]
        cells = [[row[name] for name in columns] for row in table.rows]
        footnotes = dict.fromkeys(cell for row in cells for cell in row if isinstance(cell, Footnote))
        marks = (f"({letter * times})" for times in count(1) for letter in ascii_lowercase)
        self.marks = dict(zip(footnotes, marks, strict=False))
        self.rows = [[self._text(cell) for cell in row] for row in cells]
        self.cells = cells
        self.notes = [f"{mark} {note.text}" for note, mark in self.marks.items()]
        self.notes += dict.fromkeys(table.notes)
        self.rules = [i for i in range(1, len(table.blocks)) if table.blocks[i] != table.blocks[i - 1]]
        self.is_long = len(cells) > 45  # More than a page holds

    def _text(self, cell: Cell) -> str:
        if isinstance(cell, Footnote):
            return self.marks[cell]
        if isinstance(cell, str | None):
            return MISSING if cell is None else cell
        return f"{cell:,}" if isinstance(cell, Integral) else str(cell).replace("-", "−")
