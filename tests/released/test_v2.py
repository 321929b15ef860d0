"""What release 4d588b4 stored still opens, and gives what it gave. `freeze_v2.py` wrote the files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import assert_same_weights
from frozen import RELEASED, assert_as_released, thawed

import labelwise
from labelwise.cli.main import main
from labelwise.labelling import answer_files
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model

COMMANDS, HELD_OUT = json.loads((RELEASED / "v2/commands.json").read_text()).values()
COLUMNS = ("probability", "calibrated", "predicted", "a", "b", "epistemic", "familiarity", "is_ood")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return thawed("v2", tmp_path, monkeypatch)


def validation_images(run):
    return RunFolder(Path(run)).predictions("val").images.tolist()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_model_predicts_the_same(name):
    result = labelwise.load(f"runs/{name}", float32=True).predict("new")
    assert_as_released(name, lambda column: getattr(result, column), COLUMNS)


@pytest.mark.parametrize("name", ["fitted", "fitted_on_logits"])
def test_a_fitted_model_predicts_the_same(name):
    inputs = list(np.load("expected/inputs.npz").values())[: 1 + name.endswith("logits")]
    result = labelwise.load(f"runs/{name}").predict(*inputs)
    assert_as_released(name, lambda column: getattr(result, column), COLUMNS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_is_found_finished_and_keeps_its_split(name, capsys):
    estimator = RunFolder(Path("runs", name)).settings().estimator
    assert main(["train", *COMMANDS[name], f"estimator={estimator}", f"hydra.run.dir=runs/{name}"]) == 0
    assert "finished already" in capsys.readouterr().err
    before = RunFolder(Path("runs", name)).metrics()["val"]["map"]
    assert main(["evaluate", f"runs/{name}", "trainer.accelerator=cpu"]) == 0
    assert validation_images(f"runs/{name}") == HELD_OUT[name]
    assert RunFolder(Path("runs", name)).metrics()["val"]["map"] == pytest.approx(before, abs=1e-3)
    assert not Path(f"runs/{name}/evaluations").exists()


def test_an_unfinished_run_resumes_to_the_weights_of_the_whole_one(capsys):
    assert main(["train", *COMMANDS["tagger"], "hydra.run.dir=runs/unfinished"]) == 0
    assert "Resuming at step 8" in capsys.readouterr().err
    assert validation_images("runs/unfinished") == HELD_OUT["tagger"]
    assert_same_weights("runs/unfinished", "runs/tagger", tolerance=2e-2)


@pytest.mark.usefixtures("undrawn", "short_refits")
def test_the_runs_are_reported_reviewed_and_compared():
    assert main(["report", "runs/tagger", "--out", "report"]) == 0
    assert main(["review", "runs/tagger"]) == 0
    assert "images/" in Path("review.html").read_text()
    assert main(["compare", "runs/tagger", "runs/tagger"]) == 0


def table_made_again(given, made):
    with answer_files.opened(Path(given), Path("images"), {}) as book:
        book.keep_table()
    # The table has gained a last column, which says that the training answers were no random sample.
    released, gained = zip(*(row.rsplit(",", 1) for row in Path(made).read_text().splitlines()), strict=True)
    assert gained[0] == "chosen_by_model"
    assert not any(cell for row, cell in zip(released, gained, strict=True) if ",val," in row)
    return "\n".join([*released, ""])


def test_a_journal_makes_its_table_again():
    released = Path("begun.csv").read_text()
    Path("begun.csv").unlink()
    assert table_made_again("begun.csv", "begun.csv") == released


@pytest.mark.parametrize("fate", ["deleted", "kept", "saved by an editor"])
def test_a_journal_keeps_its_answers_and_its_sources_blanks_are_no_longer_negatives(fate):
    table = Path("tags-labelled.csv")
    released = table.read_text().splitlines()
    if fate == "deleted":
        table.unlink()
    elif fate == "saved by an editor":
        table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    # Only `tags.csv` spoke of the rows with these cells, and it left them blank.
    expected = [row for row in released if not row.endswith(",0,0,?,?")]
    assert table_made_again("tags.csv", table).splitlines() == expected


def test_a_shard_folder_is_still_its_jobs():
    released = pd.read_parquet("shards.parquet")
    Path("shards.parquet/part-000001.parquet").unlink()
    assert main(["predict", "runs/tagger", "new", "--out=shards.parquet", "--shard-size=3", "--float32"]) == 0
    pd.testing.assert_frame_equal(pd.read_parquet("shards.parquet"), released, rtol=2e-3, atol=1e-4)


def test_a_run_finds_its_groups_again_and_promises_by_them(capsys):
    assert np.bincount(RunFolder(Path("runs/probe")).predictions("val").units).tolist() == [3] * 4
    assert labelwise.load("runs/probe").predict("new", recall=0.3).promised["recall"]
    assert labelwise.load("runs/probe").predict("new", recall=0.6).promised["recall"] is None
    assert "12 labelled held-out images in 4 groups" in capsys.readouterr().err

    Path("labels.csv").rename("moved.csv")
    with pytest.raises(labelwise.LabelwiseError, match=r"labelwise evaluate RUN data\.train=TABLE"):
        labelwise.load("runs/probe").predict("new", recall=0.3)
    assert main(["evaluate", "runs/probe", "data.train=moved.csv"]) == 0
    Path("moved.csv").unlink()
    assert labelwise.load("runs/probe").predict("new", recall=0.3).promised["recall"]


def test_a_run_promises_nothing_from_patients_that_it_trained_on():
    with pytest.raises(labelwise.LabelwiseError, match="groups that it trained on, train it again"):
        labelwise.load("runs/tagger").predict("new", recall=0.5)


def test_nor_once_the_table_that_names_them_has_moved():
    Path("labels.csv").unlink()
    with pytest.raises(labelwise.LabelwiseError, match=r"data\.train=TABLE"):
        labelwise.load("runs/tagger").predict("new", recall=0.5)


def test_a_run_promises_nothing_from_resized_copies_of_its_training_images():
    run = RunFolder(Path("runs/classes"))
    val, train = ({int(Path(name).stem) for name in run.predictions(it).images} for it in ("val", "train"))
    copies = {row for row in val if row % 3 != 1 and row + 2 - 2 * (row % 3) in train}
    assert copies
    assert len(load_model(run.path)[1].held_out) == len(val - copies)


def test_a_fitted_model_promises_only_if_its_rows_are_known_to_be_unseen():
    features, logits = np.load("expected/inputs.npz").values()
    result = labelwise.load("runs/fitted").predict(features, precision=0.8, recall=0.8)
    assert result.decision.tolist() == np.load("expected/fitted.npz")["decision"].tolist()
    with pytest.raises(labelwise.LabelwiseError, match="held_out=MASK"):
        labelwise.load("runs/fitted_on_logits").predict(features, logits, recall=0.8)
