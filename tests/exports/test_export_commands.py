"""An export through `check`, `score`, `train`, `predict` and `review`."""

import base64
import gzip
import json
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from exports import written
from exports.written import said, task, write
from PIL import Image

from labelwise.cli.main import main
from labelwise.data.label_files.reading import read_label_file
from labelwise.data.manifest import Manifest
from labelwise.inference.image_files import ImageFiles
from labelwise.review.download import downloads

TRUTH = Manifest.of(
    "/", [f"{n}.png" for n in range(60)], ["red", "green"], [[n & 1, n >> 1 & 1] for n in range(60)]
)


def corrected(download, path):
    """The table with every fix accepted."""
    records = json.loads(gzip.decompress(base64.b64decode(download["packed"])))
    for correction in download["corrections"]:
        for index, text in correction["variants"][-1].items():
            records[int(index)] = text
    return read_label_file(write(path, "".join(records)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run on an export in which 5.png lacks its red, and two raters disagree on 0.png."""
    folder, random = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    (folder / "data/images").mkdir(parents=True)
    for name, colour in zip(TRUTH.images, TRUTH.targets.astype(int), strict=True):
        pixels = 40 + 160 * np.append(colour, 0) + random.integers(0, 40, (16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / "data/images" / name)
    ratings = {name: [sorted(labels)] for name, labels in said(TRUTH).items()}
    ratings |= {"5.png": [[]], "0.png": [[], ["green"]]}
    write(
        folder / "data/p.json",
        [task(f"/data/upload/1/0a1b2c3d-{name}", *each) for name, each in ratings.items()],
    )
    settings = ["data=table", f"data.train={folder}/data/p.json", "backbone=tiny", "recipe=probe"]
    assert (
        main(["train", *settings, "recipe.size=16", "trainer.max_epochs=60", f"hydra.run.dir={folder}/run"])
        == 0
    )
    return folder


@pytest.mark.parametrize("named", [[], ["data/p.json"], ["data"]])
def test_review_offers_a_plain_table(folder, tmp_path, named):
    page = tmp_path / "review.html"
    assert main(["review", *(str(folder / name) for name in ("run", *named)), "--out", str(page)]) == 0
    (download,) = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text())[1])[
        "downloads"
    ]
    assert download["advice"].startswith(("Save it beside p.json", "Save it in the folder data,"))
    labels = said(
        corrected(download, shutil.copytree(folder / "data", tmp_path / "data") / download["name"]).manifest
    )
    expected = said(TRUTH) | {"0.png": {"green?"}}
    assert labels == {f"images/{name}": each for name, each in expected.items()}


@pytest.mark.parametrize("labels", [("cat", "żółw"), ("weight", "image"), ("0", "1"), ("=cat", "tags")])
def test_the_plain_table_keeps_any_name_with_its_splits_and_unknown_cells(tmp_path, labels):
    manifest = Manifest.of(tmp_path, ["a.png", "b.png", "c.png"], labels, [[1, -1], [0, 1], [-1, -1]])
    export = read_label_file(written.coco(tmp_path, manifest))
    export = replace(export, manifest=manifest, splits=np.array(["train", "val", "test"]))
    (download,) = downloads([export], SimpleNamespace(labels=labels), [])
    table = corrected(vars(download), tmp_path / download.name)
    assert list(said(table.manifest).values()) == list(said(manifest).values())
    assert table.splits.tolist() == ["train", "val", "test"]


def test_predictions_for_an_export_are_scored_against_it(folder, tmp_path, capsys):
    export, scores = str(folder / "data/p.json"), str(tmp_path / "scores.csv")
    assert main(["predict", str(folder / "run"), export, "--out", scores]) == 0
    capsys.readouterr()
    assert main(["score", export, scores, "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)
    assert not any(metrics["left_out"].values())
    assert metrics["map"] > 0.9


@pytest.mark.parametrize("export", [written.cvat, written.metadata_lists, written.coco, written.yolo])
def test_an_export_is_checked_and_lists_images(tmp_path, capsys, export):
    few = TRUTH.take(slice(8))
    (tmp_path / "images").mkdir()
    for shade, name in enumerate(few.images):
        Image.new("L", (8, 8), shade).save(tmp_path / "images" / name)
    path = export(tmp_path, few)
    assert main(["check", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["positives"] == {"red": 4, "green": 4}
    assert [file.path for file in ImageFiles([path])] == [tmp_path / "images" / name for name in few.images]
