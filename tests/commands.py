"""Running the commands as a user does."""

import gc
import itertools
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import torch

import labelwise
from labelwise.cli.main import main
from labelwise.config import flat
from labelwise.runs.migrations.weights import with_scalers
from labelwise.runs.models import read_tensors

REPOSITORY = Path(__file__).parent.parent
FEW_TREES = "ood.scores.isolation_forest.trees=3"
SMALL_DEMO = ["experiment=demo", "ood.gradients=false", FEW_TREES, "trainer.accelerator=cpu"]
TINY = [
    "data=digits",
    "data.train_images=67",
    "data.val_images=21",
    "backbone=tiny",
    "recipe=demo",
    "recipe.batch_size=16",
    "trainer.max_epochs=2",
    "trainer.accelerator=cpu",
]
RUNNING = []

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["labelwise.cli.train", "labelwise.workflows.label", "sklearn.datasets", "sklearn.ensemble"]
)


def train(folder, *overrides):
    return labelwise.train(*TINY, *overrides, f"hydra.run.dir={folder}")


def figures(run):
    return {key: value for key, value in flat(run.metrics()).items() if not isinstance(value, list)}


def refusal(capsys, *arguments):
    """The one message of a command that must be refused."""
    capsys.readouterr()
    assert main([str(argument) for argument in arguments]) == 2
    message = capsys.readouterr().err
    assert message.count("error: ") == 1
    assert "Traceback" not in message
    return message


def callback(name, **arguments):
    """The overrides that add a callback of `own_code/watching.py`."""
    settings = {"_target_": f"watching.{name}", **arguments}
    own_code = f"--config-dir={REPOSITORY / 'tests/own_code'}"
    return [own_code, *(f"+callbacks.{name.lower()}.{key}={value}" for key, value in settings.items())]


class Command:
    """`labelwise ARGUMENTS` in a process group of its own, forked from one that has done the imports."""

    def __init__(self, *arguments, env=None, killed_at_renaming=""):
        """With "NAME" or "NAME:2", it dies as the first or second file is about to get that name."""
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 - it lives as long as this object
        environment = dict(os.environ) if env is None else env
        self._process = FORKS.Process(
            target=_run, args=(list(map(str, arguments)), environment, self._log.name, killed_at_renaming)
        )
        self._process.start()
        self.pid = self._process.pid
        RUNNING.append(self)

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def wait_until(self, condition):
        pauses = (min(0.005 * tries, 0.1) for tries in itertools.count(1))  # Asking takes time from it too.
        while not condition():
            assert self._process.is_alive(), self.output
            time.sleep(next(pauses))

    def finish(self, status=0):
        self._process.join()
        assert self._process.exitcode == status, self.output
        return self.output

    def terminate(self):
        self._process.terminate()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


def _run(arguments, environment, log, fatal_name):
    os.setsid()
    gc.freeze()
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    multiprocessing.set_start_method("fork", force=True)
    import_module("labelwise.training.launch").spawn = _fork_ranks
    signal.signal(signal.SIGINT, signal.default_int_handler)
    name, _, nth = fatal_name.partition(":")
    renames = itertools.count(1)

    def die(event, details):
        if event == "os.rename" and Path(details[1]).name == name and next(renames) == int(nth or 1):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(die)
    sys.exit(main(arguments))


def _fork_ranks(start, arguments, *more, **options):
    """A spawned rank takes ten seconds over its imports. `test_scripts.py` pays those, once."""
    job, *others = arguments
    arguments = (pickle.loads(pickle.dumps(job)), *others)
    return torch.multiprocessing.start_processes(start, arguments, *more, **options, start_method="fork")


def starting_quickly():
    """The environment for a test that starts several interpreters."""
    folders = [str(REPOSITORY / "tests/quick_start"), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def assert_same_weights(first, second, tolerance=0.0):
    weights = [with_scalers(read_tensors(Path(folder))[0]) for folder in (first, second)]
    trained = [{name: value for name, value in each.items() if "posthoc" not in name} for each in weights]
    torch.testing.assert_close(*trained, atol=tolerance, rtol=tolerance)
