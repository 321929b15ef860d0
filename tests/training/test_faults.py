"""Real kills, real signals and real failures."""

import itertools
import os
import resource
import signal
from contextlib import suppress

import pytest
import torch
from commands import TINY, Command, assert_same_weights, callback, descendants, refusal, train

from labelwise.runs.folder import RunFolder
from labelwise.runtime.signals import Stopped

EACH_STEP = ["trainer.max_epochs=3", "trainer.checkpoint_seconds=0"]  # Of twelve


def steps_saved(folder):
    return torch.load(RunFolder(folder).checkpoint_path, weights_only=True)["learner"]["steps_done"]


@pytest.fixture(scope="module")
def unstopped(tmp_path_factory):
    return train(tmp_path_factory.mktemp("unstopped"), *EACH_STEP)


def held_at(step, folder, *overrides):
    """A command that waits before this step, and its overrides."""
    overrides = [*overrides, *callback("Hold", step=step, folder=folder)]
    process = Command("train", *TINY, *overrides, f"hydra.run.dir={folder}")
    process.wait_until((folder / "held").exists)
    return process, overrides


def test_after_sigkills_the_same_command_ends_with_the_same_weights(tmp_path, unstopped, capsys):
    process, overrides = held_at(6, tmp_path, *EACH_STEP)
    process.kill()
    process.finish(-signal.SIGKILL)
    (tmp_path / "go").touch()
    command = ["train", *TINY, *overrides, f"hydra.run.dir={tmp_path}"]
    assert "Resuming at step 6 of 12" in Command(*command, killed_at_renaming="model.json").finish(
        -signal.SIGKILL
    )
    run = train(tmp_path, *overrides)
    assert "Resuming at step 12" in capsys.readouterr().err
    assert_same_weights(tmp_path, unstopped.path)
    assert run.history_path.read_text() == unstopped.history_path.read_text()
    assert not list(tmp_path.rglob(".partial*"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR2])
def test_a_signal_to_every_process_saves_and_exits_cleanly(tmp_path, unstopped, number):
    process, overrides = held_at(5, tmp_path, EACH_STEP[0], "trainer.workers=1")
    workers = descendants(process.pid)
    assert len(workers) == 2
    for worker in workers:  # As Slurm does, whatever their group
        os.kill(worker, number)
    os.killpg(process.pid, number)
    (tmp_path / "go").touch()
    output = process.finish(128 + number)
    assert "saved at step 6" in output
    assert "Traceback" not in output
    assert steps_saved(tmp_path) == 6
    train(tmp_path, *overrides)
    assert_same_weights(tmp_path, unstopped.path)


@pytest.mark.parametrize(
    "arguments",
    [
        ["recipe.freeze_batch_norm_after=1", "recipe.batch_size=32"],
        [
            "+trainer.accumulate_grad_batches=2",
            "+trainer.limit_train_batches=3",
            "+trainer.val_check_interval=1",
        ],
        ["+trainer.max_steps=9", "+trainer.limit_train_batches=2"],
        ["+trainer.max_steps=5", "recipe.batch_size=64"],
        ["+trainer.limit_train_batches=2", "+trainer.check_val_every_n_epoch=2"],
        [
            "+trainer.limit_train_batches=2",
            "callbacks=[early_stopping,best_checkpoint]",
            "callbacks.early_stopping.patience=1",
            "callbacks.early_stopping.min_delta=1",
        ],
    ],
    ids=" ".join,
)
def test_a_run_that_is_stopped_at_every_step_ends_as_an_unstopped_one(tmp_path, arguments):
    settings = [EACH_STEP[0], "recipe.size=16", *arguments]
    whole = train(tmp_path / "whole", *settings)
    for stops in itertools.count():
        assert stops < 20
        with suppress(Stopped):
            train(tmp_path / "stopped", *settings, *callback("StopAtEveryStep"))
            break
    assert stops >= 3
    assert_same_weights(tmp_path / "stopped", whole.path)
    assert (tmp_path / "stopped/history.csv").read_text() == whole.history_path.read_text()


def test_a_write_that_fails_is_named_and_leaves_the_last_checkpoint(tmp_path, unstopped, capsys):
    process, overrides = held_at(3, tmp_path, *EACH_STEP)
    assert "Another job is writing" in refusal(
        capsys, "train", *TINY, *overrides, f"hydra.run.dir={tmp_path}"
    )
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    (tmp_path / "go").touch()
    output = process.finish(2)
    assert f"error: Cannot write {tmp_path / 'checkpoint.pt'}" in output
    assert "Traceback" not in output
    assert steps_saved(tmp_path) == 3
    train(tmp_path, *overrides)
    assert_same_weights(tmp_path, unstopped.path)


def test_a_damaged_checkpoint_is_named(tmp_path, capsys):
    run = train(tmp_path)
    run.update_record(status="running")
    content = run.checkpoint_path.read_bytes()
    run.checkpoint_path.write_bytes(content[:500_000] + b"oops" + content[500_004:])
    assert "checkpoint.pt is damaged" in refusal(capsys, "train", *TINY, f"hydra.run.dir={tmp_path}")

    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format_version": 2, "state_dict": Code()}, run.checkpoint_path)
    assert "more than tensors" in refusal(capsys, "train", *TINY, f"hydra.run.dir={tmp_path}")
    assert not (tmp_path / "ran").exists()


def test_a_nan_loss_stops_the_run(tmp_path, capsys):
    wild = ["recipe.optimizer=sgd", "recipe.head_lr=1e30", "recipe.backbone_lr=1e30"]
    assert "diverged" in refusal(capsys, "train", *TINY, *wild, f"hydra.run.dir={tmp_path}")
    assert RunFolder(tmp_path).status == "diverged"
