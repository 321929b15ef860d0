"""The choices that settle what a table leaves open."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.errors import require_choice

MEANINGS = {"absent": ABSENT, "present": PRESENT, "unknown": UNKNOWN}
NO_GROUP = "none"
SEPARATORS = {
    "pipe": "|",
    "semicolon": ";",
    "comma": ",",
    "space": " ",
    "slash": "/",
    "plus": "+",
    "none": None,
}


@dataclass(frozen=True)
class Options:
    """The keys of `data=table`, and some that code sets. What is left empty is worked out from the table."""

    root: Path | None = None
    blank: str | None = None
    uncertain: str | None = None
    disagree: str = "unknown"
    labels: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    group: str | None = None
    image: tuple[str, ...] = ()
    separator: str | None = None
    encoding: str | None = None
    # What an image with no mark at all has. It is `blank` as the user gave it: no table settles it.
    blank_images: str | None = None
    # As the first releases read: by headings and row by row. In a list, `NA` is a name and `[]` a blank.
    earlier_rules: bool = False
    any_namesake: bool = False  # A path that leads nowhere, or to several places, takes the first that fits.
    yolo_lists_from_root: bool = False  # Their lines start from `root`, or else from beside `data.yaml`.

    @property
    def names_file(self) -> Path | None:
        paths = (Path(name).expanduser() for name in self.labels)
        return next((path for path in paths if path.suffix and path.is_file()), None)

    @property
    def group_column(self) -> str:
        return "" if self.group is None or is_off(self.group) else self.group

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From values as a config gives them: one name or a list, and numbers where names are numbers."""
        raw = cls(**given)
        for option, value in (("data.blank", raw.blank), ("data.uncertain", raw.uncertain)):
            if value is not None:
                require_choice(option, value, MEANINGS)
        require_choice("data.disagree", raw.disagree, ("unknown", "majority", "any"))
        if (separator := raw.separator) is not None:
            separator = next((name for name, mark in SEPARATORS.items() if mark == separator), separator)
            require_choice("data.separator", separator, SEPARATORS)
        return replace(
            raw,
            root=None if raw.root is None else Path(str(raw.root)).expanduser(),
            blank_images=given.get("blank_images", raw.blank),
            labels=_names(raw.labels),
            ignore=_names(raw.ignore),
            group=None if raw.group is None else str(raw.group),
            image=_names(raw.image),
            separator=separator,
            encoding=None if raw.encoding is None else str(raw.encoding),
        )


def is_off(group: str) -> bool:
    return group.casefold() == NO_GROUP


def _names(names: object) -> tuple[str, ...]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return () if names is None else (str(names),)
    return tuple(map(str, names))
