"""The choices that settle what a table leaves open."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.errors import require_choice

MEANINGS = {"absent": ABSENT, "present": PRESENT, "unknown": UNKNOWN}
SEPARATORS = {
    "pipe": "|",
    "semicolon": ";",
    "comma": ",",
    "space": " ",
    "slash": "/",
    "plus": "+",
    "none": None,
}

Names = str | Iterable[object] | None


@dataclass(frozen=True)
class Options:
    """The keys of `data=table`. What is left empty is worked out from the table."""

    root: Path | None = None
    blank: str | None = None
    uncertain: str | None = None
    labels: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    group: str | None = None
    image: str | None = None
    separator: str | None = None

    @classmethod
    def of(
        cls,
        root: Path | str | None = None,
        blank: str | None = None,
        uncertain: str | None = None,
        labels: Names = None,
        ignore: Names = None,
        group: str | None = None,
        image: str | None = None,
        separator: str | None = None,
    ) -> Self:
        """From values as a config gives them: one name or a list, and numbers where names are numbers."""
        for option, value in (("data.blank", blank), ("data.uncertain", uncertain)):
            if value is not None:
                require_choice(option, value, MEANINGS)
        if separator is not None:
            separator = next((name for name, mark in SEPARATORS.items() if mark == separator), separator)
            require_choice("data.separator", separator, SEPARATORS)
        return cls(
            root=None if root is None else Path(str(root)).expanduser(),
            blank=blank,
            uncertain=uncertain,
            labels=_names(labels),
            ignore=_names(ignore),
            group=None if group is None else str(group),
            image=None if image is None else str(image),
            separator=separator,
        )


def _names(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(str(name) for name in names)


def override(option: str, value: str) -> str:
    """`data.OPTION=VALUE`, quoted to pass through a shell and then Hydra as it is."""
    if not re.fullmatch(r"[\w./ -]+", value, re.ASCII):
        value = '"' + value.replace('"', '\\"') + '"'
    return f"data.{option}={shlex.quote(value)}"
