"""Lightning's loggers, writing into the run folder. wandb gets one run a job, and never ends the training."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger, WandbLogger

from labelwise import console, plugins
from labelwise.config import Component, LoggerSettings, flat
from labelwise.errors import listed
from labelwise.runs.folder import RunFolder
from labelwise.runtime import ranks

_PATIENCE_SECONDS = 30


@contextmanager
def logging_to(settings: LoggerSettings, run: RunFolder) -> Iterator[tuple[Logger, Any]]:
    """Yield the logger, and the wandb run if this rank has one. Lightning alone would leave that run open."""
    wandb_run, exit_code = None, 1
    if settings.name == "wandb" and ranks.rank() == 0:
        with tolerating_wandb():
            wandb_run = _start_wandb(settings, run)
    if settings.arguments and not settings.target:
        console.warn(f"logger.{listed(settings.arguments)} is passed only to a logger._target_ of your own.")
    logger: Logger
    if settings.target:
        own = Component(_target_=settings.target, **settings.arguments)
        logger = plugins.build("logger", own, Logger)  # type: ignore[type-abstract]
    elif wandb_run:
        logger = WandbLogger(experiment=wandb_run, save_dir=run.path)
    elif settings.name == "tensorboard":  # One version, so that a resumed run's curves go on
        logger = TensorBoardLogger(run.logs_folder, name="", version=0, default_hp_metric=False)
    else:
        logger = CSVLogger(run.logs_folder, name="")
    try:
        yield logger, wandb_run
        exit_code = 0
    finally:
        if wandb_run:
            with tolerating_wandb():
                wandb_run.finish(exit_code=exit_code)


def _start_wandb(settings: LoggerSettings, run: RunFolder) -> Any:
    import wandb
    from requests.utils import get_netrc_auth

    def start(mode: Any) -> Any:
        return wandb.init(
            project=settings.project,
            entity=settings.entity,
            group=settings.group or run.path.parent.name,
            name=run.path.name,
            id=run.record().get("wandb_id"),  # A resumed job goes on in the same run.
            resume="allow" if mode == "online" else None,
            dir=run.path,
            config=flat({key: value for key, value in run.config().items() if key != "logger"}),
            mode=mode,
            reinit="create_new",
            settings=wandb.Settings(
                init_timeout=float(os.environ.get("WANDB_INIT_TIMEOUT", _PATIENCE_SECONDS)),
                finish_timeout=10 * _PATIENCE_SECONDS,
                console="off",
                silent=True,
            ),
        )

    mode, login = os.environ.get("WANDB_MODE") or "online", wandb.setup().settings
    has_login = login.api_key or login.identity_token_file or get_netrc_auth(login.base_url)
    try:
        started = start("offline" if mode == "online" and (settings.offline or not has_login) else mode)
    except wandb.Error as error:
        console.warn(f"wandb cannot be reached ({str(error).splitlines()[0]}).")
        wandb.teardown()
        started = start("offline")
    run.update_record(wandb_id=started.id)
    started.define_metric("train/*", step_metric="epoch")
    started.define_metric("val/*", step_metric="epoch")
    upload = f"wandb logs offline. To upload: wandb login && wandb sync {started.settings.sync_dir}"
    console.note(upload if started.offline else f"wandb: {started.url}")
    return started


@contextmanager
def tolerating_wandb() -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:  # The run folder has every figure, so no failure here is worth the run.
        console.warn(f"wandb failed ({error}). Training goes on, and the run folder has the results.")
