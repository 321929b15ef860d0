"""Running the commands as a user does."""

import subprocess
import sys
import time
from pathlib import Path

import torch

from labelwise.cli.main import main
from labelwise.runs.folder import RunFolder, flat
from labelwise.runs.models import read_tensors

REPOSITORY = Path(__file__).parent.parent
SMALL_DEMO = ["experiment=demo", "ood.gradients=false", "trainer.accelerator=cpu"]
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


def train(folder, *overrides):
    assert main(["train", *TINY, *overrides, f"hydra.run.dir={folder}"]) == 0
    return RunFolder(Path(folder))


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


def start(*arguments, **options):
    command = [sys.executable, "-m", "labelwise", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same_weights(first, second, tolerance=0.0):
    weights = [read_tensors(Path(folder))[0] for folder in (first, second)]
    trained = [{name: value for name, value in each.items() if "posthoc" not in name} for each in weights]
    torch.testing.assert_close(*trained, atol=tolerance, rtol=tolerance)
