"""`labelwise review` on real runs. tests/review/test_review_page.py has the page in a browser."""

import base64
import gzip
import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from made_up_runs import assessment
from PIL import Image
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score

import labelwise
from labelwise.cli.main import main
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.manifest import Manifest
from labelwise.heads.spec import HeadSpec
from labelwise.model.features import FeatureTable
from labelwise.model.preprocessing import Preprocessing
from labelwise.review.cross_fit import cross_fit, unbiased_features
from labelwise.review.doubts import doubtful
from labelwise.review.evidence import Evidence
from labelwise.runs.folder import RunFolder
from labelwise.runtime.devices import Runtime

LABELS = ("red", "green", "blue")
TRUTH = np.array([[row >> bit & 1 for bit in range(3)] for row in range(120)])
PLANTED = {(9, 0), (20, 1), (34, 2), (47, 1)}
PLANTED_CARDS = {
    (f"{row}.png", f"{'Add' if TRUTH[row, k] else 'Remove'} “{LABELS[k]}”?") for row, k in PLANTED
}


def write_table(path, errors):
    cells = TRUTH.copy()
    for cell in errors:
        cells[cell] ^= 1
    path.write_text(
        "image,red,green,blue\n" + "".join(f"{i}.png,{r},{g},{b}\n" for i, (r, g, b) in enumerate(cells))
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Noisy patches of colour, a table with four wrong cells, and a probe trained on it in `run`."""
    folder, random = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    (folder / "data").mkdir()
    for row, colour in enumerate(TRUTH):
        pixels = 40 + 160 * colour + random.integers(0, 40, (16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"data/{row}.png")
    write_table(folder / "data/labels.csv", PLANTED)
    settings = ["data=table", f"data.train={folder}/data/labels.csv", "backbone=tiny", "recipe=probe"]
    assert (
        main(["train", *settings, "recipe.size=16", "trainer.max_epochs=60", f"hydra.run.dir={folder}/run"])
        == 0
    )
    return folder


def page_data(path):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text())[1])


@pytest.fixture
def review(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(["review", *map(str, arguments)]) == status
        return page_data(tmp_path / "review.html")

    return run


@pytest.fixture(scope="module")
def own_page(folder):
    assert main(["review", str(folder / "run"), "--out", str(folder / "own.html")]) == 0
    return page_data(folder / "own.html")


def cards(data, key):
    (found,) = (each["cards"] for each in data["lists"] if each["key"] == key)
    return [card | data["images"][str(card["row"])] for card in found]


def suggestions(data):
    return [(card["name"], card["title"]) for card in cards(data, "errors")]


def table_text(download):
    return "".join(json.loads(gzip.decompress(base64.b64decode(download["packed"]))))


def test_the_list_of_errors_is_the_planted_ones(folder, own_page):
    assert sorted(suggestions(own_page)) == sorted(PLANTED_CARDS)
    assert {image["thumbnail"].partition(";")[0] for image in own_page["images"].values()} == {
        "data:image/webp"
    }
    assert [table_text(download) for download in own_page["downloads"]] == [
        (folder / "data/labels.csv").read_text()
    ]


def test_training_images_are_known_by_path_and_after_a_move(folder, own_page, review, tmp_path):
    shutil.copytree(folder / "data", tmp_path / "moved")
    own = cards(own_page, "errors")
    for table in (folder / "data/labels.csv", tmp_path / "moved/labels.csv"):
        given = cards(review(folder / "run", table, "--overwrite"), "errors")
        trained_on = [
            {c["name"]: c["bars"] for c in found if c["split"] == "train"} for found in (own, given)
        ]
        assert trained_on[0]
        assert trained_on[0] == trained_on[1]


def test_a_table_is_reviewed_as_it_is_now(folder, review, tmp_path):
    run = RunFolder(shutil.copytree(folder / "run", tmp_path / "run"))
    write_table(folder / "data/corrected.csv", [(9, 0)])
    config = run.config()
    config["data"]["train"] = str(folder / "data/corrected.csv")
    run.write_settings(run.settings().parse(config))
    assert PLANTED_CARDS & set(suggestions(review(run.path))) == {("9.png", "Add “red”?")}


def test_without_its_table_a_run_offers_a_fresh_one(folder, review, tmp_path, capsys):
    run = RunFolder(shutil.copytree(folder / "run", tmp_path / "run"))
    config = run.config()
    config["data"]["train"] = str(tmp_path / "gone.csv")
    run.write_settings(run.settings().parse(config))
    (tmp_path / "fresh.csv").write_text(table_text(review(run.path)["downloads"][0]))
    assert "gone.csv" in capsys.readouterr().err
    for split, manifest in read_table_splits(tmp_path / "fresh.csv", root=folder / "data").named().items():
        stored = run.predictions(split)
        assert [manifest.path(row).name for row in range(len(manifest))] == stored.images.tolist()
        np.testing.assert_array_equal(manifest.targets, stored.targets[:, ::-1])


def test_unlabelled_test_rows_get_no_suggestions(folder, review):
    names = ["|".join(np.array(LABELS)[row == 1]) for row in TRUTH[:80]]
    names[47] = "red|blue"
    rows = [f"{i}.png,train,{names[i]}" if i < 80 else f"{i}.png,test," for i in range(len(TRUTH))]
    (folder / "data/split.csv").write_text("\n".join(["image,split,labels", *rows]))
    suggested = suggestions(review(folder / "run", folder / "data/split.csv"))
    assert suggested == [("47.png", "Add “green”?")]


def test_new_images_have_no_annotations_and_a_broken_one_is_skipped(folder, review, tmp_path, capsys):
    (tmp_path / "new").mkdir()
    Image.fromarray(np.uint8(np.indices((16, 16)).sum(0) % 2 * 255)).save(tmp_path / "new/chequered.png")
    shutil.copy(RunFolder(folder / "run").predictions("val").manifest.path(0), tmp_path / "new/ordinary.png")
    (tmp_path / "new/broken.png").write_text("not a picture")
    data = review(folder / "run", "new", status=1)
    assert "broken.png" in capsys.readouterr().err
    assert not cards(data, "errors")
    assert not data["downloads"]
    assert [card["name"] for card in cards(data, "unfamiliar")] == ["new/chequered.png"]


def test_only_the_top_is_embedded_and_a_page_is_not_overwritten(digits_run, review, tmp_path, capsys):
    data = review(digits_run, "--top", 2)
    assert 0 < len(data["images"]) <= 2 + 2 * 2 + 2
    assert "began from random weights" in (tmp_path / "review.html").read_text()
    assert review(digits_run, status=2) == data
    assert "--overwrite" in capsys.readouterr().err


def test_a_fine_tuned_run_is_judged_on_the_original_backbone(folder, tmp_path):
    from labelwise.model.tiny import TinyNet

    original = TinyNet().eval()
    save_file(original.state_dict(), tmp_path / "original.safetensors")
    train = RunFolder(folder / "run").predictions("train")
    settings, preprocessing = (
        RunFolder(folder / "run").settings(),
        Preprocessing(16, 16, False, (0.0,) * 3, (1.0,) * 3),
    )
    backbone = settings.backbone.changed(weights=str(tmp_path / "original.safetensors"))
    run = RunFolder(tmp_path)
    run.write_settings(settings.changed(backbone=backbone, recipe=settings.recipe.changed(frozen=False)))
    classifier = SimpleNamespace(preprocessing=preprocessing, head_settings=None)
    features, note = unbiased_features(run, classifier, train, Runtime.choose())
    pixels = torch.stack([preprocessing.pixels(train.manifest.path(row)) for row in range(len(train))])
    np.testing.assert_allclose(features.pooled, original(pixels / 255).detach(), atol=1e-5)
    assert "before fine-tuning" in note


def cross_fitted(features, targets, group_size=1):
    images, labels = (np.arange(size).astype(str).tolist() for size in targets.shape)
    manifest, groups = Manifest.of(".", images, labels, targets), np.arange(len(images)) // group_size
    train = assessment(manifest, targets, features, group_numbers=groups)
    return cross_fit(train, FeatureTable(train.network.features), HeadSpec.logistic(), "delta", seed=0)


def test_cross_fitted_heads_cannot_learn_their_own_labels_by_heart():
    random = np.random.default_rng(0)
    features, targets = (
        random.normal(size=(200, 300)).astype(np.float32),
        random.integers(0, 2, (200, 4), np.int8),
    )
    targets[:, 0] = features[:, :150].sum(1) > 0
    features[:, :150] += targets[:, :1] / 2
    probability = cross_fitted(features, targets).calibrated
    assert roc_auc_score(targets[:, 0], probability[:, 0]) > 0.95
    assert roc_auc_score(targets[:, 1:].ravel(), probability[:, 1:].ravel()) == pytest.approx(0.5, abs=0.08)


def test_a_group_is_judged_by_heads_that_saw_none_of_it():
    random = np.random.default_rng(0)
    features = random.normal(size=(60, 300)).astype(np.float32).repeat(5, 0)
    targets = random.integers(0, 2, (60, 4), np.int8).repeat(5, 0)
    by_group, by_image = (cross_fitted(features, targets, size).calibrated.ravel() for size in (5, 1))
    assert roc_auc_score(targets.ravel(), by_group) < 0.6 < 0.95 < roc_auc_score(targets.ravel(), by_image)


@pytest.mark.parametrize("count", [2, 3, 7])
def test_a_handful_of_images_gives_finite_results(count):
    features = np.random.default_rng(0).normal(size=(count, 5)).astype(np.float32)
    judged = cross_fitted(features, TRUTH[:count])
    for name in ("logits", "calibrated", "a", "b", "familiarity"):
        assert np.isfinite(getattr(judged, name)).all()


@pytest.mark.parametrize("top", [None, 3, 10])
def test_the_table_has_the_errors_that_the_page_counts_or_the_rows_asked_for(folder, tmp_path, capsys, top):
    flags = ["--out", str(tmp_path / "errors.csv")] + ["--top", str(top)] * bool(top)
    assert main(["review", str(folder / "run"), *flags]) == 0
    assert "Likely annotation errors: 4." in capsys.readouterr().out
    heading, *rows = (line.split(",") for line in (tmp_path / "errors.csv").read_text().splitlines())
    assert heading == ["image", "label", "suggestion", "score"]
    assert len(rows) == (top or 4)
    planted = {(f"{row}.png", LABELS[k], "add" if TRUTH[row, k] else "remove") for row, k in PLANTED}
    scores = [float(row[3]) for row in rows]
    assert [tuple(row[:3]) in planted for row in rows] == [score > 0.5 for score in scores]
    assert scores == sorted(scores, reverse=True)


def test_each_figure_of_a_card_is_predicts_or_says_whose_it_is(folder, own_page):
    model, splits = labelwise.load(folder / "run"), set()
    for card in cards(own_page, "doubtful") + cards(own_page, "errors"):
        predicted = model.predict(folder / "data" / card["name"]).probability[0]
        splits.add(card["split"])
        for each in (card, *card["variants"]):
            bar, figures = (
                each["bars"][0],
                [float(it) / 100 for it in re.findall(r"([\d.]+)%", each["detail"])],
            )
            assert figures[0] == pytest.approx(bar["probability"], abs=0.006)
            assert figures[-1] == pytest.approx(predicted[bar["label"]], abs=0.006)
            assert (
                len(figures)
                == 1 + ("trained without this image" in each["detail"])
                == 1 + (card["split"] == "train")
            )
    assert splits == {"train", "val"}


def test_every_doubt_has_a_reason_and_a_next_step(own_page):
    doubts = [each for card in cards(own_page, "doubtful") for each in (card, *card["variants"])]
    assert doubts
    assert all(each["step"] and each["kind"] != "unsure" and each["neighbours"] for each in doubts)


def test_the_counts_are_of_all_that_was_found_and_not_of_top(folder, review, tmp_path, capsys):
    (tmp_path / "new").mkdir()
    random = np.random.default_rng(1)
    for row in range(12):
        pixels = random.integers(60, 180, 3) + random.integers(0, 40, (16, 16, 3))
        if row < 3:  # Chequered, as no training image is
            pixels = np.indices((16, 16)).sum(0) % 2 * (255 - 5 * row)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"new/{row}.png")
    review(folder / "run", tmp_path / "new", "--top", 1)
    result, printed = labelwise.load(folder / "run").predict("new"), capsys.readouterr().out
    assert f"Doubtful predictions: 1 of {(abs(result.probability - 0.5) <= 0.4).any(1).sum()}\n" in printed
    assert f"Unfamiliar images: 1 of {result.is_ood.sum()}\n" in printed


@pytest.mark.parametrize("given", ["data", "data/labels.csv"])
def test_a_page_does_not_say_where_its_files_lie(folder, review, tmp_path, given, short_refits):
    data = review(folder / "run", folder / given)
    unpacked = [
        gzip.decompress(base64.b64decode(data["annotated"])).decode(),
        *map(table_text, data["downloads"]),
    ]
    assert not [text for text in ((tmp_path / "review.html").read_text(), *unpacked) if folder.name in text]
    assert {image["name"] for image in data["images"].values()} <= {f"{row}.png" for row in range(120)}


def test_an_untaught_label_is_flat_on_training_images_and_no_reason_for_doubt():
    features = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    judged = cross_fitted(features, np.column_stack([features[:, 0] > 0, -np.ones(200)]).astype(np.int8))
    assert (judged.a[:, 1], judged.b[:, 1]) == (pytest.approx(1), pytest.approx(2))
    assert judged.probability[:, 1] == pytest.approx(1 / 3)
    doubts, _ = doubtful(Evidence.on(judged, "train", 0.05), 200, [1])
    assert {doubt.columns for doubt in doubts} == {(0,)}
