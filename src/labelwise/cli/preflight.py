"""A Hydra callback: before a sweep starts, check every job's settings, data and weights."""

import sys
from itertools import product
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from labelwise.cli.overrides import explain, plain, prepared
from labelwise.config import Settings
from labelwise.errors import LabelwiseError


class Preflight(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        if not config.hydra.sweeper._target_.endswith("BasicSweeper"):
            return  # Other sweepers choose their jobs as they go.
        try:
            jobs = [Settings.parse(plain(job)) for job in _jobs(config)]
            from labelwise.workflows.sweep import check_jobs

            check_jobs(jobs)
        except (LabelwiseError, HydraException, OmegaConfBaseException) as error:
            # Hydra turns a callback's exceptions into warnings, and would start the sweep anyway.
            print(f"error: {error if isinstance(error, LabelwiseError) else explain(error)}", file=sys.stderr)
            raise SystemExit(2) from error


def _jobs(config: DictConfig) -> list[DictConfig]:
    loader = GlobalHydra.instance().config_loader()
    swept = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    prepared(swept)  # For the backbones that an experiment names
    typed: Any = OmegaConf.to_container(config.hydra.overrides.task)
    choices = {}  # What is typed for a key replaces what the experiment sweeps.
    for each in OverridesParser.create(loader).parse_overrides(swept + typed):
        values = (
            each.sweep_string_iterator() if each.is_sweep_override() else [each.get_value_element_as_str()]
        )
        choices[each.get_key_element()] = [f"{each.get_key_element()}={value}" for value in values]
    return [loader.load_sweep_config(config, list(job)) for job in product(*choices.values())]
