"""Real kills and real failures."""

import os
import resource
import signal

import pytest
import torch
from commands import TINY, assert_same_weights, finish, refusal, start, train, wait_until

from labelwise.runs.folder import RunFolder

LONG = ["trainer.max_epochs=12", "trainer.checkpoint_seconds=0"]


def steps_saved(folder):
    path = RunFolder(folder).checkpoint_path
    return torch.load(path, weights_only=True)["steps_done"] if path.exists() else 0


@pytest.fixture(scope="module")
def unstopped(tmp_path_factory):
    return train(tmp_path_factory.mktemp("unstopped"), *LONG)


def test_after_sigkills_the_same_command_ends_with_the_same_weights(tmp_path, unstopped, capsys):
    for moment in (lambda: steps_saved(tmp_path) >= 6, (tmp_path / "model.json").exists):
        process = start("train", *TINY, *LONG, f"hydra.run.dir={tmp_path}")
        wait_until(moment, process)
        process.kill()
        finish(process, -signal.SIGKILL)
    run = train(tmp_path, *LONG)
    assert "Resuming at step 48" in capsys.readouterr().err
    assert_same_weights(tmp_path, unstopped.path)
    assert run.history_path.read_text() == unstopped.history_path.read_text()
    assert not list(tmp_path.rglob(".partial*"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_exits_cleanly(tmp_path, unstopped, number):
    settings = [LONG[0], "trainer.workers=1"]
    process = start("train", *TINY, *settings, f"hydra.run.dir={tmp_path}", start_new_session=True)
    wait_until(RunFolder(tmp_path).history_path.exists, process)
    os.killpg(process.pid, number)
    output = finish(process, 128 + number)
    assert f"saved at step {steps_saved(tmp_path)}" in output
    assert "Traceback" not in output
    assert steps_saved(tmp_path) < 48
    train(tmp_path, *settings)
    assert_same_weights(tmp_path, unstopped.path)


def test_a_write_that_fails_is_named_and_leaves_the_last_checkpoint(tmp_path, unstopped, capsys):
    command = ["train", *TINY, *LONG, f"hydra.run.dir={tmp_path}"]
    process = start(*command)
    wait_until(lambda: steps_saved(tmp_path) >= 3, process)
    process.send_signal(signal.SIGSTOP)
    assert "Another job is writing" in refusal(capsys, *command)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    process.send_signal(signal.SIGCONT)
    output = finish(process, 2)
    assert f"error: Cannot write {tmp_path / 'checkpoint.pt'}" in output
    assert "Traceback" not in output
    assert steps_saved(tmp_path) >= 3
    train(tmp_path, *LONG)
    assert_same_weights(tmp_path, unstopped.path)


def test_a_damaged_checkpoint_is_named(tmp_path, capsys):
    run = train(tmp_path)
    run.update_record(status="running")
    content = run.checkpoint_path.read_bytes()
    run.checkpoint_path.write_bytes(content[:500_000] + b"oops" + content[500_004:])
    assert "checkpoint.pt is damaged" in refusal(capsys, "train", *TINY, f"hydra.run.dir={tmp_path}")


def test_a_nan_loss_stops_the_run(tmp_path, capsys):
    wild = ["recipe.optimizer=sgd", "recipe.head_lr=1e30", "recipe.backbone_lr=1e30"]
    assert "diverged" in refusal(capsys, "train", *TINY, *wild, f"hydra.run.dir={tmp_path}")
    assert RunFolder(tmp_path).status == "diverged"
