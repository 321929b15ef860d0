"""`labelwise.train`: the command's overrides, given in Python."""

from argparse import ArgumentParser
from pathlib import Path

from hydra.types import RunMode

from labelwise import plugins
from labelwise.cli.overrides import composed, plain, plain_errors
from labelwise.config import Settings
from labelwise.errors import LabelwiseError
from labelwise.runs.folder import RunFolder
from labelwise.runtime.signals import Stopped
from labelwise.workflows.train import train as train_job


def train(*overrides: str) -> RunFolder:
    """Train, resume or find one run, as `labelwise train` does. A mistake raises `LabelwiseError`.

    A script needs no main guard, since workers and ranks do not run it again. With `trainer=ddp` they get the
    script's classes that the words name, as in `loss._target_=__main__.MyLoss`, and nothing else that it did.

    Args:
        *overrides: The command's words, such as "recipe=probe", "+trainer.max_time=00:01:00:00" or
            "--config-dir=mine".

    Returns:
        The run. It stands for its folder's path, and has `path` and `metrics()`.

    Examples:
        >>> import labelwise
        >>> few = ["data.train_images=40", "data.val_images=20", "trainer.max_epochs=1"]
        >>> labelwise.train("experiment=demo", "ood=none", *few).metrics()["val"]["images"]
        20
    """
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd")
    options, words = parser.parse_known_args(overrides)
    with plugins.importing_from(options.config_dir), plain_errors():
        if {"-m", "--multirun"} & set(words) or (
            config := composed("config", words)
        ).hydra.mode == RunMode.MULTIRUN:
            raise LabelwiseError(
                "labelwise.train runs one job. Call it in a loop, or sweep with `labelwise train -m`."
            )
        run = RunFolder(Path(config.hydra.run.dir).absolute())
        try:
            train_job(Settings.parse(plain(config)), run, words)
        except Stopped as stopped:
            stopped.pass_on()
            raise
    return run
