"""What a report is made of. A section knows its content, and nothing of Markdown, LaTeX or HTML.

All text here is plain: each writer escapes it for its own format.
"""

import math
import statistics
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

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
class Estimate(Number):
    """A figure with half the width of its interval."""

    margin: float = math.nan

    def __str__(self) -> str:
        return super().__str__() + ("" if math.isnan(self.margin) else f" ± {self.margin:.{self.digits}f}")


@dataclass(frozen=True)
class Share(Number):
    """A fraction with its interval: in per cent on the page, and as fractions in the CSV file."""

    digits: int = 0
    low: float = math.nan
    high: float = math.nan

    @property
    def percent(self) -> str:
        return f"{self._rounded(self.value)} %" if self.is_defined else MISSING

    @property
    def interval(self) -> str:
        """Its ends may round to none and to all, which only widens it."""
        return (
            ""
            if math.isnan(self.low)
            else "–".join(f"{100 * end:.{self.digits}f}" for end in (self.low, self.high))
        )

    def _rounded(self, fraction: float | None) -> str:
        """Nearly all is not shown as all, nor a few as none."""
        assert fraction is not None
        step = 10**-self.digits
        if 0 < fraction < 1 and not step / 2 < 100 * fraction < 100 - step / 2:
            return f"<{step:g}" if fraction < 0.5 else f">{100 - step:g}"
        return f"{100 * fraction:.{self.digits}f}"

    def __str__(self) -> str:
        return f"{self.percent} ({self.interval})" if self.interval else self.percent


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
    csv_only: Collection[str] = ()  # Columns that no reader is shown
    sortable: bool = False

    @property
    def columns(self) -> dict[str, list[Cell]]:
        return {name: [row[name] for row in self.rows] for name in self.rows[0]}


@dataclass(frozen=True)
class Plot:
    name: str  # The stem of its .png and .pdf files
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Tile:
    """A share that is shown large, as a bar beside what chance would reach."""

    name: str
    meaning: str
    share: Share
    chance: Share | None = None


@dataclass(frozen=True)
class LabelList:
    """The labels that share a verdict."""

    name: str
    meaning: str
    labels: Mapping[str, str]  # Each with a remark, which may be empty
    tone: Literal["good", "bad", "open"]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    webp: bytes | None  # Without it, the name stands in


@dataclass(frozen=True)
class Album:
    """Pictures in rows, under their headings. A sortable table links a row of the same name to it."""

    name: str
    summary: str
    rows: Mapping[str, Sequence[Picture]]


@dataclass(frozen=True)
class Section:
    """A section with nothing after its introduction is left out."""

    title: str
    introduction: str = ""
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    files: list[Table] = field(default_factory=list)  # Written to tables/, and not shown
    answer: str = ""  # Where the title is a question. It comes first, and the plots come before the tables
    label_lists: list[LabelList] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    command: str = ""  # To copy into a shell
    albums: list[Album] = field(default_factory=list)
    model: str = ""  # The short name of the model that it is about, where a report has several

    @property
    def is_shown(self) -> bool:
        return bool(self.answer or self.paragraphs or self.tables or self.plots)

    @property
    def figures(self) -> list[Table | Plot]:
        return [*self.plots, *self.tables] if self.answer else [*self.tables, *self.plots]
