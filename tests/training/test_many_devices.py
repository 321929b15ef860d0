"""Real processes on gloo, and submitit's local launcher."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import (
    FEW_TREES,
    REPOSITORY,
    TINY,
    Command,
    assert_same_weights,
    callback,
    descendants,
    figures,
    free_port,
    refusal,
    starting_quickly,
    train,
)

from labelwise.runs.folder import RunFolder

# Batch norm sees one device's images alone, so it is frozen where runs must agree.
SUMMED = [
    "recipe.freeze_batch_norm_after=0",
    "recipe.reduction=sum",
    "recipe.optimizer=sgd",
    "recipe.batch_size=15",
    "recipe.backbone_lr=1e-3",
]


def with_command(pid, text):
    return [child for child in descendants(pid) if text in Path(f"/proc/{child}/cmdline").read_text()]


def as_torchrun_starts(*arguments):
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": free_port(),
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
    }
    each = [shared | {"RANK": rank, "LOCAL_RANK": rank, "GROUP_RANK": "0"} for rank in "01"]
    return [Command(*arguments, env=os.environ | environment) for environment in each]


def as_srun_starts(node):
    """What `srun --nodes=2` sets. There is no SLURM_NTASKS_PER_NODE."""
    shared = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "2", "SLURM_NODELIST": "127.0.0.1", "SLURM_LOCALID": "0"}
    return shared | {"SLURM_NODEID": node, "SLURM_PROCID": node}


def test_two_nodes_take_the_same_steps_as_one_process(tmp_path):
    """One is started by hand, and the other by srun."""
    command = ["train", *TINY, *SUMMED, "trainer.num_nodes=2", f"hydra.run.dir={tmp_path / 'two'}"]
    meeting = os.environ | {"MASTER_PORT": free_port()}
    each = [{"MASTER_ADDR": "127.0.0.1", "NODE_RANK": "0"}, as_srun_starts("1")]
    nodes = [Command(*command, env=meeting | variables) for variables in each]
    first, second = (node.finish() for node in nodes)
    assert "Epoch 2/2" in first
    assert "Epoch" not in second
    assert RunFolder(tmp_path / "two").record()["device"].startswith("2 × cpu")
    train(tmp_path / "one", *SUMMED)
    assert_same_weights(tmp_path / "one", tmp_path / "two", tolerance=1e-4)
    one, two = (pd.read_csv(tmp_path / name / "history.csv") for name in ("one", "two"))
    pd.testing.assert_frame_equal(one, two, atol=1e-4)


def test_more_than_one_slurm_task_a_node_is_refused(tmp_path, capsys, monkeypatch):
    for name, value in (as_srun_starts("0") | {"SLURM_NTASKS": "8"}).items():
        monkeypatch.setenv(name, value)
    assert "one Slurm task a node" in refusal(
        capsys, "train", *TINY, "trainer.num_nodes=2", f"hydra.run.dir={tmp_path}"
    )


def test_each_job_of_a_sweep_runs_once_under_ddp(tmp_path):
    probe = ["recipe=probe", "recipe.size=32", "recipe.head_lr=0.01", "loss=bce,typeii"]
    output = Command("train", "-m", *TINY, *probe, "trainer=ddp", f"hydra.sweep.dir={tmp_path}").finish()
    assert output.count("Training on") == 2
    runs = RunFolder.below(tmp_path)
    assert [(run.status, run.record()["device"][:7]) for run in runs] == [("finished", "2 × cpu")] * 2


def test_evaluation_on_two_processes_counts_each_image_once(tmp_path):
    run = train(tmp_path, "ood=digits", "ood.images=3", FEW_TREES, "ood.gradients=false")
    alone, images = figures(run), run.predictions("val").images
    run.split_path("val").unlink()
    for rank in as_torchrun_starts("evaluate", tmp_path, "trainer=ddp", "trainer.accelerator=cpu"):
        rank.finish()
    assert len(set(images)) == 21
    np.testing.assert_array_equal(run.predictions("val").images, images)
    assert figures(run) == pytest.approx(alone, abs=1e-6)


def test_a_network_with_an_unused_parameter_trains_on_two_processes(tmp_path):
    dinov2 = ["backbone=dinov2_small", f"backbone.weights={REPOSITORY / 'tests/released/v1/dinov2'}"]
    spatial = ["head=spatial", "recipe.size=32"]
    for rank in as_torchrun_starts("train", *TINY, *dinov2, *spatial, f"hydra.run.dir={tmp_path}"):
        rank.finish()
    assert RunFolder(tmp_path).status == "finished"


def test_two_processes_share_out_the_patches_and_train_the_same_spatial_head(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "cache"))
    spatial = ["head=spatial", "recipe=tagger", "recipe.size=32", "recipe.shortest_epoch=0"]
    for rank in as_torchrun_starts("train", *TINY, *spatial, f"hydra.run.dir={tmp_path / 'two'}"):
        rank.finish()
    train(tmp_path / "one", *spatial)
    assert len(list(tmp_path.rglob("*.patches"))) == 2
    assert_same_weights(tmp_path / "one", tmp_path / "two", tolerance=1e-3)


def test_callbacks_and_signals_work_on_two_processes(tmp_path):
    """With batch norm training, the logged mAP is still that of the saved model, over every image."""
    watching = [*callback("Hold", step=5, folder=tmp_path), *callback("Record", path=tmp_path / "seen.json")]
    lightning = ["callbacks=[early_stopping,best_checkpoint,rate_monitor]", "logger=tensorboard"]
    command = ["train", *TINY, *watching, *lightning, f"hydra.run.dir={tmp_path}"]
    first, second = as_torchrun_starts(*command)
    first.wait_until((tmp_path / "held").exists)
    os.kill(second.pid, signal.SIGTERM)
    (tmp_path / "go").touch()
    assert "saved at step" in first.finish(143)
    second.finish(143)
    for rank in as_torchrun_starts(*command):
        rank.finish()
    history = pd.read_csv(tmp_path / "history.csv").val_map
    assert json.loads((tmp_path / "seen.json").read_text())["epochs"][-1]["val/map"] == pytest.approx(
        history[1]
    )
    assert RunFolder(tmp_path).metrics()["val"]["map"] == pytest.approx(history.max(), abs=1e-6)


def test_a_dead_rank_ends_the_job(tmp_path):
    process = Command(
        "train", *TINY, "trainer=ddp", *callback("Hold", step=2, folder=tmp_path), f"hydra.run.dir={tmp_path}"
    )
    process.wait_until((tmp_path / "held").exists)
    first, second = with_command(process.pid, Path(f"/proc/{process.pid}/cmdline").read_text())
    os.kill(second, signal.SIGKILL)
    (tmp_path / "go").touch()
    assert "processes died" in process.finish(2)
    assert not Path(f"/proc/{first}").exists()


def test_a_preempted_submitit_job_is_requeued_and_goes_on(tmp_path):
    settings = [*TINY, *callback("Hold", step=5, folder=tmp_path), "hydra/launcher=submitit_local"]
    process = Command(
        "train", "-m", *settings, f"hydra.sweep.dir={tmp_path / 'sweep'}", env=starting_quickly()
    )
    process.wait_until((tmp_path / "held").exists)
    (job,) = with_command(process.pid, "submitit.core._submit")
    for number in (signal.SIGCONT, signal.SIGTERM, signal.SIGUSR2):  # As Slurm sends them
        os.kill(job, number)
    (tmp_path / "go").touch()
    process.finish()
    (run,) = RunFolder.below(tmp_path / "sweep")
    assert "Resuming at step 6" in "".join(log.read_text() for log in tmp_path.rglob("*_log.err"))
    assert_same_weights(run.path, train(tmp_path / "plain").path)
