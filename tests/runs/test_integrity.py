"""A run is whole or named as damaged, its results change all at once, and a user's files in it stay."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import layouts
import pytest
from commands import FEW_TREES, TINY, Command, figures, refusal, train

import labelwise
from labelwise.cli.main import main
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import read_tensors

WITH_OOD = [
    "ood=digits",
    "ood.images=5",
    "ood.scores.odin.steps=[0.004]",
    "ood.scores.mahalanobis.steps=[0.005]",
]
WITH_OOD += [FEW_TREES]
FILES = ["model.safetensors", "model.json", "metrics.json", "config.yaml", "run.json", "predictions/val.npz"]
FILES += ["predictions/train.npz", "predictions/ood/held_out_digits.npz"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("trained"), *WITH_OOD)


@pytest.fixture
def run(trained, tmp_path):
    return RunFolder(shutil.copytree(trained, tmp_path / "run"))


def estimators(run):
    """Whether each of the four kinds of file is the `trained` estimator's."""
    stored = [run.predictions(split) for split in ("val", "ood/held_out_digits")]
    return {
        read_tensors(run.path)[1]["estimator"] == "trained",
        run.settings().estimator == "trained",
        run.metrics()["val"]["epistemic"]
        == pytest.approx(float(stored[0].network.trained_beta.epistemic.mean())),
        *(each.a == pytest.approx(each.network.a.numpy(), rel=1e-4) for each in stored),
    }


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: os.truncate(path, path.stat().st_size // 2)])
def test_a_damaged_run_is_never_called_finished(run, capsys, name, spoil):
    spoil(run / name)
    cause = Path(name).name if run.exists else "is not a run folder, yet holds checkpoint.pt"
    assert cause in refusal(capsys, "train", *TINY, *WITH_OOD, f"hydra.run.dir={run}")


def test_a_damaged_run_is_replaced_on_request_and_reported_as_damaged(run, tmp_path):
    from labelwise.report.runs import find_runs

    (run / "model.safetensors").unlink()
    assert "lacks model.safetensors" in find_runs([run.path])[1][0]
    os.truncate(run / "config.yaml", 100)
    train(run.path, "overwrite=true")
    assert len(labelwise.load(run).labels) == 8


def test_a_config_that_is_cut_off_anywhere_gets_one_message(run, capsys):
    content = (run / "config.yaml").read_bytes()
    line_ends = itertools.accumulate(map(len, content.splitlines(keepends=True)[:-1]))
    for length in [*line_ends, *range(0, len(content) - len("csv\n"), 37)]:
        (run / "config.yaml").write_bytes(content[:length])
        with pytest.raises(labelwise.LabelwiseError, match=r"config\.yaml is missing or damaged"):
            run.settings()
    for command in (["evaluate", run], ["review", run], ["report", run, "--out", run / "report"]):
        assert "config.yaml is missing or damaged" in refusal(capsys, *command)


def test_overwrite_removes_the_old_results_and_no_file_of_the_users(run):
    assert main(["evaluate", str(run), "data.val_images=22", "ood.gradients=false"]) == 0
    (evaluation,) = run.path.glob("evaluations/*")
    names = ["predictions/mine.csv", "predictions/ood/mine.npz", "evaluations/notes.txt", "logs/mine.txt"]
    names += [f"evaluations/{evaluation.name}/mine.txt", "evaluations/site-20260101/metrics.json"]
    mine = {layouts.write(run / name, "{}") for name in names}
    assert main(["evaluate", str(run), "ood.gradients=false"]) == 0
    train(run.path, "overwrite=true")
    left = {path for folder in ("predictions", "evaluations") for path in (run / folder).rglob("*.*")}
    assert left | {run / "logs/mine.txt"} == mine | {run.split_path("train"), run.split_path("val")}
    assert all(path.read_text() == "{}" for path in mine)


def test_an_evaluation_that_is_killed_at_any_rename_leaves_all_or_nothing(trained, tmp_path):
    outcomes = []
    for moment in (
        "val.npz",
        ".update",
        "model.safetensors:2",
        "config.yaml:2",
        "val.npz:2",
        ".partial-update",
    ):
        run = RunFolder(shutil.copytree(trained, tmp_path / moment))
        Command("evaluate", run, "estimator=trained", killed_at_renaming=moment).finish(-signal.SIGKILL)
        (is_new,) = estimators(run)
        labelwise.load(run)  # Any command completes or drops the update.
        assert not (run.path / ".update").exists()
        assert estimators(run) == {is_new}
        outcomes.append(is_new)
    assert outcomes == [False] * 3 + [True] * 3


def test_evaluate_replaces_no_file_that_it_has_mapped(run, monkeypatch):
    """Windows refuses to."""
    replace = os.replace

    def as_on_windows(source, target):
        if str(target) in Path("/proc/self/maps").read_text():
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    model = labelwise.load(run)
    assert main(["evaluate", str(run), "estimator=trained"]) == 0
    assert estimators(run) == {True}
    assert len(model.labels) == 8


@pytest.mark.parametrize(("name", "is_new"), [("model.safetensors", False), ("metrics.json", True)])
def test_a_file_that_another_program_holds_leaves_no_mixture(run, monkeypatch, capsys, name, is_new):
    replace = os.replace

    def held(source, target):
        if Path(target) == run.path / name:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)
    assert f"Cannot write {run.path / name}" in refusal(capsys, "evaluate", run, "estimator=trained")
    assert estimators(run) == {is_new}


