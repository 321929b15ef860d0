"""A run's settings as flat keys, and the shortest honest way to tell several sets of them apart."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from operator import attrgetter
from typing import Any, TypeVar

from labelwise import config
from labelwise.runs.naming import PATH_KEYS, training_settings

Item = TypeVar("Item")
Settings = dict[str, Any]

FINGERPRINT = "data.fingerprint"
DATA_PATHS = ("data.train", "data.root", "data.val", "data.test")
NAMES = ("data.name", "backbone.name", "recipe.name", "loss.name")


def without(settings: Settings, *patterns: str) -> Settings:
    return {key: value for key, value in settings.items() if not any(fnmatchcase(key, p) for p in patterns)}


def model_settings(stored: config.Settings) -> Settings:
    """What makes a model another one: all that decides its weights but the seed, and the user's own keys."""
    # The images that are skipped show in the fingerprint.
    settings = without(training_settings(stored.plain()), "seed", "data.missing") | config.flat(
        stored.arguments
    )
    if "head.name" in settings:  # The name tells it from the pooled head, which has no keys here.
        del settings["head._target_"]
    # On all the data, the control is the run itself.
    if settings.get("data.fraction") == 1 and "recipe.equal_steps" in settings:
        settings["recipe.equal_steps"] = False
    return settings


def as_typed(value: Any) -> str:
    """A value as it is typed on the command line. 1 and 1.0 come out the same."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def partition(items: Iterable[Item], settings: Callable[[Item], Settings]) -> list[list[Item]]:
    """The items with equal settings together, in the order of their first appearance."""
    parts: dict[object, list[Item]] = {}
    for item in items:
        typed = {(key, as_typed(value)) for key, value in settings(item).items() if value is not None}
        parts.setdefault(frozenset(typed), []).append(item)
    return list(parts.values())


def differences(all_settings: Sequence[Settings]) -> list[str]:
    """For each, the `key=value` pairs that set it apart beyond the NAMES.

    Two recipes differ in a dozen keys, which their names say already. So a key is given only where it
    varies under one name.
    """
    return [
        ", ".join(
            f"{key}={shown_value(key, settings, all_settings)}" for key in varying(settings, all_settings)
        )
        for settings in all_settings
    ]


def varying(settings: Settings, all_settings: Sequence[Settings]) -> Iterator[str]:
    for key in dict.fromkeys(key for other in all_settings for key in other):
        if key in NAMES:
            continue
        if key == FINGERPRINT:
            peers = [other for other in all_settings if without(other, key) == without(settings, key)]
        else:
            owner = key.partition(".")[0] + ".name"
            owner = owner if owner in (*NAMES, "ood.name") and owner != key else "recipe.name"
            peers = [other for other in all_settings if other.get(owner) == settings.get(owner)]
        if len({as_typed(other.get(key)) for other in peers}) > 1:
            yield key


def shown_value(key: str, settings: Settings, all_settings: Sequence[Settings]) -> str:
    """A value as it is typed, but a path without the folders that all the others begin with."""
    if key not in PATH_KEYS or settings.get(key) is None:
        return as_typed(settings.get(key))
    return _path_tails([str(each[key]) for each in (settings, *all_settings) if each.get(key)])[0]


def _path_tails(paths: Sequence[str]) -> list[str]:
    parts = [re.split(r"[/\\]", path.rstrip("/\\")) for path in paths]
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len([*takewhile(lambda folders: len(set(folders)) == 1, levels)])
    return ["/".join(each[shared:]) for each in parts]


def named(
    items: Sequence[Item], settings: Callable[[Item], Settings] = attrgetter("settings")
) -> Iterator[tuple[Item, str, str]]:
    """Each item with a title, such as "coco, resnet18, probe, typeii, recipe.ridge=3", and a file suffix.

    Different settings get different titles. The suffix holds the names in which the items differ.
    """
    all_settings = [settings(item) for item in items]
    varying = [key for key in (*NAMES, "estimator") if len({own.get(key) for own in all_settings}) > 1]
    for item, own, rest in zip(items, all_settings, differences(all_settings), strict=True):
        title = ", ".join(filter(None, [*(str(own[key]) for key in NAMES if key in own), rest]))
        yield item, title, "".join(f"-{own.get(key)}" for key in varying)
