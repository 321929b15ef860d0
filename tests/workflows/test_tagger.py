"""The spatial head from end to end, on coloured squares whose places are known."""

import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from commands import FEW_TREES, TINY, assert_same_weights, refusal, train
from PIL import ExifTags, Image
from sklearn.metrics import average_precision_score

import labelwise
from labelwise import console
from labelwise.cli.main import main
from labelwise.heads import fitting
from labelwise.model.tiny import TinyNet
from labelwise.review.judge import Judge
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_posthoc
from labelwise.uncertainty.folds import fold_numbers

LABELS = ("red", "gr/een", "blue")
SIDE, CELLS = 48, 6  # The tiny network's map has a place for each 8 pixels
QUICK = ["backbone=tiny", f"recipe.size={SIDE}", "recipe.shortest_epoch=320", "trainer.accelerator=cpu"]
OWN_HEAD = """
import labelwise

class Highest(labelwise.SpatialHead):
    def pool(self, maps):
        return maps.amax((1, 2))
"""


def picture(places, seed=0):
    """`places` gives each label that is present its row and column of the map."""
    pixels = np.random.default_rng(seed).integers(90, 130, (SIDE, SIDE, 3), dtype=np.uint8)
    for label, (row, column) in places.items():
        pixels[8 * row - 4 : 8 * row + 4, 8 * column - 4 : 8 * column + 4] = 255 * np.eye(3)[label]
    return Image.fromarray(pixels)


def peak(heat):
    return np.array(np.unravel_index(heat.argmax(), heat.shape))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("squares"), np.random.default_rng(0)
    targets = (random.random((100, 3)) < 0.4).astype(int)
    for number, present in enumerate(targets):
        cells = 1 + np.transpose(np.divmod(random.choice(25, 3, replace=False), 5))
        picture({k: cells[k] for k in np.flatnonzero(present)}, number).save(folder / f"{number}.png")
    frame = pd.DataFrame(targets, [f"{number}.png" for number in range(100)], LABELS)
    frame.iloc[::9, 0] = -1
    frame.to_csv(folder / "labels.csv", index_label="image")
    return folder / "labels.csv"


def tagger(table, folder, *overrides):
    return labelwise.train(
        "experiment=tagger", f"data.train={table}", *QUICK, *overrides, f"hydra.run.dir={folder}"
    )


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    return tagger(table, tmp_path_factory.mktemp("tagger"))


