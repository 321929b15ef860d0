"""Changing every text of a report, wherever it stands."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from labelwise.report.section import Album, Footnote, LabelList, Picture, Plot, Section, Table, Tile

Part = TypeVar("Part")


def reworded(part: Part, change: Callable[[str], str]) -> Part:
    """A copy of a section, or of any of its parts."""
    new: Any = part
    if isinstance(part, str):
        new = change(part)
    elif isinstance(part, list | tuple):
        new = [reworded(each, change) for each in part]
    elif isinstance(part, dict):
        new = {reworded(key, change): reworded(value, change) for key, value in part.items()}
    elif isinstance(part, Section | Table | Footnote | Plot | Tile | LabelList | Album | Picture):
        new = replace(part, **reworded(vars(part), change))
    result: Part = new
    return result
