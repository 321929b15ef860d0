"""What release 351df57 stored still opens, and gives what it gave. `freeze_v1.py` wrote the files."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import yaml
from commands import assert_same_weights
from frozen import assert_as_released, stored_figures, thawed
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.data.label_files.splits import read_table_splits
from labelwise.metrics.precision_recall import ALL_FIGURES, precision_recall
from labelwise.runs.folder import RunFolder

FROZEN, WRITTEN_IN = Path(__file__).parent / "v1", "/tmp/labelwise-v1"
COMMANDS = json.loads((FROZEN / "commands.json").read_text())["commands"]
FINISHED = list(COMMANDS)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = thawed("v1", tmp_path, monkeypatch)
    shutil.copytree(home / "mine", home, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(home)
    return home


@pytest.mark.parametrize("name", FINISHED)
def test_a_model_loads_and_predicts_the_same(name):
    result = labelwise.load(f"runs/{name}").predict("ood/unseen")
    assert_as_released(name, lambda column: getattr(result, column))
    assert (result.a is None) == (name == "bce")
    assert main(["predict", f"runs/{name}", "ood/unseen", "--out", "out.parquet"]) == 0
    assert_as_released(name, pd.read_parquet("out.parquet").get, ["probability", "calibrated"])


def test_a_fitted_model_predicts_the_same():
    model = labelwise.load("runs/fitted")
    result = model.predict(np.load("expected/features.npy"))
    assert model.labels == ("x", "y", "z")
    assert_as_released("fitted", lambda column: getattr(result, column))


@pytest.mark.parametrize("name", FINISHED)
@pytest.mark.parametrize("from_images", [[], ["trainer.accelerator=cpu"]])
def test_a_run_evaluates_to_the_same_figures(name, from_images):
    assert main(["evaluate", f"runs/{name}", *from_images]) == 0
    val = np.load(FROZEN / f"runs/{name}/predictions/val.npz")
    gained = {f"val.{key}": value for key, value in precision_recall(val["logits"], val["targets"]).items()}
    assert len(gained) == len(ALL_FIGURES)
    found = stored_figures(f"runs/{name}")
    assert {key: found.pop(key) for key in gained} == pytest.approx(gained)
    assert found == pytest.approx(stored_figures(FROZEN / "runs" / name), abs=1e-4)
    assert not Path(f"runs/{name}/evaluations").exists()


@pytest.mark.parametrize("name", FINISHED)
def test_the_same_command_does_not_train_its_run_again(name, capsys):
    """Where today's defaults hold another estimator or more OOD scores, it is evaluated with those."""
    assert main(["train", *COMMANDS[name], f"hydra.run.dir=runs/{name}"]) == 0
    assert ("finished already" if name == "bce" else "trained already") in capsys.readouterr().err
    assert_same_weights(f"runs/{name}", FROZEN / "runs" / name)


@pytest.mark.parametrize(
    ("name", "whole", "step"),
    [("mid_epoch", "plug_ins", 6), ("epoch_end", "plug_ins", 4), ("unfinished_probe", "bce", 9)],
)
def test_an_unfinished_run_resumes_to_the_weights_of_the_whole_one(name, whole, step, capsys):
    assert main(["train", *COMMANDS[whole], f"hydra.run.dir=runs/{name}"]) == 0
    assert f"Resuming at step {step} of 12" in capsys.readouterr().err
    assert_same_weights(f"runs/{name}", f"runs/{whole}", tolerance=1e-3)
    resumed, unstopped = (pd.read_csv(f"runs/{run}/history.csv") for run in (name, whole))
    pd.testing.assert_frame_equal(resumed, unstopped, atol=1e-3)


def test_a_run_that_was_killed_after_its_last_step_is_finished():
    record = Path("runs/plug_ins/run.json")
    record.write_text(record.read_text().replace('"finished"', '"running"'))
    assert main(["train", *COMMANDS["plug_ins"], "hydra.run.dir=runs/plug_ins"]) == 0
    assert_same_weights("runs/plug_ins", FROZEN / "runs/plug_ins")


def test_keys_that_the_release_passed_over_do_not_make_a_run_damaged():
    path = Path("runs/bce/config.yaml")
    config = yaml.safe_load(path.read_text())
    config["recipe"]["epochs"], config["logger"]["name"], config["trainer"]["note"] = 3, "none", "mine"
    path.write_text(yaml.safe_dump(config))
    assert main(["evaluate", "runs/bce"]) == 0


def test_the_runs_are_reported_and_reviewed():
    assert main(["report", "runs", "--out", "report"]) == 0
    assert pd.read_csv("report/tables/runs.csv").Status.tolist() == ["finished"] * len(FINISHED)
    reported = pd.concat(map(pd.read_csv, Path("report/tables").glob("table2*.csv")))
    for name in FINISHED:
        assert np.isclose(reported.filter(like="mAP"), stored_figures(f"runs/{name}")["val.map"]).any()
    assert main(["review", "runs/plug_ins"]) == 0
    assert "digits" in Path("review.html").read_text()


@pytest.mark.parametrize("name", ["beta", "dinov2"])
def test_a_model_is_exported(name):
    assert main(["export", f"runs/{name}"]) == 0
    images = [Image.open(path).convert("RGB") for path in sorted(Path("ood/unseen").iterdir())]
    pixels = np.stack([image.resize((32, 32), Image.Resampling.BILINEAR) for image in images])
    inputs = {"pixels": pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255}
    session = onnxruntime.InferenceSession("model.onnx")
    assert_as_released(name, lambda column: session.run([column], inputs)[0], ["probability", "epistemic"])


def validation_images(run):
    return RunFolder(Path(run)).predictions("val").images.tolist()


def test_a_run_keeps_its_automatic_split_until_it_is_replaced(home, capsys):
    command, val = json.loads((FROZEN.with_name("v1_split") / "expected.json").read_text()).values()
    run = shutil.copytree(FROZEN.with_name("v1_split") / "run", home / "runs/lone_table")
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace(WRITTEN_IN, str(home)))
    for words, says in [
        (["train", *command], "Resuming at step 6"),
        (["train", *command], "finished already"),
    ]:
        assert main(words) == 0
        assert says in capsys.readouterr().err
    assert main(["evaluate", str(run), "trainer.accelerator=cpu"]) == 0
    assert validation_images(run) == val
    assert not (run / "evaluations").exists()

    assert main(["train", *command, "overwrite=true"]) == 0
    assert validation_images(run) == read_table_splits("digits/train.csv").val.images.tolist() != val


def test_its_training_images_are_known_in_a_corrected_folder_that_has_moved(home):
    own = [Path(image).name for image in validation_images("runs/dirichlet")]
    moved = Path("classes").rename("moved")
    (moved / "a/0.png").rename(moved / "b/0.png")
    assert main(["evaluate", "runs/dirichlet", f"data.root={home / moved}"]) == 0
    (results,) = Path("runs/dirichlet/evaluations").iterdir()
    assert sorted(Path(image).name for image in validation_images(results)) == sorted(own)
