"""`labelwise evaluate`."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from labelwise.errors import LabelwiseError

if TYPE_CHECKING:
    from labelwise.config import Settings

_GROUPS = ("data", "ood", "trainer")
_CHANGEABLE = (*_GROUPS, "estimator", "false_alarm_rate")


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("run", metavar="RUN", type=Path, help="a finished run's folder")
    parser.add_argument(
        "overrides", metavar="KEY=VALUE", nargs="*", help=f"as in training, for {', '.join(_CHANGEABLE)}"
    )
    options = parser.parse_intermixed_args(arguments)

    from labelwise.cli.overrides import plain_errors
    from labelwise.cli.summary import print_results
    from labelwise.runs.folder import RunFolder
    from labelwise.workflows.evaluate import evaluate

    run, overrides = RunFolder.finished(options.run), options.overrides
    if "data=table" in overrides and not any(word.startswith("data.train=") for word in overrides):
        # A lone table is measured whole, under either name.
        overrides = [re.sub(r"^data\.val=", "data.train=", word) for word in overrides]
    keys = [override.partition("=")[0].lstrip("+~") for override in overrides]
    if fixed := [key for key in keys if key.split(".")[0] not in _CHANGEABLE]:
        raise LabelwiseError(f"evaluate cannot change {fixed[0]}. It takes {', '.join(_CHANGEABLE)}.")
    with plain_errors():
        folder = evaluate(_overridden(run.settings(), overrides, chosen={"trainer", *keys}), run, keys)
    print_results(folder)
    return 0


def _overridden(stored: "Settings", overrides: list[str], chosen: set[str]) -> "Settings":
    """The run's settings under the overrides. A group that is chosen anew starts from its own file."""
    from hydra.core.config_store import ConfigStore

    from labelwise.cli.overrides import as_literal, composed, plain

    fresh, values = [group for group in _GROUPS if group in chosen], stored.plain()
    # None of the user's own keys: a stored `hydra` would be obeyed.
    node = {key: as_literal(value) for key, value in values.items() if key not in (*fresh, *stored.arguments)}
    node["defaults"] = [*({group: "default" if group == "trainer" else "???"} for group in fresh), "_self_"]
    node["trainer"] = {"max_epochs": stored.trainer.max_epochs}
    ConfigStore.instance().store(name="stored_run", node=node)
    return stored.parse(values | plain(composed("stored_run", overrides)))
