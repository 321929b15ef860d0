"""A recipe's settings, checked. `conf/config.yaml` explains each one."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from labelwise.errors import LabelwiseError, require_choice
from labelwise.runs.folder import Config


@dataclass
class Augmentation:
    crop_area: float
    flip: float
    rotation: float
    brightness: float
    greyscale: float
    trivial: bool


@dataclass
class Recipe:
    name: str
    epochs: int
    frozen: bool
    size: int
    resize: int | None
    five_crop: bool
    mean: list[float] | None
    std: list[float] | None
    augment: Augmentation
    hidden: int
    head_start: str
    batch_size: int
    reduction: str
    optimizer: str
    backbone_lr: float
    head_lr: float
    head_bias_lr: float | None
    momentum: float
    weight_decay: float
    ridge: float
    schedule: str
    period: int
    warmup: float
    freeze_batch_norm_after: int | None
    equal_steps: bool


def recipe_of(config: Config) -> Recipe:
    settings = config["recipe"] | {"epochs": config["trainer"]["max_epochs"]}
    try:
        recipe = cast(Recipe, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Recipe), settings)))
    except OmegaConfBaseException as error:
        raise LabelwiseError(f"{_option(str(error.full_key))}: {str(error).splitlines()[0]}.") from error
    _check(recipe)
    return recipe


@cache
def packaged_config(name: str) -> Config | None:
    """The `recipe` and `trainer` sections as the recipe's own file has them; None for a user's recipe."""
    folder = files("labelwise.conf")
    if not (folder / "recipe" / f"{name}.yaml").is_file():
        return None
    own = yaml.safe_load((folder / "recipe" / f"{name}.yaml").read_bytes())
    parents = [packaged_config(parent) for parent in own.pop("defaults", []) if parent != "_self_"]
    base = parents[0] if parents else yaml.safe_load((folder / "config.yaml").read_bytes())
    merged = OmegaConf.merge({key: (base or {}).get(key, {}) for key in ("recipe", "trainer")}, own)
    return cast(Config, OmegaConf.to_container(merged))


def changes_from_file(config: Config) -> dict[str, Any]:
    """The settings in which a run departs from its named recipe."""
    packaged = packaged_config(config["recipe"]["name"])
    if packaged is None:
        return {}
    wanted, used = vars(recipe_of(packaged)), vars(recipe_of(config))
    changed = [key for key in wanted if wanted[key] != used[key]]
    return {_option(key): config["recipe"].get(key, used[key]) for key in changed}


def _option(key: str) -> str:
    return "trainer.max_epochs" if key == "epochs" else f"recipe.{key}"


def _check(recipe: Recipe) -> None:
    require_choice("recipe.head_start", recipe.head_start, ("random", "prior", "probe"))
    require_choice("recipe.reduction", recipe.reduction, ("mean", "sum"))
    require_choice("recipe.optimizer", recipe.optimizer, ("sgd", "adamw"))
    require_choice("recipe.schedule", recipe.schedule, ("constant", "cosine", "periodic"))
    for key, value in vars(recipe).items():
        least = 1 if key in ("epochs", "size", "batch_size", "period") else 0
        if type(value) in (int, float) and not value >= least:
            raise LabelwiseError(f"{_option(key)}={value} is too small. It must be at least {least}.")
    for key, value in vars(recipe.augment).items():
        most = 180 if key == "rotation" else 1
        if not 0 <= value <= most:
            raise LabelwiseError(f"recipe.augment.{key}={value} must lie between 0 and {most}.")
    if recipe.momentum >= 1 or min(recipe.std or [1]) <= 0:
        raise LabelwiseError("recipe.momentum must be below 1, and each of recipe.std above 0.")
    if recipe.resize is not None and recipe.resize < recipe.size:
        raise LabelwiseError(f"recipe.resize={recipe.resize} must be at least recipe.size={recipe.size}.")
    if any(values is not None and len(values) != 3 for values in (recipe.mean, recipe.std)):
        raise LabelwiseError("recipe.mean and recipe.std take three numbers each, for red, green and blue.")
    if recipe.hidden and (recipe.frozen or recipe.head_start == "probe"):
        raise LabelwiseError(
            "A probe is linear: recipe.hidden needs recipe.frozen=false and another head_start."
        )
