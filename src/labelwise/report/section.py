"""What a report is made of. A section knows its content, and nothing of Markdown, LaTeX or HTML.

All text here is plain: each writer escapes it for its own format.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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


# A bare float is shown to three decimals, and None as a dash.
Cell = str | int | float | Number | Footnote | None

# A heading, or (group, heading): neighbours with the same group share a heading above their own.
Column = str | tuple[str, str]


@dataclass(frozen=True)
class Table:
    name: str  # The stem of its .csv and .tex files
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    rules: Sequence[int] = ()  # The rows that have a line above them


@dataclass(frozen=True)
class Plot:
    name: str  # The stem of its .png and .pdf files
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Section:
    """Shown in this order: the paragraphs, the tables, the plots."""

    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
