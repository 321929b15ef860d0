import re
import shutil

import layouts
import numpy as np
import pytest
from commands import TINY, figures, refusal, train

import labelwise
from labelwise.cli.main import main
from labelwise.data.digits import read_digits
from labelwise.runs.folder import RunFolder


def test_with_no_override_nothing_changes(run):
    before = figures(run)
    assert main(["evaluate", str(run.path)]) == 0
    assert figures(run) == pytest.approx(before)


def test_another_estimator_changes_the_beta_and_not_the_ranking(run):
    before = run.metrics()["val"]
    assert main(["evaluate", str(run.path), "estimator=trained"]) == 0
    val, after = run.predictions("val"), run.metrics()["val"]
    assert after["map"] == before["map"]
    assert after["epistemic"] != before["epistemic"]
    np.testing.assert_allclose(
        labelwise.load(run.path).predict(val.manifest.path(0)).a, val.network.a[:1], rtol=1e-3
    )


def test_new_ood_sets_join_the_old_ones(run, tmp_path):
    layouts.class_folders(tmp_path / "ood", classes=["noise"])
    assert (
        main(["evaluate", str(run.path), "ood=folder", f"ood.root={tmp_path / 'ood'}", "ood.gradients=false"])
        == 0
    )
    assert run.metrics()["ood_sizes"] == {
        "held_out_digits": {"in": 101, "out": 51},
        "noise": {"in": 101, "out": 6},
    }


def test_other_data_leave_the_runs_own_results_alone(run):
    before = run.metrics()
    assert main(["evaluate", str(run.path), "data.val_images=33"]) == 0
    (other,) = (run.path / "evaluations").iterdir()
    assert RunFolder(other).metrics()["val"]["images"] == 33
    assert run.metrics() == before


def test_a_run_is_evaluated_after_its_images_moved(tmp_path):
    run = train(tmp_path / "run", f"data.root={tmp_path / 'here'}")
    (tmp_path / "here").rename(tmp_path / "there")
    assert main(["evaluate", str(run.path), "estimator=laplace"]) == 0
    assert main(["evaluate", str(run.path), f"data.root={tmp_path / 'there'}"]) == 0
    assert all(run.predictions(split).manifest.path(0).is_file() for split in ("train", "val"))


def test_a_corrected_table_is_measured_on_no_training_image(tmp_path, capsys):
    read_digits(root=tmp_path, train_images=80, val_images=9)
    run = RunFolder(tmp_path / "run")
    table = ["data=table", f"data.train={tmp_path / 'train.csv'}"]
    assert main(["train", *TINY[3:], *table, f"hydra.run.dir={run.path}"]) == 0
    fixed = layouts.write(
        tmp_path / "fixed.csv", (tmp_path / "train.csv").read_text().replace("one", "two", 9)
    )
    capsys.readouterr()
    assert main(["evaluate", str(run.path), f"data.train={fixed}"]) == 0
    assert main(["evaluate", str(run.path), "data=table", f"data.val={tmp_path / 'val.csv'}"]) == 0
    said = capsys.readouterr().err
    assert re.findall(r"(\d+) of (\d+) images", said) == [("19", "80"), ("9", "9")]
    assert "held out" not in said
    measured = [set(RunFolder(path).predictions("val").images) for path in run.path.glob("evaluations/*")]
    assert sorted(map(len, measured)) == [9, 19]
    assert set(run.predictions("val").images) in measured


def test_ood_results_outlive_an_evaluation_without_them(run):
    before = run.metrics()["ood"]
    assert main(["evaluate", str(run.path), "ood=none", "estimator=laplace"]) == 0
    assert run.metrics()["ood"] == before


def test_a_sweep_is_evaluated_past_a_damaged_run_and_an_unfinished_one(run, tmp_path, capsys):
    damaged, unfinished = (RunFolder(shutil.copytree(run, tmp_path / name)) for name in ("a", "b"))
    (damaged / "model.safetensors").write_bytes(b"")
    unfinished.update_record(status="running")
    message = refusal(capsys, "evaluate", tmp_path, "estimator=trained")
    assert f"Skipping {unfinished}" in message
    assert str(damaged) in message.partition("error: 1 of 2 runs")[2]
    assert [each.settings().estimator for each in (damaged, unfinished, run)] == ["delta", "delta", "trained"]


def test_training_settings_are_refused(run, capsys):
    assert "cannot change loss" in refusal(capsys, "evaluate", run.path, "loss=bce")
