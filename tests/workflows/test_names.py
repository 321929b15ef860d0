"""`tag`, `from_names`, and training with the names as the prior, on a tiny random model."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from commands import refusal
from PIL import Image
from scenes import scene
from sklearn.metrics import average_precision_score
from tiny_siglip import SIDE

import labelwise
from labelwise.cli.main import main
from labelwise.inference.image_files import ImageFile, ImageFiles
from labelwise.model import words
from labelwise.model.assessment import COLUMNS
from labelwise.model.preprocessing import Preprocessing
from labelwise.model.siglip import Siglip
from labelwise.runs.names import StoredNames

NAMES = ["dog", "red kite", "=SUM(1)", "owl"]
IMAGES = 60


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(IMAGES):
        scene(number).save(folder / f"{number:02}.png")
    return folder


@pytest.fixture(scope="module")
def model(tiny_siglip):
    return labelwise.from_names(NAMES, weights=tiny_siglip)


@pytest.fixture(scope="module")
def table(model, photos, tmp_path_factory):
    """Labels that the names explain. No image has the last."""
    result = model.predict(photos)
    frame = pd.DataFrame(
        result.logits > np.quantile(result.logits, 0.6, axis=0), result.images, NAMES
    ).astype(int)
    path = tmp_path_factory.mktemp("table") / "labels.csv"
    frame.assign(owl=0).to_csv(path, index_label="image")
    return path


@pytest.fixture(scope="module")
def train(tiny_siglip):
    def train(table, folder, *overrides):
        quick = [f"backbone.weights={tiny_siglip}", f"backbone.size={SIDE}", "recipe.shortest_epoch=128"]
        return [
            "train",
            "experiment=tagger",
            f"data.train={table}",
            *quick,
            *overrides,
            f"hydra.run.dir={folder}",
        ]

    return train


@pytest.fixture(scope="module")
def run(train, table, tmp_path_factory):
    return labelwise.train(*train(table, tmp_path_factory.mktemp("named"))[1:])


@pytest.fixture
def tag(tiny_siglip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: ["tag", *map(str, arguments), "--weights", str(tiny_siglip)]


def test_tag_writes_predicts_columns_and_says_that_they_are_rough(tag, photos, model, capsys):
    assert main(tag(photos, "--labels", ",".join(NAMES), "--out", "tags.parquet")) == 0
    tags, expected, said = pd.read_parquet("tags.parquet"), model.predict(photos), capsys.readouterr().out
    assert list(tags) == ["image", "label", *COLUMNS]
    assert tags[["calibrated", "familiarity", "is_ood"]].isna().all(axis=None)
    np.testing.assert_array_equal(tags.probability, expected.probability.ravel())
    np.testing.assert_allclose(tags.a / (tags.a + tags.b), tags.probability, atol=1e-5)
    assert tags.predicted.equals(tags.probability >= 0.5)
    assert f"Images: {IMAGES}. Tags: {tags.predicted.sum()}." in said
    assert "rough" in said
    audit = next(line for line in said.splitlines() if "labelwise audit" in line)
    assert main(audit.split()[1:]) == 0


def test_a_score_owes_nothing_to_the_other_labels_or_images_or_the_cache(model, photos, tiny_siglip):
    together = model.predict(photos).logits[7, 1]
    alone = labelwise.from_names({"c07": "Red-Kite"}, weights=tiny_siglip)
    for image in (photos / "07.png", Image.open(photos / "07.png")):
        assert alone.predict(image).logits[0, 0] == pytest.approx(together, abs=2e-3)


def test_new_words_do_not_run_the_image_network_again(tag, photos, monkeypatch):
    assert main(tag(photos, "--labels", "dog", "--out", "first.csv")) == 0
    seen, features = [], Siglip.forward_features
    monkeypatch.setattr(Siglip, "forward_features", lambda it, x: seen.append(len(x)) or features(it, x))
    assert main(tag(photos, "--labels", "heron,boat", "--out", "second.csv", "--heatmaps", "maps")) == 0
    assert sum(seen) == 0
    tags = pd.read_csv("second.csv")
    assert len(list(Path("maps").glob("*.png"))) == tags.predicted.sum()


def test_heat_maps_from_the_cache_are_the_models_own(model, photos):
    taken = []
    list(model.results(ImageFiles([photos]), take_maps=lambda _, maps: taken.append(maps)))
    np.testing.assert_allclose(np.concatenate(taken), model.heatmaps(photos), atol=0.05)


def test_a_full_disk_costs_the_cache_and_changes_no_tag(tag, photos, model, tmp_path, monkeypatch, capsys):
    expected = model.predict(photos).probability.ravel()
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("labelwise.features.store._free_bytes", lambda: 10**9)
    assert main(tag(photos, "--labels", ",".join(NAMES), "--out", "tags.csv")) == 0
    assert "not kept" in capsys.readouterr().err
    assert not (tmp_path / "cache/features").exists()
    np.testing.assert_allclose(pd.read_csv("tags.csv").probability, expected, atol=1e-3)


def test_shards_hold_the_same_rows_and_know_other_names_for_another_job(tag, photos, capsys):
    assert main(tag(photos, "--labels", "dog,owl", "--out", "whole.parquet")) == 0
    assert main(tag(photos, "--labels", "dog,owl", "--out", "parts.parquet", "--shard-size", 25)) == 0
    pd.testing.assert_frame_equal(
        pd.read_parquet("parts.parquet"), pd.read_parquet("whole.parquet"), atol=1e-4
    )
    other = tag(photos, "--labels", "dog,cat", "--out", "parts.parquet", "--shard-size", 25)
    assert "differs in its model" in refusal(capsys, *other)


def test_a_broken_image_is_skipped_by_tag_and_refused_in_python(tag, photos, model, tmp_path, capsys):
    (broken := tmp_path / "broken.jpg").write_bytes(b"no picture")
    assert main(tag(broken, photos / "00.png", "--labels", "dog", "--out", "tags.jsonl")) == 1
    assert "Skipped: Cannot read the image" in capsys.readouterr().err
    assert json.loads(Path("tags.jsonl").read_text())["image"] == str(photos / "00.png")
    with pytest.raises(labelwise.LabelwiseError, match=r"broken\.jpg"):
        model.predict([photos, broken])


@pytest.fixture
def archive(photos, tmp_path, monkeypatch):
    """Too many images to be checked ahead of their pass. Every ninth is broken, and so is a whole batch."""
    monkeypatch.setattr("labelwise.inference.tagger._RESULTS_AT_ONCE", 7)
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "cache"))
    folder = shutil.copytree(photos, tmp_path / "archive")
    for number in {*range(0, IMAGES, 9), *range(16, 24)}:
        (folder / f"{number:02}.png").write_bytes(b"no picture")
    return folder


def test_broken_images_shift_no_row_and_cost_no_room(tag, archive, model, cores, monkeypatch, capsys):
    whole = [path for path in sorted(archive.iterdir()) if path.stat().st_size > 10]
    for is_first in (True, False):
        assert main(tag(archive, "--labels", "dog", "--out", "tags.csv", "--overwrite")) == 1
        said, tags = capsys.readouterr().err, pd.read_csv("tags.csv")
        assert said.count("Skipped: Cannot read") == IMAGES - len(whole)
        assert ("patch features" in said, "not kept" in said) == (is_first, False)
        assert tags.image.tolist() == list(map(str, whole))
        alone = model.predict([Image.open(path) for path in whole]).probability[:, 0]
        np.testing.assert_allclose(tags.probability, alone, atol=1e-4)
        monkeypatch.setattr("labelwise.features.store._free_bytes", lambda: 0)


def test_a_file_that_arrives_during_the_pass_does_not_stand_for_missing_ones(model, archive, monkeypatch):
    paths, pixels = [*sorted(archive.iterdir())[1:9], archive / "late.png"], Preprocessing.pixels

    def arriving(steps, path):
        shutil.copy(paths[0], paths[-1])
        return pixels(steps, path)

    with monkeypatch.context() as patch:
        patch.setattr(Preprocessing, "pixels", arriving)
        assert sum(map(len, model.results(list(map(ImageFile.at, paths))))) == len(paths)
    (result,) = model.results([ImageFile.at(paths[0]), ImageFile.at(archive / "gone.png")])
    assert result.images.tolist() == [str(paths[0])]


def test_a_promise_is_refused_since_it_needs_answers(tag, photos, model, capsys):
    message = refusal(capsys, *tag(photos, "--labels", "dog", "--out", "tags.csv", "--precision", 0.9))
    assert "A promise rests on answers" in message
    with pytest.raises(labelwise.LabelwiseError, match="A promise rests on answers"):
        model.predict(photos, recall=0.9)


def test_tag_never_writes_over_its_names_or_its_images(tag, photos, capsys):
    Path("names.csv").write_text("dog\n")
    refusal(capsys, *tag(photos, "--labels", "names.csv", "--out", "names.csv", "--overwrite"))
    assert Path("names.csv").read_text() == "dog\n"


@pytest.mark.parametrize("names", [[], ["dog", "dog"], ["dog", " "], [7], {"c07": ""}])
def test_bad_names_are_refused_before_any_download(names):
    with pytest.raises(labelwise.LabelwiseError, match="name"):
        labelwise.from_names(names, weights="nowhere")


def test_a_saved_model_predicts_and_exports_with_no_text_encoder(
    model, photos, tmp_path, monkeypatch, capsys
):
    model.save(tmp_path / "model")
    monkeypatch.delattr(words, "_Encoder")
    expected, again = model.predict(photos), labelwise.load(tmp_path / "model").predict(photos)
    pd.testing.assert_frame_equal(again.to_frame(), expected.to_frame())

    command = ["export", str(tmp_path / "model"), "--out", str(tmp_path / "model.onnx")]
    assert "A promise rests on answers" in refusal(capsys, *command, "--precision", 0.9)
    assert main(command) == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    pixels = np.array(Image.open(photos / "00.png").resize((SIDE, SIDE), Image.Resampling.BILINEAR)) / 255
    (found,) = session.run(["probability"], {"pixels": pixels.transpose(2, 0, 1)[None].astype(np.float32)})
    np.testing.assert_allclose(found[0], expected.probability[0], atol=0.02)
    assert "calibrated" not in [output.name for output in session.get_outputs()]


def test_the_tagger_begins_from_the_names_even_for_a_label_with_no_positive(run, model, photos):
    assert run.metrics()["val"]["map"] > 0.9
    assert run.settings().estimator == "laplace"
    owl, by_name = (each.predict(photos).probability[:, 3] for each in (labelwise.load(run), model))
    assert pd.Series(owl).corr(pd.Series(by_name), method="spearman") > 0.5
    assert set(labelwise.load(run).predict(photos, recall=0.5).decision[:, 3]) == {"ask"}


def test_codes_with_descriptions_train_as_their_names_do(run, train, table, tmp_path, capsys):
    codes = dict(zip(NAMES, ["c1", "c2", "c3", "owl"], strict=True))
    pd.read_csv(table).rename(columns=codes).to_csv(tmp_path / "codes.csv", index=False)
    pd.DataFrame({"label": codes.values(), "words": NAMES})[:3].to_csv(tmp_path / "words.csv", index=False)
    command = train(tmp_path / "codes.csv", tmp_path / "run", f"data.describe={tmp_path / 'words.csv'}")
    coded = labelwise.train(*command[1:])
    np.testing.assert_array_equal(coded.predictions("val").logits, run.predictions("val").logits)

    (tmp_path / "words.csv").write_text("c1,heron\n")
    assert "words.csv has changed" in refusal(capsys, *command)
    assert "would have no effect" in refusal(capsys, *command, "recipe.names=false", "overwrite=true")


@pytest.mark.usefixtures("undrawn", "short_refits")
def test_a_moved_run_is_evaluated_reviewed_and_reported_with_no_text_encoder(run, tmp_path, monkeypatch):
    moved = shutil.copytree(run.path, tmp_path / "moved")
    monkeypatch.delattr(words.Words, "directions")
    assert main(["evaluate", str(moved), "false_alarm_rate=0.1"]) == 0
    before, after = (labelwise.load(each).predict(scene(99)) for each in (run, moved))
    np.testing.assert_allclose(after.epistemic, before.epistemic, rtol=1e-4)
    assert main(["review", str(moved), "--out", str(tmp_path / "review.html")]) == 0
    assert main(["report", str(moved), "--out", str(tmp_path / "report")]) == 0

    gains, val = pd.read_csv(tmp_path / "report/tables/names.csv", index_col=0), run.predictions("val")
    dog = gains.loc["dog"]
    assert dog["AP: With the name"] == pytest.approx(
        average_precision_score(val.targets[:, 0], val.logits[:, 0])
    )
    assert dog["AP: The name alone"] == 1
    assert dog["Gain from the name"] == pytest.approx(dog["AP: With the name"] - dog["AP: Without"])
    assert dog["Trust"] == pytest.approx(float(StoredNames.read(run).trust[0]))


@pytest.mark.usefixtures("undrawn", "short_refits")
def test_a_few_images_all_train_and_it_says_what_cannot_be_measured(train, table, photos, tmp_path, capsys):
    pd.read_csv(table)[:5].to_csv(tmp_path / "few.csv", index=False)
    folder = tmp_path / "run"
    assert main(train(tmp_path / "few.csv", folder)) == 0
    out, err = capsys.readouterr()
    assert "Training on 5 images" in err
    assert "cannot be measured" in out
    assert "--precision" not in out
    result = labelwise.load(folder).predict(photos)
    assert np.isfinite(result.epistemic).all()
    assert result.to_frame()[["calibrated", "familiarity", "is_ood"]].isna().all(axis=None)
    predict = ["predict", str(folder), str(photos), "--out", str(tmp_path / "tags.csv")]
    assert "no validation image" in refusal(capsys, *predict, "--precision", 0.9)
    assert "no validation image" in refusal(capsys, *predict, "--false-alarm-rate", 0.1)
    assert "no validation image" in refusal(capsys, "evaluate", folder, "ood=folder", f"ood.root={photos}")
    assert main(predict) == 0
    assert "Verdict: none" in capsys.readouterr().out
    assert main(["report", str(folder), "--out", str(tmp_path / "report")]) == 0
    assert "cannot be measured" in (tmp_path / "report/index.html").read_text()
    assert main(["review", str(folder), "--out", str(tmp_path / "review.html")]) == 0
    assert main(["select", str(folder), str(photos), "--count", "3"]) == 0
    assert main(["evaluate", str(folder), f"data.train={tmp_path / 'few.csv'}"]) == 0
    assert json.loads((folder / "metrics.json").read_text())["val"]["images"] == 0
    assert main(["evaluate", str(folder), f"data.train={table}"]) == 0
    assert f"Measuring the {IMAGES - 5} of" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "overrides", "is_split"),
    [
        (1, [], False),
        (30, ["data.group=photos"], False),
        (20, [], True),
        (8, ["callbacks=early_stopping"], True),
    ],
)
def test_images_are_held_out_if_they_can_measure_or_are_needed(
    train, table, tmp_path, rows, overrides, is_split
):
    pd.read_csv(table)[:rows].assign(photos="one").to_csv(tmp_path / "few.csv", index=False)
    labels = "data.labels=[dog,owl]"
    sizes = labelwise.train(*train(tmp_path / "few.csv", tmp_path / "run", labels, *overrides)[1:]).record()[
        "sizes"
    ]
    assert (sum(sizes.values()), sizes["val"] > 0) == (rows, is_split)


@pytest.mark.parametrize("overrides", [["recipe.ridge=0"], ["recipe.names=true", "head=pooled"]])
def test_settings_that_would_lose_the_names_in_silence_are_refused(train, table, tmp_path, capsys, overrides):
    assert "names" in refusal(capsys, *train(table, tmp_path, *overrides))


def test_tag_goes_on_where_the_cache_cannot_be_made(tag, photos, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "file/cache"))
    assert main(tag(photos, "--labels", "dog", "--out", "tags.csv", "--bands", "3,2,1")) == 0
    assert len(pd.read_csv("tags.csv")) == IMAGES


@pytest.mark.parametrize(
    "recipe", [["recipe=probe", "head=pooled"], ["recipe=finetune", "trainer.max_epochs=1"]]
)
def test_it_is_an_ordinary_backbone_for_other_recipes(train, table, photos, tmp_path, recipe):
    run = labelwise.train(*train(table, tmp_path, f"recipe.size={SIDE}", *recipe)[1:])
    assert StoredNames.read(run) is None
    assert torch.as_tensor(labelwise.load(run).heatmaps(photos / "00.png")).shape == (1, len(NAMES), 4, 4)


@pytest.mark.sample
def test_real_names_find_real_things_in_three_languages(sample_data):
    kinds = {"rhino": ("rhinoceros", "rhinocéros", "Nashorn"), "tulips": ("tulips", "tulipes", "Tulpen")}
    images = [path for kind in kinds for path in sorted((sample_data / "ood/objects" / kind).iterdir())[:4]]
    result = labelwise.from_names([name for names in kinds.values() for name in names]).predict(images)
    truth = np.kron(np.eye(2), np.ones((4, 3))).astype(bool)
    assert average_precision_score(truth, result.logits) == 1
    assert (result.predicted == truth).mean() > 0.85
