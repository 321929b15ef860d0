"""A stored `config.yaml`: the keys that came later, and the import paths that have moved."""

from typing import Any

from labelwise.config import HeadSettings

_STUDIES = ("active", "questions", "uncertainty")
_TABLE_READER = "labelwise.data.label_files.splits.read_table_splits"
_MOVED = {"labelwise.data.table.read_table_splits": _TABLE_READER} | {
    f"labelwise.{package}.studies.{name}.study": f"labelwise.paper.studies.{name}.study"
    for package in ("workflows", "evaluation")
    for name in _STUDIES
}


def current_config(stored: Any) -> Any:
    """What is not in the shape of a config stays as it is, to be refused when it is parsed."""
    if not (
        isinstance(stored, dict) and all(isinstance(stored.get(key), dict) for key in ("data", "recipe"))
    ):
        return stored
    data, recipe = (
        with_current_target(stored["data"]),
        {"shortest_epoch": 0, "tuning": None} | stored["recipe"],
    )
    recipe.pop("epochs", None)  # The first release passed over it.
    if data.get("_target_") == _TABLE_READER:
        data.setdefault("disagree", "unknown")
    changed = {"data": data, "recipe": recipe, "study": with_current_target(stored.get("study"))}
    return {"head": HeadSettings.pooled().plain()} | stored | changed


def with_current_target(component: Any) -> Any:
    if isinstance(component, dict) and (moved := _MOVED.get(str(component.get("_target_")))):
        return component | {"_target_": moved}
    return component
