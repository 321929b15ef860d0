"""The packaged recipes, as their own files have them."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from labelwise.config import Recipe, flat

_CONF = files("labelwise.conf")


@cache
def packaged_recipe(name: str) -> tuple[Recipe, int]:
    """The recipe and its epochs."""
    from omegaconf import OmegaConf  # Predicting does without it.

    values: Any = OmegaConf.to_container(OmegaConf.merge(*_layers(name)))
    return Recipe.parse(values["recipe"]), values["trainer"]["max_epochs"]


def _layers(name: str) -> list[Any]:
    """The files that a recipe is merged from, its own last."""
    own = yaml.safe_load((_CONF / "recipe" / f"{name}.yaml").read_bytes())
    if "defaults" in own:
        return [*_layers(own.pop("defaults")[0]), own]
    return [{"recipe": yaml.safe_load((_CONF / "config.yaml").read_bytes())["recipe"]}, own]


def changes_from_file(recipe: Recipe, epochs: int) -> dict[str, Any]:
    """The settings in which a run departs from its named recipe. Empty for a user's own recipe."""
    if not (_CONF / "recipe" / f"{recipe.name}.yaml").is_file():
        return {}
    used, wanted = (
        flat({"recipe": each.plain(), "trainer.max_epochs": length})
        for each, length in ((recipe, epochs), packaged_recipe(recipe.name))
    )
    return {key: value for key, value in used.items() if value != wanted.get(key)}
