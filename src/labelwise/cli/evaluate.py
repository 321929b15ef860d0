"""`labelwise evaluate`."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from labelwise import console
from labelwise.errors import LabelwiseError, listed

if TYPE_CHECKING:
    from labelwise.config import Settings
    from labelwise.runs.folder import RunFolder

_GROUPS = ("data", "ood", "trainer", "estimator")
_CHANGEABLE = (*_GROUPS, "false_alarm_rate")


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("run", metavar="RUN", type=Path, help="a finished run's folder, or a sweep's")
    parser.add_argument(
        "overrides", metavar="KEY=VALUE", nargs="*", help=f"as in training, for {', '.join(_CHANGEABLE)}"
    )
    options = parser.parse_intermixed_args(arguments)

    from labelwise.runs.folder import RunFolder

    overrides = options.overrides
    if "data=table" in overrides and not any(word.startswith("data.train=") for word in overrides):
        # A lone table is measured whole, under either name.
        overrides = [re.sub(r"^data\.val=", "data.train=", word) for word in overrides]
    keys = [override.partition("=")[0].lstrip("+~") for override in overrides]
    if fixed := [key for key in keys if key.split(".")[0] not in _CHANGEABLE]:
        raise LabelwiseError(f"evaluate cannot change {fixed[0]}. It takes {', '.join(_CHANGEABLE)}.")
    runs = RunFolder.below(options.run)
    if not runs or RunFolder(options.run).exists:
        _evaluate(RunFolder.finished(options.run), overrides, keys)
    else:
        _evaluate_each(runs, overrides, keys)
    return 0


def _evaluate_each(runs: list["RunFolder"], overrides: list[str], keys: list[str]) -> None:
    done, failed = 0, []
    for number, run in enumerate(runs, 1):
        try:
            if run.status != "finished":
                console.warn(
                    f"Skipping {run}, which {'diverged' if run.status == 'diverged' else 'is unfinished'}."
                )
                continue
            console.note(f"Run {number} of {len(runs)}: {run}")
            _evaluate(run.finished(run.path), overrides, keys)
            done += 1
        except LabelwiseError as error:
            console.warn(f"{run} was not evaluated. {error}")
            failed.append(run)
    if failed:
        raise LabelwiseError(
            f"{len(failed)} of {done + len(failed)} runs could not be evaluated, for the reasons above: "
            f"{listed(failed)}."
        )
    if not done:
        raise LabelwiseError("None of these runs has finished. Repeat the sweep's command to resume it.")


def _evaluate(run: "RunFolder", overrides: list[str], keys: list[str]) -> None:
    from labelwise.cli.overrides import plain_errors
    from labelwise.cli.summary import print_results
    from labelwise.workflows.evaluate import evaluate

    with plain_errors():
        folder = evaluate(_overridden(run.settings(), overrides, chosen={"trainer", *keys}), run, keys)
    print_results(folder)


def _overridden(stored: "Settings", overrides: list[str], chosen: set[str]) -> "Settings":
    """The run's settings under the overrides. A group that is chosen anew starts from its own file."""
    from hydra.core.config_store import ConfigStore

    from labelwise.cli.overrides import as_literal, composed, plain

    fresh = [group for group in _GROUPS if group in chosen]
    values = {key: value for key, value in stored.plain().items() if key not in fresh}
    # None of the user's own keys: a stored `hydra` would be obeyed.
    node = {key: as_literal(value) for key, value in values.items() if key not in stored.arguments}
    node["defaults"] = [*({group: "default" if group == "trainer" else "???"} for group in fresh), "_self_"]
    node["trainer"] = {"max_epochs": stored.trainer.max_epochs}
    ConfigStore.instance().store(name="stored_run", node=node)
    return stored.parse(values | plain(composed("stored_run", overrides)))
