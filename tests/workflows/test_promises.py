import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import torch
from commands import REPOSITORY, refusal
from exports.written import said, write, write_csv
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.data.label_files.reading import read_label_file
from labelwise.model.classifier import Classifier
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.decisions import Cells, precision_walk, recall_walk, thresholds

RELEASED = REPOSITORY / "tests/released/v1"
PROMISE = ["--precision", "0.8", "--recall", "0.9"]
POOLED = [*PROMISE, "--no-per-label"]


@pytest.fixture
def images(digits_run, tmp_path, monkeypatch):
    """Twenty of the run's validation images and two of its OOD images, in `images/`."""
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    val = RunFolder(digits_run).predictions("val").manifest
    for row in range(20):
        shutil.copy(val.path(row), f"images/{row:02} &é+.png")
    for shade in (0, 255):
        Image.new("L", (48, 48), shade).save(f"images/blank{shade}.png")


def predict(run, *arguments):
    assert main(["predict", str(run), *arguments]) == 0


def cells(count, seed=0):
    """Features, targets and true logits of two common labels, one that is hard to see and two rare ones."""
    features = torch.randn(count, 5, generator=(draw := torch.Generator().manual_seed(seed)))
    logits = features * torch.tensor([6, 6, 0.5, 6, 6]) - torch.tensor([0, 0, 0, 14, 14])
    return features, torch.bernoulli(logits.sigmoid(), generator=draw), logits


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_the_column_follows_the_runs_thresholds(digits_run, images, capsys, suffix):
    predict(digits_run, "images", "--out", f"out.{suffix}", *POOLED, "--false-alarm-rate", "0.2")
    read = {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "jsonl": lambda path: pd.read_json(path, lines=True),
    }
    rows = read[suffix](f"out.{suffix}")
    val = RunFolder(digits_run).predictions("val")
    familiar = val.take(val.familiarity >= 0.2)
    held_out = Cells(*map(torch.from_numpy, (familiar.calibrated, familiar.targets, familiar.units)))
    yes, no = thresholds(precision_walk(held_out), 0.8, recall_walk(held_out), 0.9)
    cases = [rows.is_ood, rows.calibrated >= np.float32(yes), rows.calibrated < np.float32(no)]
    assert all(case.any() for case in cases)
    assert rows.decision.tolist() == np.select(cases, ["ask", "yes", "no"], "ask").tolist()
    settled = (rows.decision != "ask").groupby(rows.image).all().sum()
    assert f"Images with nothing to ask: {settled} " in capsys.readouterr().out

    result = labelwise.load(digits_run).predict("images", 0.2, precision=0.8, recall=0.9, per_label=False)
    assert result.decision.ravel().tolist() == result.to_frame().decision.tolist() == rows.decision.tolist()


def test_predict_ends_with_a_verdict_on_the_batch(digits_run, images, capsys):
    blank = ["images/blank0.png"] * 9
    for arguments, words in [
        (["images"], "no more"),
        (blank, "far more images look unusual"),
        (blank[:1], "too few"),
        ([*blank, "--false-alarm-rate", "0"], "far more"),
    ]:
        predict(digits_run, *arguments, "--out", "out.csv", "--overwrite")
        assert capsys.readouterr().out.splitlines()[-1].startswith(f"Verdict: {words}")
    result = labelwise.load(digits_run).predict(blank, 0.05, recall=0.9)
    assert set(result.decision.flat) == {"ask"}
    assert "do not apply" in capsys.readouterr().err
    promised = result.promised["recall"]
    assert (promised["each"], promised["together"], {*promised["withdrawn"]}) == ([], [], {*result.labels})


