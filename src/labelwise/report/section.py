"""What a report is made of. A section knows its content, and nothing of Markdown, LaTeX or HTML.

All text here is plain: each writer escapes it for its own format.
"""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from matplotlib.figure import Figure

MISSING = "–"


@dataclass(frozen=True)
class Number:
    """A figure in a table: rounded on the page, and whole in the CSV file."""

    value: float | None
    digits: int = 3
    deviation: float | None = None  # Over seeds

    @classmethod
    def over_seeds(cls, values: Iterable[float | None], digits: int = 3, scale: float = 1) -> Self:
        """The mean and the sample standard deviation of the defined values. One seed has no deviation."""
        defined = [scale * float(value) for value in values if value is not None and math.isfinite(value)]
        mean = statistics.fmean(defined) if defined else None
        return cls(mean, digits, statistics.stdev(defined) if len(defined) > 1 else None)

    @property
    def is_defined(self) -> bool:
        return self.value is not None and math.isfinite(self.value)

    def __str__(self) -> str:
        text = f"{self.value:z.{self.digits}f}" if self.is_defined else MISSING
        return text if self.deviation is None else f"{text} ± {self.deviation:.{self.digits}f}"


@dataclass(frozen=True)
class Footnote:
    """A cell that shows a letter, with its text under the table. The CSV file holds the text itself."""

    text: str


Cell = str | int | Number | Footnote | None

# Cells by their column's name. Neighbours named "Group: heading" share the group above their own headings.
Row = Mapping[str, Cell]


@dataclass(frozen=True)
class Table:
    name: str  # The stem of its .csv and .tex files
    caption: str
    rows: Sequence[Row]
    notes: Sequence[str] = ()  # A repeated one is shown once
    blocks: Sequence[object] = ()  # A key for each row, with a line wherever it changes

    @property
    def columns(self) -> dict[str, list[Cell]]:
        return {name: [row[name] for row in self.rows] for name in self.rows[0]}


@dataclass(frozen=True)
class Plot:
    name: str  # The stem of its .png and .pdf files
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Section:
    """Shown in this order. A section with nothing after its introduction is left out."""

    title: str
    introduction: str = ""
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
