"""A Hydra callback: before a sweep starts, check every job's settings, data and weights."""

import sys
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from labelwise.cli.overrides import explain, plain, prepared
from labelwise.errors import LabelwiseError


class Preflight(Callback):
    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        _import_from_config_folders(config)

    def on_job_start(self, config: DictConfig, **_: Any) -> None:
        _import_from_config_folders(config)

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        _import_from_config_folders(config)
        if not config.hydra.sweeper._target_.endswith("BasicSweeper"):
            return  # Other sweepers choose their jobs as they go.
        try:
            jobs = [plain(job) for job in _jobs(config)]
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
    overrides = OverridesParser.create(loader).parse_overrides(swept + typed)
    return [loader.load_sweep_config(config, job) for job in BasicSweeper.split_arguments(overrides, None)[0]]


def _import_from_config_folders(config: DictConfig) -> None:
    """A user's code may lie beside the YAML files of their `--config-dir`."""
    for source in config.hydra.runtime.config_sources:
        if source.provider == "command-line" and source.path not in sys.path:
            sys.path.append(source.path)
