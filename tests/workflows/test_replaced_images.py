"""A file that holds another picture than when the run was trained is never judged as the old one."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up_runs import rewrite
from PIL import Image

from labelwise.cli.main import main
from labelwise.report.gallery import pictures
from labelwise.runs.folder import RunFolder

LABELS = ["red", "green", "blue"]
TRUTH = np.array([[row >> bit & 1 for bit in range(3)] for row in range(80)])


def paint(name, colour, seed):
    noise = np.random.default_rng(seed).integers(0, 40, (16, 16, 3))
    Image.fromarray((40 + 160 * colour.astype(int) + noise).astype(np.uint8)).save(name)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("colours")
    names = [f"{row}.png" for row in range(len(TRUTH))]
    for row, name in enumerate(names):
        paint(home / name, TRUTH[row], row)
    pd.DataFrame(TRUTH, pd.Index(names, name="image"), LABELS).to_csv(home / "labels.csv")
    settings = [
        "data=table",
        f"data.train={home}/labels.csv",
        "backbone=tiny",
        "recipe=probe",
        "recipe.size=16",
    ]
    assert main(["train", *settings, "trainer.max_epochs=60", f"hydra.run.dir={home}/run"]) == 0
    return home


@pytest.fixture
def swap(trained, tmp_path, monkeypatch):
    """Gives the first image of a split the opposite colour, until the test ends."""
    monkeypatch.chdir(tmp_path)
    run, kept = RunFolder(shutil.copytree(trained / "run", Path("run"))), {}

    def swap(split):
        stored = run.predictions(split)
        kept[path] = (path := stored.manifest.path(0)).read_bytes()
        paint(path, 1 - stored.targets[0], 1000)
        return path

    yield swap
    for path, content in kept.items():
        path.write_bytes(content)


@pytest.mark.parametrize("split", ["train", "val"])
@pytest.mark.parametrize("how", ["own images", "named table", "no digests"])
def test_review_judges_the_picture_that_is_there_now(trained, swap, capsys, split, how):
    if how == "no digests":  # As the first release stored them
        run = RunFolder(Path("run"))
        rewrite(run, split, digests=None, sketches=None)
    path, table = swap(split), [str(trained / "labels.csv")] * (how == "named table")
    assert main(["review", "run", *table, "--out", "errors.csv", "--top", "3"]) == 0
    errors = pd.read_csv("errors.csv")
    assert {(Path(row.image).name, row.label) for row in errors.itertuples()} == {
        (path.name, k) for k in LABELS
    }
    is_judged_anew = not table or split == "train"  # Of a named table, only the neighbours are the run's.
    assert (f"judged anew: {path.name} ({split})." in capsys.readouterr().err) == is_judged_anew


def test_select_does_not_take_it_for_labelled(trained, swap, capsys):
    path = swap("train")
    assert main(["select", "run", str(trained), "--count", "1"]) == 0
    printed = capsys.readouterr()
    assert printed.out.split() == [str(path)]
    assert f"labels already: {len(TRUTH) - 1} images" in printed.err


def test_a_report_does_not_show_it_beside_the_old_ones_prediction(swap):
    swap("val")
    run = RunFolder(Path("run"))
    val = run.predictions("val")
    assert set(pictures(val, len(val), run.decoding())) == set(range(1, len(val)))
