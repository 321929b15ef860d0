"""`labelwise train`: Hydra's entry point."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from labelwise import console, plugins
from labelwise.cli.overrides import CONFIG_MODULE, plain, plain_errors, prepared
from labelwise.config import Settings
from labelwise.errors import DivergedError, LabelwiseError
from labelwise.runtime.host import keep_freed_memory
from labelwise.runtime.signals import Stopped


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    before = sys.argv
    # Hydra reads the command line itself, and wants its flags ahead of the overrides.
    sys.argv = [parser.prog, *sorted(prepared(arguments), key=lambda word: "=" in word and word[0] != "-")]
    try:
        with plain_errors():
            hydra.main(f"pkg://{CONFIG_MODULE}", "config", version_base="1.3")(run_job)()
    except SystemExit as stop:
        return int(stop.code or 0)
    except OSError as error:
        if error.filename is None:
            raise
        parser.exit(2, f"error: Cannot use {error.filename}: {error.strerror}.\n")
    finally:
        sys.argv = before
    return 0


def run_job(config: DictConfig) -> float | list[float]:
    """Return the config's `objective`, for a sweeper."""
    from labelwise.cli import search
    from labelwise.cli.summary import print_next_steps, print_results
    from labelwise.runs.folder import RunFolder
    from labelwise.workflows.train import train

    keep_freed_memory()  # A cluster's job does not start through `labelwise`.
    job = HydraConfig.get()
    run = RunFolder(Path(job.runtime.output_dir))
    try:
        objectives = search.objectives(config)
        with plugins.importing_from(), search.taking_turns(run, job.sweeper):
            train(Settings.parse(plain(config)), run, list(OmegaConf.to_container(job.overrides.task) or []))  # type: ignore[arg-type]
        print_results(run)
        if config.recipe.name == "tagger" and job.mode != RunMode.MULTIRUN:
            print_next_steps(run)
        return search.returned(objectives, run.metrics(), job.sweeper)
    except LabelwiseError as error:
        if job.mode != RunMode.MULTIRUN:  # Hydra would put a line of its own before the message.
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(2) from error
        if not isinstance(error, DivergedError):
            raise
        console.warn(f"{run.path.name}: {error} The sweep goes on.")
        return search.returned(objectives, None, job.sweeper)
    except Stopped as stopped:
        with suppress(KeyboardInterrupt):
            stopped.pass_on()
        raise
    finally:
        with suppress(OSError):  # Hydra made the folder; a job that was refused leaves none behind.
            run.path.rmdir()