@pytest.mark.parametrize("link", [".update", ".update/predictions", "predictions/ood", "logs"])
def test_a_link_that_came_with_a_run_leads_to_no_file_of_the_users(run, tmp_path, link):
    names = ["config.yaml", "val.npz", "held_out_digits.npz", "version_0/metrics.csv"]
    mine = [layouts.write(tmp_path / "mine" / name, "mine") for name in names]
    layouts.write(run.path / ".update/predictions/ood/val.npz", "theirs")
    shutil.rmtree(run.path / link)
    (run.path / link).symlink_to(tmp_path / "mine")
    labelwise.load(run)
    main(["train", *TINY, *WITH_OOD, "overwrite=true", f"hydra.run.dir={run}"])
    assert [path.read_text() for path in mine] == ["mine"] * 4


@pytest.mark.parametrize(
    "mistake",
    ["+trainer.val_check_interval=99", "callbacks=early_stopping callbacks.early_stopping.monitor=mAP"],
)
def test_a_refused_overwrite_loses_nothing(run, capsys, mistake):
    refusal(capsys, "train", *TINY, "overwrite=true", *mistake.split(), f"hydra.run.dir={run}")
    assert len(labelwise.load(run).labels) == 8


def test_tuned_scores_outlive_their_images(tmp_path, capsys):
    run = train(tmp_path / "run", *WITH_OOD, f"data.root={tmp_path / 'here'}")
    before, tuned = run.metrics(), run.predictions("val").scores
    assert tuned["odin"] != pytest.approx(tuned["maxlogit"])
    (tmp_path / "here").rename(tmp_path / "there")
    assert main(["evaluate", str(run), "estimator=laplace"]) == 0
    assert run.metrics()["ood"] == before["ood"]
    assert sorted(run.metrics()["ood_notes"]) == sorted(before["ood_notes"])
    assert run.predictions("val").scores["odin"].tolist() == tuned["odin"].tolist()

    kept = figures(run)
    layouts.class_folders(tmp_path / "ood", classes=["noise"])
    for change in (["ood.scores.odin.steps=[0.001]"], ["ood=folder", f"ood.root={tmp_path / 'ood'}"]):
        assert "ood.gradients=false" in refusal(capsys, "evaluate", run, *change)
    assert figures(run) == kept
    assert main(["evaluate", str(run), f"data.root={tmp_path / 'there'}"]) == 0
    assert run.predictions("val").scores["odin"] == pytest.approx(tuned["odin"], abs=1e-5)