@pytest.mark.parametrize(("name", "answer"), [("precision", "yes"), ("recall", "no")])
def test_a_promise_that_cannot_be_made_names_one_that_can_and_the_images_it_takes(capsys, name, answer):
    def fitted(held_out):
        features, targets, logits = (each[: 100 + held_out, :2] for each in cells(3000))
        return labelwise.fit(features, targets, logits, held_out=np.arange(len(features)) >= 100)

    def answers(model, level):
        features, _, logits = (each[:, :2] for each in cells(300, seed=1))
        return set(model.predict(features, logits, **{name: level}, per_label=False).decision.flat)

    model = fitted(40)
    assert answers(model, 0.98) == answers(model, 0.98) == {"ask"}
    ((best, more),) = re.findall(
        r"can promise is (0\.\d+)\. It takes about (\d+) more", capsys.readouterr().err
    )
    assert answers(model, float(best)) == {answer, "ask"}
    assert answers(model, float(best) + 0.01) == {"ask"}
    assert answers(fitted(40 + int(more) // 3), 0.98) == {"ask"}
    assert answers(fitted(40 + int(more) * 2), 0.98) == {answer, "ask"}


def test_a_weak_model_is_not_told_that_more_held_out_images_would_do(capsys):
    features, targets, logits = (each[:, 2:3] for each in cells(1000))
    model = labelwise.fit(features, targets, logits, held_out=np.arange(1000) < 200)
    model.predict(features, logits, precision=0.95, per_label=False)
    assert "It takes a better model" in capsys.readouterr().err


def test_a_promise_for_each_label_does_not_hide_a_weak_one_behind_the_others(tmp_path):
    features, targets, logits = cells(2000)
    held_out = np.arange(2000) >= 1000
    for rare in (3, 4):  # A recall of 0.8 takes 11 present cells, which these have only together.
        held_out[np.flatnonzero(held_out & (targets[:, rare] == 1).numpy())[9:]] = False
    labelwise.fit(features, targets, logits, held_out=held_out).save(tmp_path)
    model, (features, targets, logits) = labelwise.load(tmp_path), cells(20_000, seed=1)
    present = targets.numpy() == 1
    pooled = model.predict(features, logits, precision=0.8, recall=0.8, per_label=False)
    apart = model.predict(features, logits, precision=0.8, recall=0.8)
    standing = {"level": 0.8, "withdrawn": []}
    assert pooled.promised["recall"] == standing | {"each": [], "together": list("01234")}
    assert apart.promised["recall"] == standing | {"each": list("012"), "together": list("34")}
    assert apart.promised["precision"] == standing | {"each": list("01"), "together": []}
    verdicts = [each["verdict"] for each in apart.promised["labels"].values()]
    assert verdicts == ["accept", "accept", "check by hand", "too few examples", "too few examples"]
    assert [bool(each["more_examples"]) for each in apart.promised["labels"].values()] == [0, 0, 0, 1, 1]
    assert (apart.decision == "yes").any(0).tolist() == [True, True, False, False, False]
    assert (pooled.decision[:, 3:] == "yes").any()
    together, each = pooled.decision, apart.decision
    for decision in (together, each):
        assert present[decision == "yes"].mean() >= 0.8
        assert (decision[present] != "no").mean() >= 0.8
    assert (together[present[:, 2], 2] != "no").mean() < 0.7
    assert all((each[present[:, label], label] != "no").mean() >= 0.79 for label in range(3))
    # The rare labels share a promise, and are still answered.
    assert (each[~apart.is_ood, 3:] == "no").mean() > 0.9


def test_no_common_label_carries_the_rare_ones_recall():
    features, targets, logits = (each[:, [0, 2, 2]].clone() for each in cells(41_000))
    targets[:, 1:] = torch.rand(41_000, 2, generator=torch.Generator().manual_seed(0)) < 0.025
    model = labelwise.fit(features[:2000], targets[:2000], logits[:2000], held_out=np.arange(2000) < 1000)

    def recall_of_rare(per_label):
        result = model.predict(features[2000:], logits[2000:], recall=0.8, per_label=per_label)
        return (result.decision[:, 1:] != "no")[targets[2000:, 1:] == 1].mean()

    assert recall_of_rare(False) < 0.1 < 0.8 < recall_of_rare(True)


def test_a_common_label_in_one_large_group_neither_shares_a_recall_nor_has_one(capsys):
    features, targets, logits = (each[:, [0, 3, 4]] for each in cells(2500))
    groups = np.where((np.arange(2500) >= 1000) & (targets[:, 0] == 1).numpy(), -1, np.arange(2500))
    model = labelwise.fit(features, targets, logits, held_out=np.arange(2500) >= 1000, groups=groups)
    result = model.predict(features, logits, recall=0.9)
    assert set(result.decision[:, 0]) == {"ask"}
    assert "0" not in (result.promised["recall"] or {}).get("together", [])
    assert "cannot be promised for 0, so ask stands in for no. A few large groups" in capsys.readouterr().err


def test_a_label_whose_rate_is_far_from_what_it_was_loses_its_promise(capsys):
    features, targets, logits = (each[:, :2].clone() for each in cells(2600))
    model = labelwise.fit(features[:2000], targets[:2000], logits[:2000], held_out=np.arange(2000) < 1000)

    def promised(blur):
        lower = logits[2000:] - torch.tensor([0, blur])
        return model.predict(features[2000:], lower, precision=0.9, recall=0.9).promised

    usual = promised(0)
    assert capsys.readouterr().err == ""
    changed = promised(2.5)
    assert re.search(r"1 is yes for 3\d%, not [45]\d%.* withdrawn", capsys.readouterr().err)
    for name in ("precision", "recall"):
        assert (changed[name]["each"], changed[name]["withdrawn"]) == (["0"], ["1"])
    assert [each["verdict"] for each in changed["labels"].values()] == ["accept", "withdrawn"]
    assert promised(0) == usual


def test_the_summary_gives_each_labels_verdict_and_the_file_follows_it(digits_run, images, capsys):
    predict(digits_run, "images", "--out", "out.csv", *PROMISE)
    lines = re.findall(r"(?m)^  ([A-Za-z ]+) \(\d+\): (.*)\.$", capsys.readouterr().out)
    told = {name.partition(" (")[0]: word.lower() for word, names in lines for name in names.split(", ")}
    promised = labelwise.load(digits_run).predict("images", precision=0.8, recall=0.9).promised
    assert told == {label: each["verdict"] for label, each in promised["labels"].items()}
    rows = pd.read_csv("out.csv", dtype=str)
    assert {told[label] for label in rows.label[rows.decision == "yes"]} == {"accept"}


def test_unknown_held_out_cells_are_named_and_a_label_with_no_known_one_is_always_asked(capsys):
    features, targets, logits = (each[:, :2].clone() for each in cells(1000))
    held_out = np.arange(1000) >= 500
    targets[500:, 1] = -1
    model = labelwise.fit(features, targets, logits, held_out=held_out)
    result = model.predict(features, logits, precision=0.9, recall=0.9)
    assert set(result.decision[:, 1]) == {"ask"} < set(result.decision[:, 0])
    assert result.promised["precision"]["each"] == ["0"]
    assert result.promised["labels"]["1"] == {"verdict": "too few examples", "more_examples": 22}
    assert "No held-out image is labelled for 1." in capsys.readouterr().err

    targets[500:750, 1] = 1
    result = labelwise.fit(features, targets, logits, held_out=held_out).predict(
        features, logits, precision=0.9
    )
    assert set(result.decision[:, 1]) == {"ask"}
    assert "No held-out image is known to lack 1." in capsys.readouterr().err

    targets[500:750, 1] = 0
    labelwise.fit(features, targets, logits, held_out=held_out).predict(features, logits, recall=0.9)
    assert "25% of the held-out cells are unknown" in capsys.readouterr().err


@pytest.mark.parametrize("held_out", [1, 2, 8])
@pytest.mark.parametrize(("present", "per_label"), [(0, True), (1, True), (1, False)])
def test_a_tiny_held_out_set_promises_nothing_and_says_why(capsys, held_out, present, per_label):
    features, targets, logits = (each[:100, :2].clone() for each in cells(100))
    targets[:held_out] = present
    model = labelwise.fit(features, targets, logits, held_out=np.arange(100) < held_out)
    result = model.predict(features, logits, precision=0.9, recall=0.9, per_label=per_label)
    assert set(result.decision.flat) == {"ask"}
    assert (result.promised["precision"], result.promised["recall"]) == (None, None)
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("cannot be promised")) == ("", 2)


def test_a_run_of_the_first_release_decides_from_its_folder_alone(tmp_path):
    run = shutil.copytree(RELEASED / "runs/beta", tmp_path / "run")
    result = labelwise.load(run).predict(
        RELEASED / "ood/unseen", 0, precision=0.05, recall=0.3, per_label=False
    )
    assert set(result.decision.flat) == {"yes", "no"}
    assert not RunFolder(run).predictions("val").manifest.path(0).exists()


def test_a_models_two_files_promise_alone_and_name_no_image(run, images, tmp_path):
    expected = labelwise.load(run).predict("images", precision=0.8, recall=0.9).decision
    Path("alone").mkdir()
    for name in ("model.json", "model.safetensors"):
        assert b".png" not in Path(shutil.copy(run / name, "alone")).read_bytes()
    predict("alone", "images", "--out", "out.csv", *PROMISE)
    assert pd.read_csv("out.csv").decision.tolist() == expected.ravel().tolist()
    assert {"yes", "no"} < set(expected.flat)


def test_an_earlier_model_without_its_held_out_images_says_so(images, capsys):
    shutil.copytree(RELEASED / "runs/beta", "run", ignore=shutil.ignore_patterns("predictions"))
    assert labelwise.load("run").predict("images").decision is None
    assert "whole folder" in refusal(capsys, "predict", "run", "images", "--out", "out.csv", *PROMISE)
    with pytest.raises(labelwise.LabelwiseError, match=r"labelwise\.fit again"):
        labelwise.load(RELEASED / "runs/fitted").predict(
            np.load(RELEASED / "expected/features.npy"), recall=0.9
        )


@pytest.mark.parametrize("flags", ["--precision 90", "--recall 1", "--recall 0", "--recall nan"])
def test_what_is_no_promise_is_refused(digits_run, capsys, flags, tmp_path):
    arguments = ["predict", digits_run, tmp_path, "--out", tmp_path / "out.csv", *flags.split()]
    assert "such as 0.9" in refusal(capsys, *arguments)


def test_corrected_pre_annotations_come_back_as_labels(digits_run, images, tmp_path, capsys):
    predict(digits_run, "images", "--out", "tasks.json", *PROMISE)
    result = labelwise.load(digits_run).predict("images", precision=0.8, recall=0.9)
    tasks, view = json.loads(Path("tasks.json").read_text()), ElementTree.parse("tasks.config.xml")
    control, picture, labels = view.find("Choices"), view.find("Image"), np.array(result.labels)
    assert tuple(choice.get("value") for choice in control) == result.labels

    expected, flat = {}, []
    assert len(tasks) == len(result)
    for row, task in enumerate(tasks):
        (prediction,), asked = task["predictions"], labels[result.decision[row] == "ask"].tolist()
        assert (prediction["score"] == 1) == (not asked)
        note = "every label, since this image is unfamiliar" if result.is_ood[row] else ", ".join(asked)
        assert task["data"]["note"] == (f"Check: {note}" if note else "Nothing to check")
        region = {"from_name": control.get("name"), "to_name": picture.get("name"), "type": "choices"}
        ticked = labels[result.decision[row] == "yes"].tolist()
        assert prediction["result"] == [region | {"value": {"choices": ticked}}] * bool(ticked)

        corrected = sorted({*ticked} ^ {result.labels[row % 3]})
        task["annotations"] = [{"result": [region | {"value": {"choices": corrected}}]}]
        chosen = corrected[0] if len(corrected) == 1 else {"choices": corrected}
        flat.append(task["data"] | {"annotation_id": row, "annotator": 1, "lead_time": 2, "labels": chosen})
        expected[result.images[row]] = set(corrected)

    away = tmp_path / "downloads"
    for path in (
        write(away / "all.json", tasks),
        write(away / "min.json", flat),
        write_csv(away / "p.csv", flat),
    ):
        export = read_label_file(path, root=tmp_path)
        assert (said(export.manifest), export.remarks.warnings) == (expected, [])

    Path("tasks.json").unlink()
    assert "tasks.config.xml exists" in refusal(
        capsys, "predict", digits_run, "images", "--out", "tasks.json"
    )


def test_heat_maps_come_from_the_pass_that_predicts(digits_run, images, monkeypatch):
    seen, crop_features = [], Classifier.crop_features
    model = labelwise.load(digits_run)
    expected = model.predict("images").probability.ravel()
    monkeypatch.setattr(
        Classifier, "crop_features", lambda *both: seen.append(len(both[1])) or crop_features(*both)
    )
    predict(digits_run, "images", "--out", "out.csv", "--heatmaps", "maps")
    assert sum(seen) == 22
    np.testing.assert_allclose(pd.read_csv("out.csv").probability, expected, atol=1e-5)
