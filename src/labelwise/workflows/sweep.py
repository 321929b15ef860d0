"""What a sweep needs before its first job: all its data, and all its weights in the local cache."""

from collections.abc import Callable

from labelwise import console
from labelwise.data.cache import key_of
from labelwise.errors import LabelwiseError
from labelwise.model import backbones
from labelwise.runs.folder import Config
from labelwise.training.recipe import recipe_of
from labelwise.training.refit import loss_of
from labelwise.training.sources import check_settings, read_inputs, read_ood_sets


def check_jobs(configs: list[Config]) -> None:
    """Raise one error that names everything that is missing."""
    console.note(f"Checking the settings, data and weights of {len(configs)} jobs.")
    checks: dict[str, tuple[Callable[[Config], object], Config]] = {}
    for config in configs:
        check_settings(config)
        recipe_of(config)
        loss_of(config)
        checks[key_of("data", config["data"], config["loss"].get("link") == "dirichlet")] = _read_data, config
        checks[key_of("ood", config["ood"])] = read_ood_sets, config
        checks[key_of("backbone", config["backbone"], config["recipe"]["size"])] = _fetch_weights, config
    problems = []
    for check, config in checks.values():
        try:
            check(config)
        except LabelwiseError as error:
            problems.append(str(error))
    if problems:
        raise LabelwiseError("The sweep cannot start.\n\n" + "\n\n".join(dict.fromkeys(problems)))


def _read_data(config: Config) -> None:
    read_inputs(config | {"ood": config["ood"] | {"_target_": None}})


def _fetch_weights(config: Config) -> None:
    backbones.create_frozen(config["backbone"], config["recipe"]["size"])
