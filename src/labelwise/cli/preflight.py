"""A Hydra callback: it checks a sweep's jobs before the first starts, and says what they will cost."""

import sys
from itertools import islice, product
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from labelwise import console
from labelwise.cli.overrides import explain, plain, prepared
from labelwise.config import Settings
from labelwise.errors import LabelwiseError

if TYPE_CHECKING:
    from labelwise.cli.forecast import TimeLeft


class Preflight(Callback):
    _time_left: "TimeLeft | None" = None
    _start: float | None = None  # Of a job that trains from its first step

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        try:
            self._prepare(config)
        except (LabelwiseError, HydraException, OmegaConfBaseException) as error:
            # Hydra turns a callback's exceptions into warnings, and would start the sweep anyway.
            print(f"error: {error if isinstance(error, LabelwiseError) else explain(error)}", file=sys.stderr)
            raise SystemExit(2) from error

    def on_job_start(self, config: DictConfig, **_: Any) -> None:
        if self._time_left:
            from labelwise.cli.forecast import status_of

            status = status_of(Path(config.hydra.runtime.output_dir))
            is_whole = status == "new" or (config.overwrite and status != "resumed")
            self._start = monotonic() if is_whole else None

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **_: Any) -> None:
        if self._time_left and job_return.status == JobStatus.COMPLETED:
            from labelwise.cli.forecast import status_of

            is_finished = status_of(Path(config.hydra.runtime.output_dir)) == "finished"
            seconds = monotonic() - self._start if self._start and is_finished else None
            if (left := self._time_left.after(int(config.hydra.job.num), seconds)) is not None:
                console.note(f"Jobs to go: {len(self._time_left.waiting):,}, with about {left} left.")

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        best = Path(config.hydra.sweep.dir, "optimization_results.yaml")
        if "n_trials" in config.hydra.sweeper and best.is_file():  # Hydra only logs it, and its log is off.
            print(f"{best}:\n{best.read_text()}", end="")

    def _prepare(self, config: DictConfig) -> None:
        from labelwise.cli import search
        from labelwise.cli.forecast import TimeLeft, announce, status_of
        from labelwise.workflows.sweep import check_jobs

        search.check_directions(config)
        trials = config.hydra.sweeper.get("n_trials")
        if search.is_search(config.hydra.sweeper) and not trials:
            return  # Nothing is known of its jobs.
        jobs = _jobs(config, first_only=bool(trials))
        costs = check_jobs([Settings.parse(plain(job)) for job in jobs])
        if trials:  # A search chooses its jobs as it goes, so one stands for all.
            waiting = dict.fromkeys(range(trials), costs[0])
        else:
            waiting = {
                number: costs[number]
                for number, job in enumerate(jobs)
                if job.overwrite or status_of(_folder(job, number)) in ("new", "resumed")
            }
        announce(trials or len(jobs), waiting.values(), Path(config.hydra.sweep.dir).absolute())
        if config.hydra.launcher._target_.endswith("BasicLauncher"):  # Others run their jobs side by side.
            self._time_left = TimeLeft(waiting)


def _jobs(config: DictConfig, *, first_only: bool) -> list[DictConfig]:
    loader = GlobalHydra.instance().config_loader()
    swept = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    prepared(swept)  # For the backbones that an experiment names
    typed: Any = OmegaConf.to_container(config.hydra.overrides.task)
    choices = {}  # What is typed for a key replaces what the experiment sweeps.
    for each in OverridesParser.create(loader).parse_overrides(swept + typed):
        if each.is_interval_sweep():
            span: Any = each.value()  # Its middle, since an end may be a value that is refused, such as 0
            values = [type(span.start)((span.start + span.end) / 2)]
        elif each.is_sweep_override():
            values = list(each.sweep_string_iterator())
        else:
            values = [each.get_value_element_as_str()]
        choices[each.get_key_element()] = [f"{each.get_key_element()}={value}" for value in values]
    jobs = islice(product(*choices.values()), 1 if first_only else None)
    return [loader.load_sweep_config(config, list(job)) for job in jobs]


def _folder(job: DictConfig, number: int) -> Path:
    """Where Hydra's launcher will put the job."""
    job.hydra.job.num = job.hydra.job.id = number
    before = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(job)  # For `${hydra:...}`
    try:
        return Path(job.hydra.sweep.dir, str(job.hydra.sweep.subdir))
    finally:
        HydraConfig.instance().cfg = before
