"""`labelwise evaluate`."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from labelwise.errors import LabelwiseError

if TYPE_CHECKING:
    from labelwise.runs.folder import Config

_GROUPS = ("data", "ood", "trainer")
_CHANGEABLE = (*_GROUPS, "estimator", "false_alarm_rate")


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("run", metavar="RUN", type=Path, help="a finished run's folder")
    parser.add_argument(
        "overrides", metavar="KEY=VALUE", nargs="*", help=f"as in training, for {', '.join(_CHANGEABLE)}"
    )
    options = parser.parse_args(arguments)

    from labelwise.cli.overrides import plain_errors
    from labelwise.cli.summary import print_results
    from labelwise.runs.folder import RunFolder

    run = RunFolder.finished(options.run)
    if "data=table" in options.overrides and not any(
        word.startswith("data.train=") for word in options.overrides
    ):
        # A lone table is measured whole, under either name.
        options.overrides = [re.sub(r"^data\.val=", "data.train=", word) for word in options.overrides]
    keys = [override.partition("=")[0].lstrip("+~") for override in options.overrides]
    groups = {key.split(".")[0] for key in keys}
    if fixed := [key for key in keys if key.split(".")[0] not in _CHANGEABLE]:
        raise LabelwiseError(f"evaluate cannot change {fixed[0]}. It takes {', '.join(_CHANGEABLE)}.")
    with plain_errors():
        config = _compose(run.config(), options.overrides, chosen={"trainer", *keys})
        from labelwise.workflows.evaluate import evaluate

        folder = evaluate(config, run, read_data=bool(groups & {"data", "trainer"}), read_ood="ood" in groups)
    print_results(folder)
    return 0


def _compose(stored: "Config", overrides: list[str], chosen: set[str]) -> "Config":
    """The run's config under the overrides. A group that is chosen anew starts from its own file."""
    from hydra import compose, initialize_config_module
    from hydra.core.config_store import ConfigStore

    from labelwise.cli.overrides import CONFIG_MODULE, as_literal, plain, prepared

    fresh = [group for group in _GROUPS if group in chosen]
    node = {key: as_literal(value) for key, value in stored.items() if key not in fresh}
    node["defaults"] = [*({group: "default" if group == "trainer" else "???"} for group in fresh), "_self_"]
    node["trainer"] = {"max_epochs": stored["trainer"]["max_epochs"]}
    ConfigStore.instance().store(name="stored_run", node=node)
    with initialize_config_module(CONFIG_MODULE, version_base="1.3"):
        return plain(compose("stored_run", prepared(overrides)))