def test_one_command_learns_from_a_hundred_images_and_says_what_is_next(table, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "my run"
    assert main(["train", "experiment=tagger", f"data.train={table}", *QUICK, f"hydra.run.dir={folder}"]) == 0
    out, err = capsys.readouterr()
    assert RunFolder(folder).metrics()["val"]["map"] > 0.95
    assert err.index("The patch features of 100 images take") < err.index("Chose recipe.ridge=")
    assert out.index("mAP") < out.index(f"labelwise review '{folder}'")


def test_the_ridge_and_the_weights_owe_nothing_to_the_validation_labels(table, run, tmp_path):
    frame, val = pd.read_csv(table, index_col=0), run.predictions("val").images
    frame.drop(val).to_csv(tmp_path / "train.csv")
    (1 - frame.loc[val].clip(0)).to_csv(tmp_path / "val.csv")
    wrong = [f"data.val={tmp_path / 'val.csv'}", f"data.root={table.parent}"]
    assert_same_weights(run.path, tagger(tmp_path / "train.csv", tmp_path / "run", *wrong).path)


def test_the_loaded_model_predicts_what_the_run_stored(run):
    val = run.predictions("val")
    result = labelwise.load(run).predict(val.manifest.paths())
    np.testing.assert_allclose(result.probability, torch.from_numpy(val.logits).sigmoid(), atol=5e-3)
    np.testing.assert_allclose(result.a / (result.a + result.b), result.probability, atol=1e-5)


def test_a_heat_map_finds_its_square_in_a_tall_and_in_a_rotated_photo(run, tmp_path):
    places = {0: (1, 4), 1: (5, 5), 2: (4, 1)}
    tall, turned = picture(places).resize((60, 300)), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    tall.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.jpg", exif=turned, quality=95)
    maps = labelwise.load(run).heatmaps([picture(places), tall, tmp_path / "turned.jpg"])
    assert maps.shape == (3, len(LABELS), CELLS, CELLS)
    for own in maps:
        assert all(abs(peak(own[label]) - place).max() <= 1 for label, place in places.items())


def test_a_model_that_crops_still_maps_the_whole_image(table, tmp_path):
    model = labelwise.load(tagger(table, tmp_path, "recipe.resize=72", "recipe.five_crop=true"))
    corner = Image.new("RGB", (SIDE, SIDE), (110, 110, 110))
    corner.paste((255, 0, 0), (0, 0, 7, 7))  # Outside the centre crop
    assert peak(model.heatmaps(corner)[0, 0]).max() <= 1


def test_a_pooled_heads_map_is_the_class_activation_map(table, tmp_path):
    backbone = ["backbone=test_resnet", "backbone.weights=random", "recipe.size=64"]
    model = labelwise.load(tagger(table, tmp_path, "head=pooled", "loss=bce", *backbone))
    images = [picture({0: (2, 2)}), picture({})]
    logits = torch.from_numpy(model.predict(images).probability).logit()
    np.testing.assert_allclose(model.heatmaps(images).mean((2, 3)), logits, atol=0.01)


def test_predict_writes_an_overlay_for_each_predicted_label(run, tmp_path, capsys):
    for folder, places in {"a": {1: (1, 1), 2: (4, 4)}, "b": {1: (5, 1)}, "c": {}}.items():
        (tmp_path / "new" / folder).mkdir(parents=True)
        picture(places).resize((96, 192)).save(tmp_path / "new" / folder / "x.png")
    command = ["predict", run, tmp_path / "new", "--heatmaps", tmp_path / "maps", "--out"]
    assert main([*map(str, command), str(tmp_path / "tags.csv")]) == 0
    names = ["a_x.blue.png", "a_x.gr_een.png", "b_x.gr_een.png"]
    assert sorted(path.name for path in (tmp_path / "maps").glob("*.png")) == names
    overlay = np.asarray(Image.open(tmp_path / "maps/b_x.gr_een.png").convert("L"))
    assert overlay.shape == (192, 96)
    assert overlay[128:, :48].mean() > 1.3 * overlay[:64, 48:].mean()
    assert "is not empty" in refusal(capsys, *command, tmp_path / "more.csv")


def test_review_finds_a_planted_error_and_outlives_the_images(run, tmp_path, capsys):
    judge = Judge(run)
    targets = judge.train.targets.copy()
    row = np.flatnonzero(targets[:, 2] == 1)[0]
    targets[row, 2] = 0
    suspicion = judge.training_images(targets).probability * (targets == 0)
    assert tuple(peak(suspicion)) == (row, 2)

    judge.train = replace(judge.train, manifest=replace(judge.train.manifest, root=tmp_path))
    assert np.isfinite(judge.training_images(targets).probability).all()
    assert "judged by pooled heads" in capsys.readouterr().err


def test_the_other_verbs_take_it(table, run, tmp_path, capsys):
    """But for `export`, which the guide runs on a tagger."""
    run = RunFolder(shutil.copytree(run.path, tmp_path / "run"))
    few = ["ood.images=6", *(f"ood.scores.{name}.tuning_images=4" for name in ("odin", "mahalanobis"))]
    assert main(["evaluate", str(run), "estimator=laplace", "ood=digits", FEW_TREES, *few]) == 0
    scores = next(iter(run.metrics()["ood"].values()))
    assert {"odin", "evidence1"} <= scores.keys()
    assert scores["familiarity"]["auroc"] > 0.9
    capsys.readouterr()
    assert main(["select", str(run), str(table.parent), "--count", "2"]) == 0
    assert len(capsys.readouterr().out.split()) == 2
    assert main(["report", str(run), "--out", str(tmp_path / "report")]) == 0
    assert list((tmp_path / "report").rglob("model_heatmaps*.png"))


@pytest.mark.parametrize("loss", ["bce_softmax", "gibbs", "mule", "typeii_bell"])
def test_every_link_learns(table, tmp_path, loss):
    assert tagger(table, tmp_path, f"loss={loss}").metrics()["val"]["map"] > 0.9


def test_a_dirichlet_learns_one_label_an_image(table, tmp_path):
    frame = pd.read_csv(table, index_col=0)
    frame[(frame.sum(axis=1) == 1) & (frame.min(axis=1) == 0)].to_csv(tmp_path / "one.csv")
    run = tagger(tmp_path / "one.csv", tmp_path / "run", f"data.root={table.parent}", "loss=dirichlet")
    assert run.metrics()["val"]["map"] > 0.9


def test_it_fine_tunes_behind_a_hidden_layer(tmp_path):
    run = train(tmp_path, "head=spatial", "recipe.hidden=8")
    model, val = labelwise.load(run), run.predictions("val")
    assert model.heatmaps(val.manifest.path(0)).std((2, 3)).min() > 0
    found = model.predict(val.manifest.paths()).probability
    np.testing.assert_allclose(found, torch.from_numpy(val.logits).sigmoid(), atol=1e-5)


def test_fine_tuning_starts_from_the_tagger(table, tmp_path):
    torch.manual_seed(0)
    torch.save(TinyNet().state_dict(), tmp_path / "tiny.pt")
    still = ["recipe=finetune", "recipe.backbone_lr=0", "recipe.head_lr=0", "trainer.max_epochs=1"]
    tuned = tagger(table, tmp_path / "run", *still, f"backbone.weights={tmp_path / 'tiny.pt'}")
    assert tuned.metrics()["val"]["map"] > 0.95


def test_a_head_of_ones_own_is_one_file_and_is_not_run_unasked(table, tmp_path, capsys, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/highest.py").write_text(OWN_HEAD)
    own = f"--config-dir={tmp_path / 'mine'}"
    run = tagger(table, tmp_path / "run", own, "head._target_=highest.Highest")
    assert run.metrics()["val"]["map"] > 0.9
    del sys.modules["highest"]
    select = ["select", str(run), str(table.parent / "0.png"), "--count", "1"]
    assert "needs the head highest.Highest" in refusal(capsys, *select)
    assert main([*select, own]) == 0
    del sys.modules["highest"]

    monkeypatch.chdir(tmp_path)
    description = json.loads((run / "model.json").read_text())
    for target, words in {"os.makedirs": "must name a subclass", "json.tool": "needs the head"}.items():
        (run / "model.json").write_text(json.dumps(description | {"head": {"name": "x", "_target_": target}}))
        assert words in refusal(capsys, *select)


@pytest.mark.parametrize(
    ("override", "words"),
    [("+head.sharpnes=2", "head=spatial cannot be built"), ("recipe.ridge=auto", "needs recipe.frozen=true")],
)
def test_a_mistake_is_refused(tmp_path, capsys, override, words):
    assert words in refusal(capsys, "train", *TINY, "head=spatial", override, f"hydra.run.dir={tmp_path}")


def test_a_slow_job_logs_its_time_left(monkeypatch, capsys):
    monkeypatch.setattr(console, "monotonic", iter(range(0, 1000, 20)).__next__)
    assert list(console.progress(range(5), "Features")) == [0, 1, 2, 3, 4]
    assert capsys.readouterr().err == "Features: 20% done, 0:01:20 left.\nFeatures: 80% done, 0:00:20 left.\n"


@pytest.mark.sample
def test_the_tagger_learns_from_a_hundred_tiles_and_rounding_costs_it_little(sample_data, tmp_path):
    data = [f"data.root={sample_data / 'aerial'}"]
    for split in ("train", "val"):
        few = pd.read_csv(sample_data / f"aerial/{split}.csv").sample(100, random_state=0)
        few.to_csv(tmp_path / f"{split}.csv")
        data.append(f"data.{split}={tmp_path / split}.csv")
    settings = ["experiment=tagger", "backbone=dinov2_small", "promise_folds=0"]
    run = labelwise.train(*settings, *data, f"hydra.run.dir={tmp_path / 'run'}")
    assert run.metrics()["val"]["map"] > 0.8
    val = run.predictions("val")
    exact = labelwise.load(run, float32=True).predict(val.manifest.paths()).probability
    known = val.targets.any(0)
    exact_map = average_precision_score(val.targets[:, known], exact[:, known])
    assert run.metrics()["val"]["map"] > exact_map - 0.003


def test_every_labelled_image_counts_toward_a_promise_also_after_evaluating_again(run, table, tmp_path):
    val = RunFolder(run).predictions("val")
    assert len(val) < 30
    held_out = load_posthoc(run).held_out
    assert len(held_out) == 100
    promised = labelwise.load(run).predict(table, precision=0.8).promised
    assert promised["precision"]["each"] == list(LABELS)

    shutil.copytree(run, tmp_path / "run")
    assert main(["evaluate", str(tmp_path / "run"), "estimator=laplace"]) == 0
    torch.testing.assert_close(load_posthoc(tmp_path / "run").held_out.tensors(), held_out.tensors())


@pytest.mark.parametrize("override", ["promise_folds=0", "+trainer.limit_train_batches=1"])
def test_a_head_that_the_folds_would_not_repeat_keeps_to_its_validation_images(table, tmp_path, override):
    run = tagger(table, tmp_path, "trainer.max_epochs=1", override)
    assert len(load_posthoc(run).held_out) == len(RunFolder(run).predictions("val"))


def test_a_training_image_is_judged_by_a_head_that_never_saw_its_group(table, tmp_path, monkeypatch):
    frame, seen = pd.read_csv(table), []
    frame.assign(patient=frame.index // 5).to_csv(grouped := tmp_path / "grouped.csv", index=False)
    monkeypatch.setattr(fitting, "fold_numbers", lambda *given: seen.append(given[0]) or fold_numbers(*given))
    tagger(grouped, tmp_path / "run", f"data.root={table.parent}", "trainer.max_epochs=1")
    assert [set((units.bincount() % 5).tolist()) for units in seen] == [{0}]  # Near copies join patients.
