import json
import shutil

import numpy as np
import pytest
from commands import REPOSITORY, refusal
from made_up_runs import rewrite
from sklearn.metrics import average_precision_score

from labelwise.cli.main import main
from labelwise.evaluation import comparison
from labelwise.runs.folder import RunFolder

RELEASED = REPOSITORY / "tests/released/v1/runs"


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(comparison, "RESAMPLES", 50)


@pytest.fixture
def compare(capsys):
    def compare(*arguments):
        capsys.readouterr()
        assert main(["compare", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return compare


@pytest.fixture
def val(digits_run):
    return RunFolder(digits_run).predictions("val")


def test_a_better_run_wins_and_its_label_moves_most(digits_run, run, val, compare, capsys):
    logits = val.logits.copy()
    worst = average_precision_score(val.targets, logits, average=None).argmin()
    logits[:, worst] = 20 * val.targets[:, worst] - 10
    rewrite(run, "val", logits=logits)
    gain = average_precision_score(val.targets, logits) - average_precision_score(val.targets, val.logits)

    found, (difference, low, high) = compare(digits_run, run), compare(run, digits_run)["map"].values()
    assert found["map"] == pytest.approx({"difference": gain, "low": -high, "high": -low})
    assert 0 < found["map"]["low"] < -difference < found["map"]["high"]
    assert found["a"] == pytest.approx({name: run.metrics()["val"][name] for name in found["a"]}, abs=1e-6)
    assert next(iter(found["per_label"])) == val.labels[worst]
    assert main(["compare", str(digits_run), str(run)]) == 0
    assert "B better" in capsys.readouterr().out.partition("moved most")[2]


def test_images_and_labels_are_paired_in_any_order_and_under_any_name(
    digits_run, run, val, compare, tmp_path
):
    rows, columns = np.random.default_rng(0).permutation(101)[:60], [5, 0, 3, 1]
    labels = (*(val.labels[k] for k in columns[:3]), "new")
    for split, kept in {"train": run.predictions("train"), "val": val.take(rows)}.items():
        cells = {name: getattr(kept, name)[:, columns] for name in ("logits", "targets")}
        names = np.array([f"{split}{row}.png" for row in range(len(kept))])
        run.write_predictions(split, kept)
        rewrite(run, split, root=str(tmp_path / "gone"), images=names, labels=labels, **cells)
    found = compare(digits_run, run)
    assert (found["images"], found["labels"], found["left_out"]["labels_only_in_b"]) == (60, 3, ["new"])
    assert found["map"] == found["nll"] == {"difference": 0, "low": 0, "high": 0}


def test_an_image_that_either_trained_on_is_left_out(digits_run, run, val, compare, capsys):
    digests = run.predictions("train").digests
    digests[:30] = val.digests[:30]
    rewrite(run, "train", digests=digests)
    assert compare(digits_run, run)["images"] == compare(run, digits_run)["images"] == 71
    digests[:101] = val.digests
    rewrite(run, "train", digests=digests)
    assert "no image that neither trained on" in refusal(capsys, "compare", digits_run, run)


def test_a_disputed_cell_counts_for_neither_and_an_unknown_one_takes_the_others_word(
    digits_run, run, val, compare
):
    targets = val.targets.copy()
    targets[:9, 0], targets[20:40, 0] = 1 - targets[:9, 0], -1
    rewrite(run, "val", targets=targets)
    found = compare(digits_run, run)
    assert found["left_out"]["disputed_cells"] == 9
    expected = average_precision_score(val.targets[9:, 0], val.logits[9:, 0])
    assert found["per_label"][val.labels[0]]["b"] == pytest.approx(expected)


def test_runs_of_the_first_release_compare_with_their_images_gone(compare, tmp_path, capsys):
    a, b = (RunFolder(shutil.copytree(RELEASED / name, tmp_path / name)) for name in ("bce", "beta"))
    for run in (a, b):
        for split in ("train", "val"):
            rewrite(run, split, root=str(run.path / "gone"))
    gain = b.metrics()["val"]["map"] - a.metrics()["val"]["map"]
    assert compare(a, b)["map"]["difference"] == pytest.approx(gain, abs=1e-6)

    features = b.predictions("val").features
    features[:4] = b.predictions("train").features[:4]  # Copies, which that release let through
    rewrite(b, "val", features=features)
    assert compare(a, b)["images"] == 16
    rewrite(b, "val", targets=b.predictions("val").targets[::-1])  # Other pictures under the same names
    assert "no image" in refusal(capsys, "compare", a, b)


def test_an_evaluation_on_other_data_stands_for_its_run(run, compare):
    assert main(["evaluate", str(run), "data.val_images=33"]) == 0
    (other,) = run.path.glob("evaluations/*")
    assert compare(other, other)["images"] == 33


def test_what_cannot_be_compared_is_refused(digits_run, tmp_path, capsys):
    assert "share no label" in refusal(capsys, "compare", digits_run, RELEASED / "dirichlet")
    assert "has not finished" in refusal(capsys, "compare", digits_run, RELEASED / "mid_epoch")
    assert "not a run folder" in refusal(capsys, "compare", tmp_path, digits_run)
    assert "no labelled test" in refusal(capsys, "compare", digits_run, digits_run, "--split", "test")
