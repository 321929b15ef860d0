import csv
import multiprocessing
import shutil

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from labelwise.data.digits import CELL, HELD_OUT, NAMES, read_digits, read_held_out_digits, source_rows
from labelwise.data.images import image_problems, open_image
from labelwise.data.prepare import prepare
from labelwise.errors import LabelwiseError


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "cache"))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def digits_seen(manifest):
    """The digits in each picture, as a classifier of scikit-learn's own table reads its quarters."""
    source = load_digits()
    reader = KNeighborsClassifier(1, metric="cosine").fit(source.data, source.target)
    for row in range(len(manifest)):
        picture = open_image(manifest.path(row)).convert("L")
        quarters = [picture.crop((x, y, x + CELL, y + CELL)) for x in (0, CELL) for y in (0, CELL)]
        glyphs = [np.ravel(quarter.resize((8, 8))) for quarter in quarters if quarter.getbbox()]
        yield [NAMES[digit] for digit in reader.predict(glyphs)]


def test_no_source_digit_is_shared_between_splits():
    digits = load_digits().target
    rows = [source_rows(split, digits) for split in ("train", "val", "held_out")]
    assert sorted(np.concatenate(rows)) == list(range(len(digits)))
    assert set(digits[rows[0]]) == set(digits[rows[1]]) == set(range(10)) - set(HELD_OUT)


def test_pictures_show_their_labels():
    train = read_digits(train_images=101, val_images=1).train
    shown = [{train.labels[column] for column in np.flatnonzero(row)} for row in train.targets]
    seen = list(digits_seen(train))
    assert list(map(len, seen)) == list(map(len, shown))
    assert set(map(len, shown)) == {1, 2, 3}
    # A quarter are blurred or hidden; chance is also about a quarter.
    assert (
        np.mean([name in labels for names, labels in zip(seen, shown, strict=True) for name in names]) > 0.7
    )


def test_the_ood_set_shows_the_held_out_digits():
    (manifest,) = read_held_out_digits(images=41).values()
    assert (len(manifest), manifest.labels) == (41, ())
    held_out = [NAMES[digit] for digit in HELD_OUT]
    assert np.isin(np.concatenate(list(digits_seen(manifest))), held_out).mean() > 0.7


def test_the_tables_hold_the_labels():
    val = read_digits(train_images=3, val_images=9).val
    with (val.root / "val.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["image"] for row in rows] == val.images.tolist()
    assert [
        [label in row["labels"].split("|") for label in val.labels] for row in rows
    ] == val.targets.tolist()
    assert val.targets.any(0).all()


def test_damaged_and_deleted_files_come_back_and_others_are_not_touched(tmp_path):
    train = read_digits(train_images=5, val_images=3).train
    before, untouched = contents(train.root), train.path(2).stat().st_ino
    train.path(0).unlink()
    train.path(1).write_bytes(b"damaged")
    shutil.rmtree(train.root / "val")
    for archive in (tmp_path / "cache/digits").glob("*.npz"):
        archive.write_bytes(archive.read_bytes()[:100])
    read_digits(train_images=5, val_images=3)
    assert contents(train.root) == before
    assert train.path(2).stat().st_ino == untouched


def test_two_runs_may_race():
    forked = multiprocessing.get_context("fork")  # A fresh interpreter takes seconds to import scikit-learn
    both_ready = forked.Barrier(2)

    def read():
        both_ready.wait()
        prepare(read_digits(None, 99, 9), 1, "error", 0)

    runs = [forked.Process(target=read) for _ in range(2)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0, 0]
    assert not image_problems(read_digits(None, 99, 9).train)


def test_a_users_folder_is_filled_but_never_overwritten(tmp_path):
    folder = tmp_path / "mine"
    assert read_digits(folder, 5, 3).train.root == folder
    assert len(read_digits(folder, 5, 3).val) == 3
    (folder / "val.csv").write_text("my own labels")
    (folder / "train/00000.png").unlink()
    before = contents(folder)
    with pytest.raises(LabelwiseError, match=r"val\.csv exists.*data\.root=DIR"):
        read_digits(folder, 5, 3)
    assert contents(folder) == before


@pytest.mark.parametrize("count", [0, -1, 2.5, "many", 10**9])
def test_a_bad_count_is_refused(count):
    with pytest.raises(LabelwiseError, match=r"data\.val_images"):
        read_digits(val_images=count)
