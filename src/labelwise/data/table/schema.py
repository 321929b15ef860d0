"""What a table's columns mean. Columns go by their names, so a schema can be printed or written by hand."""

from dataclasses import dataclass, field

from labelwise.data.table.options import SEPARATORS
from labelwise.errors import listed


@dataclass(frozen=True)
class ColumnPerLabel:
    """`image,cat,dog`"""

    columns: tuple[str, ...]
    kind: str = field(default="columns", init=False)

    def __str__(self) -> str:
        return f"one column each: {listed(self.columns, 8)}" if self.columns else "none"


@dataclass(frozen=True)
class Packed:
    """All the answers in one cell, as the `vector` [0 1] or the `map` {"cat": 1}."""

    columns: tuple[str]
    kind: str

    def __str__(self) -> str:
        return f"a {self.kind} in each cell of {self.columns[0]}"


@dataclass(frozen=True)
class NameLists:
    """`image,labels`. The names are in one column, or spread over several."""

    columns: tuple[str, ...]
    separator: str | None  # Any of these characters. None: one name a cell
    brackets: bool = False  # Python or JSON lists
    levels: dict[str, str] = field(default_factory=dict)  # For a column of keywords' paths, the mark in them
    kind: str = field(default="names", init=False)

    def __str__(self) -> str:
        marks = " and ".join(f"{separator_name(mark)}s" for mark in self.separator or "")
        how = "as lists in brackets" if self.brackets else f"split by {marks}" if marks else "one a cell"
        paths = " and ".join(
            f"{'b<A' if mark == '<' else f'A{mark}b'} in {name}" for name, mark in self.levels.items()
        )
        return f"names in {listed(self.columns)}, {how}" + (f", with paths such as {paths}" if paths else "")


@dataclass(frozen=True)
class RowPerLabel:
    """`image,label`, or `image,label,value`. With no value column, a row means present."""

    label_column: str
    value_column: str | None
    key: str | None = None  # A regular expression that cuts the cell into an image, a mark and a label
    kind: str = field(default="rows", init=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.label_column, self.value_column) if self.value_column else (self.label_column,)

    def __str__(self) -> str:
        names = f"names {'at the end of' if self.key else 'in'} {self.label_column}"
        answers = f" and answers in {self.value_column}" if self.value_column else ""
        return f"one row each, with {names}{answers}"


Layout = ColumnPerLabel | Packed | NameLists | RowPerLabel


@dataclass(frozen=True)
class Schema:
    """All that it takes to read a table with no guess.

    Examples:
        >>> print(Schema(("file",), NameLists(("tags",), "|"), folders=("site",), unused=("note",)))
        Images: site/file. Labels: names in tags, split by pipes. Not labels: note.
    """

    images: tuple[str, ...]  # With several, a row speaks of each
    layout: Layout = ColumnPerLabel(())
    folders: tuple[str, ...] = ()  # They come before the image's name in its path
    drops_query: bool = False  # `a.jpg?v=2` is `a.jpg`
    lists_images: bool = False  # `a.jpg, b.jpg` in one cell
    continued: tuple[str, ...] = ()  # A row with no image takes these from the row above
    subject: str | None = None  # Rows that share it, or leave it blank, fill each other's blanks
    split: str | None = None
    splits: dict[str, str] = field(default_factory=dict)  # Train, val or test for each of its cells
    rater: str | None = None
    rows_vote: bool = False  # With no rater, whether each row is one
    masks: tuple[str, ...] = ()  # A mask says that its label is present, and its numbers say no more
    words: dict[str, str] = field(default_factory=dict)  # Cells that say present, absent, unknown or blank
    blank: str = "absent"
    minus_one: str = "unknown"
    unsure: str = "unknown"
    own: tuple[str, ...] = ()  # In a table that labelwise wrote: its columns of origins, groups and paths
    unused: tuple[str, ...] = ()

    @property
    def answer_columns(self) -> tuple[str, ...]:
        """Those that say yes and no. Names say only yes."""
        if isinstance(self.layout, NameLists):
            return ()
        return self.layout.columns[isinstance(self.layout, RowPerLabel) :]

    def described(self) -> dict[str, str]:
        """In words, for each part that the table has."""
        paths = listed("/".join((*self.folders, name)) for name in self.images)
        renamed = [f"{cell} is {split}" for cell, split in self.splits.items() if cell != split]
        codes = f"a blank is {self.blank}, -1 is {self.minus_one}, and ? is {self.unsure}"
        parts = {
            "Images": paths + ", several a cell" * self.lists_images + ", less the query" * self.drops_query,
            "Continued": self.continued and f"a row with no image has the {listed(self.continued)} above it",
            "Labels": str(self.layout),
            "Words": listed(
                (f"{word} is {meaning}" for word, meaning in self.words.items() if word != meaning), 20
            ),
            "Masks": listed(self.masks),
            "Codes": self.answer_columns and codes,
            "Subjects": self.subject and f"the rows of one {self.subject} share their labels",
            "Splits": self.split and ", ".join([self.split, *renamed]),
            "Raters": self.rater or "one a row" * self.rows_vote,
            "Reserved": listed(self.own),
            "Not labels": listed(self.unused, 12),
        }
        return {part: text for part, text in parts.items() if text}

    def __str__(self) -> str:
        return " ".join(f"{part}: {text}." for part, text in self.described().items())


def separator_name(mark: str) -> str:
    return next((name for name, known in SEPARATORS.items() if known == mark), "line")
