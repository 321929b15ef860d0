"""A run folder is data: nothing that it names is run unless it is labelwise's or the user's own."""

import contextlib
import json
import shutil
import sys

import layouts
import pytest
import yaml
from commands import REPOSITORY, refusal

import labelwise
from labelwise import plugins
from labelwise.cli.main import main

DETECTOR = """
from pathlib import Path
from labelwise.ood import Detector
import os

Path("imported").touch()

class Norm(Detector):
    def __init__(self, helper=None):
        pass

    def score(self, outputs):
        return outputs.features.norm(dim=1)
"""
MAKES_A_FOLDER = {"_target_": "os.makedirs", "name": "ran"}
KNN = "labelwise.ood.knn.NearestNeighbours"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for name in [name for name in sys.modules if name.split(".")[0] in ("norms", "run", "marking")]:
        del sys.modules[name]


def store(run, group, **entries):
    config = yaml.safe_load((run / "config.yaml").read_text())
    (config.setdefault(group, {}) if group != "scores" else config["ood"]["scores"]).update(entries)
    (run / "config.yaml").write_text(
        yaml.safe_dump(config).replace("PAIRS", f"!!pairs [a: {MAKES_A_FOLDER}]")
    )


def describe(run, **backbone):
    description = json.loads((run / "model.json").read_text())
    description["backbone"] |= backbone
    (run / "model.json").write_text(json.dumps(description))


@pytest.mark.parametrize(
    "entry",
    [
        MAKES_A_FOLDER,
        MAKES_A_FOLDER | {"_target_": "labelwise.atomic.os.makedirs"},
        {"_target_": "labelwise.data.digits.read_digits", "root": "ran"},
        {"_target_": KNN, "neighbours": MAKES_A_FOLDER},
        {"_target_": KNN, "a": MAKES_A_FOLDER, "a._target_": float("nan")},
        {"_target_": KNN, "neighbours": "PAIRS"},
        {"_target_": KNN, "_args_": [MAKES_A_FOLDER]},
        {"_target_": KNN, "neighbours": "${oc.create:{_target_: os.makedirs, name: ran}}"},
        {"_target_": KNN, "neighbours": r"\${oc.create:{_target_: os.makedirs, name: ran}}"},
    ],
)
def test_a_stored_score_that_is_no_detector_is_not_called(run, tmp_path, capsys, entry):
    store(run, "scores", mine=entry)
    for overrides in ([], ["ood=none"], ["ood.scores.knn.neighbours=3"]):
        assert "give ood.scores.mine." in refusal(capsys, "evaluate", run, *overrides)
    assert not (tmp_path / "ran").exists()


def test_a_refused_score_can_be_dropped(run):
    store(run, "scores", mine=MAKES_A_FOLDER)
    assert main(["evaluate", str(run), "~ood.scores.mine"]) == 0


def test_train_does_not_trust_the_run_that_it_evaluates_again(run, tmp_path):
    store(run, "scores", mine=MAKES_A_FOLDER)
    same = [word for word in run.record()["overrides"] if not word.startswith("ood.")]
    with pytest.raises(labelwise.LabelwiseError, match="makedirs"):
        labelwise.train(*same, "ood=none", "estimator=laplace", f"hydra.run.dir={run}")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("group", ["data", "ood"])
@pytest.mark.parametrize("target", ["os.makedirs", "labelwise.atomic.os.makedirs", "labelwise.cli.main.main"])
def test_a_stored_reader_must_be_one(run, capsys, group, target):
    store(run, group, _target_=target)
    assert f"give {group}._target_" in refusal(capsys, "evaluate", run, f"{group}.root=ran")


def test_a_users_detector_is_found_in_the_working_folder_or_the_config_dir(
    run, tmp_path, capsys, monkeypatch
):
    store(run, "scores", norm={"_target_": "norms.Norm"})
    layouts.write(tmp_path / "installed/norms.py", DETECTOR)
    monkeypatch.syspath_prepend(tmp_path / "installed")
    assert "--config-dir" in refusal(capsys, "evaluate", run)
    assert not (tmp_path / "imported").exists()
    assert main(["evaluate", str(run), "--config-dir", "installed"]) == 0
    assert main(["evaluate", str(run), "ood.scores.norm._target_=norms.Norm"]) == 0
    monkeypatch.chdir("installed")
    assert main(["evaluate", str(run)]) == 0
    assert "norm" in run.metrics()["ood"]["held_out_digits"]
    store(run, "scores", norm=MAKES_A_FOLDER | {"_target_": "norms.os.makedirs"})
    assert "not a subclass" in refusal(capsys, "evaluate", run)


@pytest.mark.parametrize(("working_folder", "target"), [(".", "run.norms.Norm"), ("run", "norms.Norm")])
def test_code_that_came_with_the_run_is_not_the_users(
    run, tmp_path, capsys, monkeypatch, working_folder, target
):
    store(run, "scores", norm={"_target_": target})
    layouts.write(run / "norms.py", DETECTOR)
    monkeypatch.chdir(working_folder)
    assert "--config-dir" in refusal(capsys, "evaluate", run)
    assert not list(tmp_path.rglob("imported"))


def test_code_beside_a_linked_run_is_not_the_users(run, tmp_path, capsys):
    layouts.write(run / "norms.py", DETECTOR)
    (tmp_path / "home").mkdir()
    (tmp_path / "home/marking").symlink_to(tmp_path)
    store(run, "scores", norm={"_target_": "marking.run.norms.Norm"})
    with contextlib.chdir(tmp_path / "home"):
        assert "--config-dir" in refusal(capsys, "evaluate", "marking/run")


def test_a_run_folder_is_never_searched_for_imports(run):
    with contextlib.chdir(run / "predictions"), plugins.importing_from():
        assert str(run / "predictions") not in sys.path


def test_hydras_own_keys_in_a_stored_config_are_not_obeyed(run, tmp_path, monkeypatch):
    layouts.write(tmp_path / "installed/marking/__init__.py", "open('imported', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path / "installed")
    store(run, "hydra", searchpath=["pkg://marking"])
    assert main(["evaluate", str(run)]) == 0
    assert not (tmp_path / "imported").exists()


def test_a_model_imports_only_the_users_own_module(tmp_path, capsys, monkeypatch):
    frozen = REPOSITORY / "tests/released/v1"
    run = shutil.copytree(frozen / "runs/plug_ins", tmp_path / "run")
    code = (frozen / "mine/narrow.py").read_text().replace("narrow_resnet", "marked_resnet")
    layouts.write(tmp_path / "installed/marking.py", f"{code}\nopen('imported', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path / "installed")
    describe(run, model="marked_resnet", module="marking")
    predict = ["predict", str(run), str(frozen / "ood"), "--out", "out.csv"]
    assert "--config-dir" in refusal(capsys, *predict)
    with pytest.raises(labelwise.LabelwiseError, match="import it first"):
        labelwise.load(run)
    assert not (tmp_path / "imported").exists()
    assert main([*predict, "--config-dir", "installed"]) == 0
    assert len(labelwise.load(run).labels) == 8


@pytest.mark.parametrize(
    ("model", "option"), [("resnet18", "checkpoint_path"), ("facebook/dinov2-small", "attn_implementation")]
)
def test_a_backbones_options_come_from_a_known_list(run, model, option):
    describe(run, model=model, options={option: "theirs"})
    with pytest.raises(labelwise.LabelwiseError, match=f"does not pass on: {option}. Remove"):
        labelwise.load(run)
