import re
import sys

import layouts
import pytest
from commands import FEW_TREES, TINY, refusal

import labelwise
from labelwise.cli.main import main
from labelwise.runs.folder import RunFolder

OWN_LOSS = """
import labelwise

class Squared(labelwise.Loss):
    def cells(self, logits, beta, targets):
        return (beta.probability - targets) ** 2
"""


def test_a_sweep_skips_what_is_finished_and_outlives_a_diverged_run(tmp_path, capsys):
    command = ["train", "-m", *TINY, "recipe.optimizer=sgd", f"hydra.sweep.dir={tmp_path}"]
    assert main([*command, "recipe.backbone_lr=1e38,0.1"]) == 0
    assert sorted(run.status for run in RunFolder.below(tmp_path)) == ["diverged", "finished"]
    capsys.readouterr()
    assert main([*command, "recipe.backbone_lr=1e38,0.1,0.2,0.3"]) == 0
    before, _, after = capsys.readouterr().err.partition("Training on")
    assert "has 4 jobs, of which 2 still to run" in before
    assert "Jobs to go" not in before
    assert (after.count("Training on"), after.count("Jobs to go: 1, with about")) == (1, 1)
    run = next(run for run in RunFolder.below(tmp_path) if run.status == "finished")
    taken = sum(file.stat().st_size for file in run.path.rglob("*") if file.is_file())
    assert float(re.search(r"about (\S+) MB", before)[1]) == pytest.approx(2 * taken / 1e6, rel=0.2)


def test_a_sweep_names_all_that_is_missing_before_it_starts(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("LABELWISE_DATA", str(tmp_path))
    layouts.voc(tmp_path / "VOCdevkit")
    message = refusal(
        capsys,
        "train",
        "experiment=table1",
        "seed=0",
        "backbone.weights=gone.pt",
        f"hydra.sweep.dir={tmp_path / 'sweep'}",
    )
    assert all(name in message for name in ("COCO", "NUS-WIDE", "ImageNet", "gone.pt"))
    assert not (tmp_path / "sweep").exists()


@pytest.mark.usefixtures("undrawn")
def test_an_outside_loss_joins_a_sweep_and_its_runs_load_without_it(tmp_path):
    layouts.write(tmp_path / "mine/squared_loss.py", OWN_LOSS)
    layouts.write(tmp_path / "mine/loss/squared.yaml", "name: squared\n_target_: squared_loss.Squared\n")
    command = ["train", "-m", *TINY, f"hydra.sweep.dir={tmp_path / 'sweep'}"]
    assert main([*command, "loss=typeii"]) == 0
    assert main([*command, "loss=typeii,squared", "--config-dir", str(tmp_path / "mine")]) == 0
    (tmp_path / "mine/squared_loss.py").unlink()
    del sys.modules["squared_loss"]

    own, _ = RunFolder.below(tmp_path / "sweep")
    assert labelwise.load(own.path).predict(own.predictions("val").manifest.path(0)).a.shape == (1, 8)
    assert main(["evaluate", str(own.path)]) == 0
    assert main(["report", str(tmp_path / "sweep"), "--out", str(tmp_path / "report")]) == 0
    rows = next((tmp_path / "report").rglob("table2*.csv")).read_text()
    assert "squared" in rows
    assert "Type II" in rows


@pytest.mark.parametrize(
    ("experiment", "overrides", "jobs"),
    [
        # Every job with a small network in place of its own, and each network once.
        ("table1", f"backbone.model=tiny ood.gradients=false {FEW_TREES}", 6),
        ("table2", "backbone.model=tiny", 20),
        ("figure9", "backbone.model=tiny", 8),
        ("gallery", "backbone.model=tiny", 3),
        ("table1", f"data=coco loss=typeii ood.gradients=false {FEW_TREES}", 1),
        ("table2", "recipe=paper loss=typeii", 2),
    ],
)
def test_the_full_size_experiments_take_a_step_in_each_official_layout(
    experiment, overrides, jobs, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABELWISE_DATA", str(tmp_path))
    layouts.voc(tmp_path / "VOCdevkit", images=8)
    layouts.coco(tmp_path / "coco")
    layouts.nuswide(tmp_path / "NUS-WIDE")
    layouts.imagenet22k(tmp_path / "imagenet22k")
    small = [
        "backbone.weights=random",
        "trainer.max_epochs=1",
        "recipe.size=32",
        "recipe.resize=36",
        "seed=0",
        *overrides.split(),
    ]
    assert main(["train", f"experiment={experiment}", *small, f"hydra.sweep.dir={tmp_path / 'sweep'}"]) == 0
    runs = RunFolder.below(tmp_path / "sweep")
    assert [run.status for run in runs] == ["finished"] * jobs
    assert {run.config()["estimator"] for run in runs} == {"trained"}
