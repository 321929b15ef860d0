"""Real processes on gloo, and submitit's local launcher."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
from commands import TINY, assert_same_weights, figures, finish, start, train, wait_until

from labelwise.cli.main import main
from labelwise.runs.folder import RunFolder

# Batch norm sees one device's images alone, so it is frozen where runs must agree.
SUMMED = [
    "recipe.freeze_batch_norm_after=0",
    "recipe.reduction=sum",
    "recipe.optimizer=sgd",
    "recipe.batch_size=15",
    "recipe.backbone_lr=1e-3",
]


def descendants(pid):
    children = [
        int(c)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for c in (task / "children").read_text().split()
    ]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def with_command(pid, text):
    return [child for child in descendants(pid) if text in Path(f"/proc/{child}/cmdline").read_text()]


def test_two_nodes_take_the_same_steps_as_one_process(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    command = ["train", *TINY, *SUMMED, "trainer.num_nodes=2", f"hydra.run.dir={tmp_path / 'two'}"]
    nodes = [start(*command, env=os.environ | meeting | {"NODE_RANK": str(node)}) for node in (0, 1)]
    train(tmp_path / "one", *SUMMED)
    first, second = map(finish, nodes)
    assert "Epoch 2/2" in first
    assert "Epoch" not in second
    assert RunFolder(tmp_path / "two").record()["device"].startswith("2 × cpu")
    assert_same_weights(tmp_path / "one", tmp_path / "two", tolerance=1e-4)


def test_each_job_of_a_sweep_runs_once_under_ddp(tmp_path, capfd):
    probe = ["recipe=probe", "recipe.size=32", "recipe.head_lr=0.01", "loss=bce,typeii"]
    assert main(["train", "-m", *TINY, *probe, "trainer=ddp", f"hydra.sweep.dir={tmp_path}"]) == 0
    assert capfd.readouterr().err.count("Training on") == 2
    assert [run.status for run in RunFolder.below(tmp_path)] == ["finished"] * 2


def test_evaluation_on_two_processes_counts_each_image_once(tmp_path):
    run = train(tmp_path, "ood=digits", "ood.images=3", "ood.gradients=false")
    alone, images = figures(run), run.predictions("val").images
    run.split_path("val").unlink()
    assert main(["evaluate", str(tmp_path), "trainer=ddp", "trainer.accelerator=cpu"]) == 0
    assert len(set(images)) == 21
    np.testing.assert_array_equal(run.predictions("val").images, images)
    assert figures(run) == pytest.approx(alone, abs=1e-6)


def test_a_dead_rank_ends_the_job(tmp_path):
    process = start("train", *TINY, "trainer=ddp", "trainer.max_epochs=5000", f"hydra.run.dir={tmp_path}")
    wait_until(RunFolder(tmp_path).history_path.exists, process)
    ranks = with_command(process.pid, "spawn_main")
    os.kill(ranks[1], signal.SIGKILL)
    assert "processes died" in finish(process, 2)
    assert not Path(f"/proc/{ranks[0]}").exists()


def test_a_preempted_submitit_job_is_requeued_and_goes_on(tmp_path):
    settings = [*TINY, "trainer.max_epochs=15", "hydra/launcher=submitit_local"]
    process = start("train", "-m", *settings, f"hydra.sweep.dir={tmp_path / 'sweep'}")
    wait_until(lambda: any(tmp_path.rglob("history.csv")), process)
    (job,) = with_command(process.pid, "submitit.core._submit")
    for number in (signal.SIGCONT, signal.SIGTERM, signal.SIGUSR2):  # As Slurm sends them
        os.kill(job, number)
    finish(process)
    (run,) = RunFolder.below(tmp_path / "sweep")
    assert "Resuming at step" in "".join(log.read_text() for log in tmp_path.rglob("*_log.err"))
    assert_same_weights(run.path, train(tmp_path / "plain", "trainer.max_epochs=15").path)
