"""`logger=wandb`: one wandb run a job. Whatever goes wrong there, training goes on."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from labelwise import console
from labelwise.runs.folder import Config, RunFolder, flat
from labelwise.runtime import ranks

_PATIENCE_SECONDS = 30


class Tracker:
    """Without a wandb run, every method does nothing."""

    def __init__(self, folder: RunFolder, run: Any = None) -> None:
        self.folder, self.run = folder, run

    def log_epoch(self, row: dict[str, float]) -> None:
        if self.run is not None:
            with _tolerated():
                self.run.log({key.replace("_", "/", 1): value for key, value in row.items()})

    def log_results(self) -> None:
        if self.run is None:
            return
        import wandb

        from labelwise.report.gallery import run_gallery

        metrics = self.folder.metrics()
        per_label = [{"label": label, **row} for label, row in metrics["val"]["per_label"].items()]
        ood = [
            {"set": name, "score": score, **row}
            for name in metrics["ood"]
            for score, row in metrics["ood"][name].items()
        ]
        figures = {key: value for key, value in flat(metrics).items() if isinstance(value, int | float)}
        with _tolerated():
            self.run.summary.update(
                {key.replace(".", "/"): value for key, value in figures.items() if ".per_label." not in key}
            )
            media: dict[str, Any] = {
                name: wandb.Table(columns=list(rows[0]), data=[list(row.values()) for row in rows])
                for name, rows in {"per_label": per_label, "ood": ood}.items()
                if rows
            }
            if (gallery := run_gallery(self.folder)) is not None:
                media["gallery"] = wandb.Image(gallery)
            self.run.log(media)


@contextmanager
def tracking(config: Config, folder: RunFolder) -> Iterator[Tracker]:
    run = None
    if config["logger"]["name"] == "wandb" and ranks.rank() == 0:
        with _tolerated():
            run = _start(config, folder)
    exit_code = 1
    try:
        yield Tracker(folder, run)
        exit_code = 0
    finally:
        if run is not None:
            with _tolerated():
                run.finish(exit_code=exit_code)


def _start(config: Config, folder: RunFolder) -> Any:
    import wandb

    logger = config["logger"]

    def start(mode: Any) -> Any:
        return wandb.init(
            project=logger["project"],
            entity=logger["entity"],
            group=logger["group"] or folder.path.parent.name,
            name=folder.path.name,
            # A resumed job goes on in the same run.
            id=folder.record().get("wandb_id"),
            resume="allow" if mode == "online" else None,
            dir=folder.path,
            config=flat({key: value for key, value in config.items() if key != "logger"}),
            mode=mode,
            reinit="create_new",
            settings=wandb.Settings(
                init_timeout=float(os.environ.get("WANDB_INIT_TIMEOUT", _PATIENCE_SECONDS)),
                finish_timeout=10 * _PATIENCE_SECONDS,
                console="off",
                silent=True,
            ),
        )

    mode = os.environ.get("WANDB_MODE") or "online"
    if mode == "online" and (logger["offline"] or not _has_login()):
        mode = "offline"
    try:
        run = start(mode)
    except wandb.Error as error:
        console.warn(f"wandb cannot be reached ({str(error).splitlines()[0]}).")
        wandb.teardown()
        run = start("offline")
    folder.update_record(wandb_id=run.id)
    run.define_metric("train/*", step_metric="epoch")
    run.define_metric("val/*", step_metric="epoch")
    if run.offline:
        console.note(f"wandb logs offline. To upload: wandb login && wandb sync {run.settings.sync_dir}")
    else:
        console.note(f"wandb: {run.url}")
    return run


def _has_login() -> bool:
    from requests.utils import get_netrc_auth
    from wandb import setup

    settings = setup().settings
    return bool(settings.api_key or settings.identity_token_file or get_netrc_auth(settings.base_url))


@contextmanager
def _tolerated() -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:  # The run folder has every figure, so no failure here is worth the run.
        console.warn(f"wandb failed ({error}). Training goes on, and the run folder has the results.")
