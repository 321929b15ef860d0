import json
import shutil
import subprocess
import sys

import layouts
import numpy as np
import pytest
from commands import REPOSITORY, TINY, refusal, train
from sklearn.metrics import average_precision_score

import labelwise
from labelwise.cli.main import main
from labelwise.runs.folder import RunFolder

CONF = REPOSITORY / "conf"
OPTIONS = [f"{path.parent.name}={path.stem}" for path in sorted(CONF.glob("*/*.yaml"))]


@pytest.mark.parametrize("option", OPTIONS)
def test_every_config_composes(option, capsys):
    assert main(["train", option, "--cfg", "job"]) == 0
    assert "batch_size" in capsys.readouterr().out


def test_help_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "labelwise", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "evaluate" in result.stdout
    assert "torch" not in result.stderr


def test_the_run_folder_opens_with_numpy_and_agrees_with_its_metrics(digits_run):
    stored, metrics = np.load(digits_run / "predictions" / "val.npz"), RunFolder(digits_run).metrics()
    assert metrics["val"]["map"] == pytest.approx(
        average_precision_score(stored["targets"], stored["logits"])
    )
    assert metrics["val"]["map"] > 0.7
    assert metrics["val"]["aleatoric"] + metrics["val"]["epistemic"] == pytest.approx(metrics["val"]["total"])
    np.testing.assert_allclose(np.log(stored["a"] / stored["b"]), stored["logits"], atol=1e-4)


def test_a_moved_model_predicts_what_the_run_stored(digits_run, tmp_path):
    for name in ("model.json", "model.safetensors"):
        shutil.copy(digits_run / name, tmp_path)
    val = RunFolder(digits_run).predictions("val")
    result = labelwise.load(tmp_path).predict([val.manifest.path(row) for row in range(5)])
    np.testing.assert_allclose(result.a, val.a[:5], rtol=1e-3)


@pytest.mark.parametrize("name", ["run.json", "model.json", "model.safetensors"])
def test_a_damaged_run_is_refused_by_name(digits_run, tmp_path, name):
    path = shutil.copytree(digits_run, tmp_path / "run") / name
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    with pytest.raises(labelwise.LabelwiseError, match=f"{name} is .*damaged"):
        labelwise.load(path.parent)


@pytest.mark.parametrize("name", ["run.json", "model.json"])
def test_a_newer_format_is_refused_by_name(digits_run, tmp_path, name):
    path = shutil.copytree(digits_run, tmp_path / "run") / name
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(labelwise.LabelwiseError, match=f"{name} has format version 99"):
        labelwise.load(path.parent)


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("trainer.max_epoch=2", "Did you mean trainer.max_epochs?"),
        ("los=bce", "Did you mean loss?"),
        ("loss=type2", "loss=type2 is not known. Choose one of asl, bce,"),
        ("backbone=resnet19", "not a timm model. Did you mean resnet1"),
        ("estimator=best", "estimator=best is not known"),
        ("recipe.batch_size=many", "recipe.batch_size"),
        ("trainer.max_epochs=0", "trainer.max_epochs=0 is too small"),
        ("ood=folder", "ood.root needs a value"),
        ("loss=dirichlet", "exactly one for each image"),
        ("overwrite=no", "must be true or false"),
        ("recipe.momentum=1.5", "below 1"),
        ("seed=0,1", "-m"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_folder(override, words, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert words in refusal(capsys, "train", *TINY, override)
    assert not list(tmp_path.glob("outputs/*"))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda root: (root / "ImageSets/Main/val.txt").write_text(""), "val"),
        (lambda root: min((root / "JPEGImages").iterdir()).unlink(), "1 missing"),
        (lambda root: min((root / "JPEGImages").iterdir()).write_text("oops"), "1 broken"),
    ],
)
def test_bad_data_is_refused_before_training(tmp_path, capsys, spoil, words):
    layouts.voc(tmp_path)
    spoil(tmp_path / "VOC2012")
    assert words in refusal(capsys, "train", f"data.root={tmp_path}", f"hydra.run.dir={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_the_same_command_finds_its_run_whatever_the_workers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *TINY]) == main(["train", *TINY, "trainer.workers=1"]) == 0
    (run,) = RunFolder.below(tmp_path)
    assert run.path.name.startswith("digits-tiny-typeii-demo-seed0-")
    assert capsys.readouterr().err.count("Training on") == 1


def test_a_run_is_never_replaced_unasked(tmp_path, capsys):
    root, run = tmp_path / "Fotos (día 1), a", tmp_path / "run"
    layouts.class_folders(root, images=10)
    command = [
        "train",
        *TINY[3:],
        "data=folder",
        f"data.root={root}",
        "loss=dirichlet",
        f"hydra.run.dir={run}",
    ]
    assert main(command) == 0
    assert RunFolder(run).predictions("val").predicted.sum(1).tolist() == [1] * 4
    mine = layouts.write(run / "notes.txt", "mine")
    assert "seed=0 (now 1)" in refusal(capsys, *command, "seed=1")
    layouts.write_images(root / "cat", ["new.jpg"])
    assert "images or labels have changed" in refusal(capsys, *command)
    assert main([*command, "overwrite=true"]) == 0
    assert sum(RunFolder(run).record()["sizes"].values()) == 21
    assert mine.exists()


def test_overwrite_resumes_its_own_start_and_spares_a_users_folder(tmp_path, capsys):
    train(tmp_path / "run").update_record(status="running")
    train(tmp_path / "run", "overwrite=true")
    assert "Resuming" in capsys.readouterr().err
    mine = layouts.write(tmp_path / "mine/predictions/mine.csv", "mine")
    assert "not a run folder" in refusal(
        capsys, "train", *TINY, "overwrite=true", f"hydra.run.dir={tmp_path}/mine"
    )
    assert mine.exists()


def test_paths_mean_what_they_would_to_a_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert main(["train", *TINY, "data.root=2024_01", "hydra.run.dir=~/1.10"]) == 0
    assert RunFolder(tmp_path / "home/1.10").config()["data"]["root"] == str(tmp_path / "2024_01")
    (tmp_path / "2024_01/train.csv").rename("blob")
    (tmp_path / "2024_01/train.csv").symlink_to(tmp_path / "blob")
    assert main(["train", *TINY[3:], "data=table", "data.train=2024_01/train.csv"]) == 0


def test_a_head_with_no_beta_reports_no_uncertainty_under_the_papers_estimator(tmp_path):
    metrics = train(tmp_path, "loss=bce", "estimator=trained").metrics()["val"]
    assert metrics["epistemic"] is None
    assert metrics["total"] > 0


@pytest.mark.sample
def test_the_probe_reaches_its_map_on_the_coco_sample(sample_data, tmp_path):
    settings = ["data=coco", f"data.root={sample_data / 'coco'}", "backbone=resnet18", "recipe=probe"]
    assert main(["train", *settings, f"hydra.run.dir={tmp_path}"]) == 0
    assert RunFolder(tmp_path).metrics()["val"]["map"] == pytest.approx(0.529, abs=0.003)
