import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import refusal
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.selection import Sketch, distinct_first


@pytest.fixture
def pool(digits_run, tmp_path):
    """Twelve pictures that the run does not know."""
    manifest = RunFolder(digits_run).predictions("val", features=False).manifest
    folder = tmp_path / "pool"
    folder.mkdir()
    for row in range(12):
        Image.open(manifest.path(row)).rotate(180).save(folder / f"{row:02}.png")
    return folder


def chosen(capsys, run, *images, count, status=0):
    capsys.readouterr()
    assert main(["select", str(run), *map(str, images), "--count", str(count)]) == status
    printed = capsys.readouterr()
    return printed.out.splitlines(), printed.err


def test_the_order_is_that_of_the_predicted_epistemic_share(digits_run, pool, capsys):
    files = sorted(pool.iterdir())
    result = labelwise.load(digits_run).predict(files)
    ranking = [str(files[row]) for row in np.argsort(-(1 / (result.a + result.b + 1)).sum(1))]
    images, _ = chosen(capsys, digits_run, pool, count=4)
    assert len(images) == 4
    assert images[0] == ranking[0]
    assert images == [image for image in ranking if image in images]


def test_near_duplicates_only_fill_the_end_of_the_list(digits_run, pool, capsys):
    (best,), _ = chosen(capsys, digits_run, pool, count=1)
    for quality in range(90, 98):
        Image.open(best).convert("RGB").save(pool / f"copy{quality}.jpg", quality=quality)
    images, _ = chosen(capsys, digits_run, pool, count=5)
    assert sum(image == best or "copy" in image for image in images) == 1
    images, notes = chosen(capsys, digits_run, pool, count=50)
    assert len(set(images)) == 20
    assert "near-duplicates fill the rest" in notes
    assert "only 20 images" in notes


def test_images_that_the_run_has_labels_for_come_last(digits_run, pool, capsys):
    train = RunFolder(digits_run).predictions("train", features=False).manifest
    images, notes = chosen(capsys, digits_run, *map(train.path, range(30)), pool, count=5)
    assert [Path(image).parent for image in images] == [pool] * 5
    assert "has their labels already: 30" in notes


def test_copies_of_labelled_images_come_last_too(digits_run, pool, capsys):
    train = RunFolder(digits_run).predictions("train", features=False).manifest
    shutil.copy(train.path(0), pool / "copy.png")
    Image.open(train.path(1)).convert("RGB").save(pool / "copy.jpg", quality=95)
    images, notes = chosen(capsys, digits_run, pool, count=5)
    assert not any("copy." in image for image in images)
    assert "has their labels already: 2 " in notes


def test_a_broken_image_is_named_and_a_run_needs_no_predictions(digits_run, pool, tmp_path, capsys):
    run = shutil.copytree(digits_run, tmp_path / "run", ignore=shutil.ignore_patterns("predictions"))
    (pool / "broken.jpg").write_text("not an image")
    images, notes = chosen(capsys, run, pool, count=3, status=1)
    assert len(images) == 3
    assert "broken.jpg" in notes


def test_refusals(digits_run, pool, capsys):
    assert "at least 1" in refusal(capsys, "select", digits_run, pool, "--count", 0)
    assert "not a run folder" in refusal(capsys, "select", pool, pool, "--count", 1)
    assert "does not exist" in refusal(capsys, "select", digits_run, pool / "none", "--count", 1)


def test_the_sketch_tells_near_duplicates_among_wide_features():
    random = torch.Generator().manual_seed(0)
    originals = torch.randn(20, 2048, generator=random)
    features = torch.cat([originals, originals + 0.3 * torch.randn(20, 2048, generator=random)])
    assert distinct_first(torch.arange(40), Sketch(2048)(features), 40) == ([*range(20)], [*range(20, 40)])
