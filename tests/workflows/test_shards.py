"""`predict --shard-size`: each image exactly once, whoever writes it and whenever a process dies."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from commands import REPOSITORY, Command, free_port, refusal

from labelwise.cli.main import main
from labelwise.data.images import BrokenImageError
from labelwise.inference.shards import Shard
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.folder import RunFolder


@pytest.fixture
def command(digits_run, tmp_path):
    """For eleven images in four shards."""
    (tmp_path / "images").mkdir()
    for row, path in enumerate(RunFolder(digits_run).predictions("val").manifest.paths()[:11]):
        shutil.copy(path, tmp_path / f"images/{row:02}.png")
    return ["predict", str(digits_run), str(tmp_path / "images"), "--recall", "0.8", "--device", "cpu"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "tags.parquet"


@pytest.fixture
def sharded(command, out):
    return [*command, "--out", str(out), "--shard-size", "3"]


def assert_as_one_file(command, out):
    whole = out.with_name("whole.parquet")
    main([*command, "--out", str(whole), "--overwrite"])
    pd.testing.assert_frame_equal(pd.read_parquet(out), pd.read_parquet(whole), rtol=1e-3)


def written(out):
    return {path.name: path.stat().st_ino for path in out.glob("part-*")}


def test_shards_hold_and_say_what_one_file_does(command, sharded, out, capsys):
    assert main(sharded) == 0
    summary = capsys.readouterr().out
    assert len(written(out)) == 4
    assert_as_one_file(command, out)
    assert capsys.readouterr().out.replace("whole.parquet", out.name) == summary


@pytest.mark.parametrize("fatal", ["part-000002.parquet", "_part-000002.json"])
def test_it_goes_on_after_a_kill(command, sharded, out, fatal):
    Command(*sharded, killed_at_renaming=fatal).finish(-signal.SIGKILL)
    for name in ("part-000000.parquet", "part-000001.parquet"):
        os.link(out / name, out.with_name(name))
    assert main(sharded) == 0
    assert [(out / path.name).samefile(path) for path in out.parent.glob("part-*")] == [True, True]
    assert not list(out.glob(".partial*"))
    assert_as_one_file(command, out)


def test_torchrun_shares_the_shards(command, sharded, out):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    done = subprocess.run([*torchrun, *meeting, "-m", "labelwise", *sharded], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Finished ") == 4
    assert "Images: 11." in done.stdout
    assert_as_one_file(command, out)


def test_a_task_of_srun_takes_its_share_and_a_batch_script_the_rest(
    command, sharded, out, monkeypatch, capsys
):
    monkeypatch.setenv("SLURM_NTASKS", "3")
    monkeypatch.setenv("SLURM_PROCID", "0")
    with monkeypatch.context() as step:
        step.setenv("SLURM_STEP_NUM_TASKS", "3")
        assert main(sharded) == 0
    assert "still to come" in capsys.readouterr().out
    assert sorted(written(out)) == ["part-000000.parquet", "part-000003.parquet"]
    assert main(sharded) == 0
    assert_as_one_file(command, out)


def test_only_the_shard_of_a_mended_image_or_a_deleted_one_is_done_again(command, sharded, out, capsys):
    broken = {path: path.read_bytes() for path in Path(command[2]).glob("0[2-5].png")}
    for path in broken:
        path.write_bytes(b"not an image")
    assert main(sharded) == main(sharded) == 1
    assert len(written(out)) == 3
    assert_as_one_file(command, out)
    for path, content in broken.items():
        path.write_bytes(content)
    (out / "part-000003.parquet").unlink()
    capsys.readouterr()
    assert main(sharded) == 0
    assert [line[-10] for line in capsys.readouterr().err.splitlines() if "Finished" in line] == list("013")
    assert_as_one_file(command, out)


def test_another_job_is_refused_and_overwriting_spares_other_files(command, sharded, out, capsys):
    assert main(sharded) == 0
    (out / "_part-2-corrected.json").write_text("mine")
    before = written(out)
    assert "its promise" in refusal(capsys, *sharded, "--precision", "0.7")
    assert "its shard size" in refusal(capsys, *sharded[:-1], "5")
    other = REPOSITORY / "tests/released/v1/runs/beta"
    assert "its model" in refusal(capsys, "predict", other, *sharded[2:])
    for path in Path(command[2]).glob("0[0-5].png"):
        path.unlink()
    assert "its image list" in refusal(capsys, *sharded)
    assert written(out) == before
    assert main([*sharded, "--overwrite"]) == 0
    assert (out / "_part-2-corrected.json").read_text() == "mine"
    assert_as_one_file(command, out)


def test_a_place_or_size_that_will_not_do_is_refused(sharded, out, capsys):
    assert "at least 1" in refusal(capsys, *sharded[:-1], "0")
    out.write_text("mine")
    assert "is a file" in refusal(capsys, *sharded, "--overwrite")
    out.unlink()
    out.mkdir()
    (out / "part-000000.parquet").write_text("another program's")
    assert "holds other files" in refusal(capsys, *sharded, "--overwrite")


def test_an_image_that_failed_for_a_passing_cause_is_tried_again(command, sharded, out, monkeypatch, capsys):
    pixels = Preprocessing.pixels

    def failing(self, path):
        if path.name == "04.png":
            raise BrokenImageError(f"{path}: Input/output error")
        return pixels(self, path)

    with monkeypatch.context() as outage:
        outage.setattr(Preprocessing, "pixels", failing)
        assert main(sharded) == main(sharded) == 1
    assert capsys.readouterr().err.count("04.png: Input/output error") == 2
    assert main(sharded) == 0
    assert_as_one_file(command, out)


@pytest.fixture
def meanwhile(monkeypatch):
    """Does something once, while the first shard is being finished."""

    def schedule(event):
        def finish(shard, receipt):
            monkeypatch.undo()
            event()
            shard.finish(receipt)

        monkeypatch.setattr(Shard, "finish", finish)

    return schedule


def test_a_job_that_is_overtaken_stops_and_its_shard_does_not_count(command, sharded, out, meanwhile, capsys):
    meanwhile(lambda: main([*sharded, "--overwrite"]))
    assert "Another job" in refusal(capsys, *sharded, "--precision", "0.7")
    assert main(sharded) == 0
    assert capsys.readouterr().err.count("Finished ") == 1
    assert_as_one_file(command, out)


@pytest.mark.parametrize(
    ("name", "cause"), [("00.png", "Repeat the command"), ("001.png", "added or removed")]
)
def test_images_that_change_during_the_job_are_noticed(command, sharded, meanwhile, capsys, name, cause):
    meanwhile(lambda: shutil.copy(Path(command[2], "10.png"), Path(command[2], name)))
    assert cause in refusal(capsys, *sharded)


def test_each_shard_of_label_studio_tasks_is_a_whole_file(command, tmp_path):
    out = tmp_path / "tasks.json"
    assert main([*command, "--out", str(out), "--shard-size", "8"]) == 0
    assert [len(json.loads(path.read_text())) for path in sorted(out.glob("part-*"))] == [8, 3]
    assert (out / "_tasks.config.xml").is_file()
