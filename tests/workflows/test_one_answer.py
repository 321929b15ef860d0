"""With a promise, all that is drawn or counted follows `decision`."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

import labelwise
from labelwise.cli.main import main
from labelwise.data.cache import key_of
from labelwise.model.assessment import Assessment
from labelwise.runs.folder import RunFolder

PROMISE = {"precision": 0.8, "recall": 0.9, "false_alarm_rate": 0.3}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in PROMISE.items()]


@pytest.fixture
def truth(digits_run, tmp_path, monkeypatch):
    """Of twenty images in `new/`, as `truth.csv` has it."""
    monkeypatch.chdir(tmp_path)
    Path("new").mkdir()
    val = RunFolder(digits_run).predictions("val").manifest
    names = [shutil.copy(val.path(row), f"new/{row:02}.png") for row in range(20)]
    pd.DataFrame(val.targets[:20], pd.Index(names, name="image"), val.labels).to_csv("truth.csv")
    return val.targets[:20].ravel()


def predicted(run, *flags):
    assert main(["predict", str(run), "new", "--out=out.csv", "--overwrite", *flags]) == 0
    return pd.read_csv("out.csv")


def test_the_table_and_the_heat_maps_have_what_is_yes(digits_run, truth):
    unpromised, rows = predicted(digits_run), predicted(digits_run, *FLAGS, "--heatmaps=maps")
    yes = rows[rows.decision == "yes"]
    drawn = {path.name for path in Path("maps").glob("*.png")}
    assert drawn == {f"{Path(row.image).stem}.{row.label}.png" for row in yes.itertuples()}
    assert rows[rows.predicted].equals(yes)
    assert 0 < len(yes) != unpromised.predicted.sum()


def test_score_counts_what_is_yes(digits_run, truth, capsys):
    is_yes = predicted(digits_run, *FLAGS).decision == "yes"
    capsys.readouterr()
    assert main(["score", "truth.csv", "out.csv", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    expected = precision_score(truth, is_yes), recall_score(truth, is_yes)
    assert (figures["op"], figures["or"]) == pytest.approx(expected)


def test_the_plot_gives_each_label_its_decision(digits_run, truth):
    result = labelwise.load(digits_run).predict("new", **PROMISE)
    row = (result.decision == "yes").any(1).argmax()
    texts = [(text.get_position()[1], text.get_text()) for text in result.plot(row).axes[0].texts]
    said = {height: word for height, word in texts if word in ("yes", "no", "ask")}
    shown = {word: said.get(height) for height, word in texts if word in result.labels}
    assert shown.items() <= dict(zip(result.labels, result.decision[row], strict=True)).items()
    assert next(iter(shown.values())) == "yes"


def test_shards_that_hold_rival_answers_are_done_again(digits_run, truth, monkeypatch):
    command = ["predict", str(digits_run), "new", "--out=out.parquet", "--shard-size=10", *FLAGS]
    with monkeypatch.context() as released:
        released.setattr("labelwise.inference.shards.key_of", lambda job, files, *_: key_of(job, files))
        released.setattr(Assessment, "__post_init__", lambda self: None, raising=False)
        assert main(command) == 0
    assert main(command) == 0
    rows = pd.read_parquet("out.parquet")
    assert rows.predicted.equals(rows.decision == "yes")
