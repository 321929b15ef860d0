"""The split that is made when none is given: what stays together, and what stays put."""

import doctest
import shutil
from dataclasses import replace

import numpy as np
import pytest
from layouts import class_folders, jpeg, write

from labelwise.data import cache, copies, ties
from labelwise.data.folder import read_folder
from labelwise.data.label_files.groups import with_groups
from labelwise.data.label_files.splits import Tables, read_table_splits
from labelwise.data.validation_split import lasting_names, validation_rows
from labelwise.errors import LabelwiseError
from labelwise.workflows.check import check


def held_out(images, targets, group_of=None):
    images = np.array(images)
    group_of = np.arange(len(images)) if group_of is None else np.array(group_of)
    return set(images[validation_rows(images, targets, lasting_names(images.tolist()), group_of)].tolist())


def long_tailed(count, labels=30, seed=0):
    rates = 0.5 / np.arange(1, labels + 1) ** 1.3
    targets = np.random.default_rng(seed).random((count, labels)) < rates
    return [f"shot{seed}_{row}.jpg" for row in range(count)], targets.astype(np.int8)


def table(folder, rows, header="image,cat,dog"):
    """Each row is an image's name and any further cells."""
    lines = [f"{row},{number % 2},{number % 3 % 2}" for number, row in enumerate(rows)]
    return write(folder / "labels.csv", "\n".join([header, *lines, ""]))


def assert_together(splits, groups):
    val = set(splits.val.images.tolist())
    assert {len(val & set(group)) / len(group) for group in groups} == {0, 1}


def roboflow(name, copy):
    return f"{name}_jpg.rf.{cache.key_of(name, copy)}.jpg"


@pytest.mark.parametrize("seed", range(5))
def test_validation_images_stay_through_corrections_and_additions(seed):
    images, targets = long_tailed(1000, seed=seed)
    before = held_out(images[:900], targets[:900])
    flipped = targets ^ (np.random.default_rng(seed + 9).random(targets.shape) < 0.03)
    for after in (held_out(images, targets), held_out(images[:900], flipped[:900])):
        assert len(before & after) >= 0.95 * len(before)


@pytest.mark.parametrize("pattern", ["{row}.jpg", "site{site}/{shot}.jpg", "patient{row}/study/front.jpg"])
def test_the_order_of_rows_and_the_place_of_the_folder_do_not_matter(pattern):
    _, targets = long_tailed(120)
    images = [pattern.format(row=row, site=row % 3, shot=row // 3) for row in range(120)]
    order = np.random.default_rng(0).permutation(120)
    moved = held_out([f"/mnt/new/{images[row]}" for row in order], targets[order])
    assert moved == {f"/mnt/new/{image}" for image in held_out(images, targets)}


def test_a_new_folder_with_the_same_file_names_moves_nothing():
    images = [f"{year}/IMG_{row}.jpg" for year in (2023, 2024) for row in range(300)]
    targets = np.ones((600, 1), np.int8)
    assert held_out(images[:300], targets[:300]) <= held_out(images, targets)


@pytest.mark.parametrize("count", [2, 5, 12, 100, 400])
def test_the_share_is_near_a_fifth(count):
    for seed in range(20):
        held = held_out(long_tailed(count, seed=seed)[0], np.ones((count, 1), np.int8))
        assert 0.15 * count <= len(held) <= max(1, 0.25 * count)


@pytest.mark.parametrize("seed", range(10))
def test_rare_labels_reach_both_sides_and_a_lone_positive_is_learnt(seed):
    images, targets = long_tailed(150, seed=seed)
    held, positives = np.isin(images, list(held_out(images, targets))), targets.sum(0)
    assert targets[~held].any(0)[positives > 0].all()
    assert targets[held].any(0)[positives > 1].all()


@pytest.mark.parametrize(("sizes", "held"), [([50, 50], 50), ([40, 20, 40], 20), ([1, 40, 59], 41)])
def test_a_few_large_groups(sizes, held):
    group_of = np.repeat(np.arange(len(sizes)), sizes)
    assert len(held_out(long_tailed(100)[0], np.ones((100, 1), np.int8), group_of)) == held


def test_every_kind_of_tie_is_followed_through_the_others(tmp_path):
    """In each chain: an augmented copy, its original, the same bytes, the same patient, the same row."""
    chains = [[roboflow(f"a{n}", 0), *(f"{part}{n}.jpg" for part in "abcd")] for n in range(15)]
    rows = []
    for n, chain in enumerate(chains):
        for image in chain:
            write(tmp_path / image, jpeg(image.replace("b", "a")))
            rows.append(f"{image},{f'p{n}' if image[0] in 'bc' else ''}")
    tables = Tables.read(table(tmp_path, rows, "image,patient,cat,dog"), group="patient")
    together = np.array([row - (row % 5 == 4) for row in range(75)])
    (first,) = with_groups([replace(tables.first, together=together)])
    manifests = replace(tables, first=first).held_out()
    val = set(manifests["val"].images.tolist())
    assert {len(val & set(chain)) for chain in chains} == {0, 5}
    assert "15 groups" in tables.remarks.notes[0]


@pytest.mark.parametrize(
    "copy",
    [
        "{name}_png.rf.{hash}.jpg",
        "{name}_JPG.rf.Zq7{copy}LmN0pXa1Bc2De3Fg.jpg",
        "{name}_jpg.rf.{hash}_jpg.rf.{hash}.jpg",
        "pets_original_{name}.jpg_{copy}b1c2d3e-0a1b-4c2d-8e3f-0123456789ab.jpg",
    ],
)
def test_augmented_copies_are_known_by_their_makers_marks(tmp_path, copy):
    groups = [[copy.format(name=n, copy=k, hash=cache.key_of(n, k)) for k in range(3)] for n in range(20)]
    assert_together(read_table_splits(table(tmp_path, np.ravel(groups))), groups)


def test_unrelated_uploads_with_one_name_are_not_one_picture():
    assert not any(copies.originals([roboflow("image", copy) for copy in range(30)]))
    assert not any(copies.originals(["trip_aug_1.jpg", "trip_aug_2.jpg", "a (1).jpg", "a (2).jpg", "a.jpg"]))
    numbered = [f"class{n}/{roboflow('1', copy)}" for n in range(20) for copy in range(3)]
    assert len(set(copies.originals(numbered))) == 20


def test_copies_in_class_folders_stay_together(tmp_path):
    groups = [
        [f"{label}/{name}" for name in (f"{n}.jpg", f"again{n}.jpg", roboflow(n, label))]
        for label, numbers in {"cat": range(8), "dog": range(8, 16)}.items()
        for n in numbers
    ]
    for image in np.ravel(groups):
        write(tmp_path / image, jpeg(image.replace("again", "")))
    assert_together(read_folder(tmp_path), groups)


def test_a_file_that_changes_its_class_keeps_its_side(tmp_path):
    class_folders(tmp_path, 60)
    before = read_folder(tmp_path).val
    pictures = set(copies.contents(before))
    before.path(0).rename(tmp_path / "dog/was a cat.jpg")
    assert set(copies.contents(read_folder(tmp_path).val)) == pictures


def test_copies_of_one_picture_cannot_be_split(tmp_path):
    images = ["cat/a.jpg", "cat/b.jpg", "dog/c.jpg"]
    for image in images:
        write(tmp_path / image, jpeg("one"))
    with pytest.raises(LabelwiseError, match="only one image"):
        read_folder(tmp_path)
    with pytest.raises(LabelwiseError, match=r"only one group.*exact copies"):
        read_table_splits(table(tmp_path, images))


def test_missing_and_empty_files_are_not_copies(tmp_path):
    for row in range(5):
        write(tmp_path / f"{row}.jpg", b"")
    assert len(read_table_splits(table(tmp_path, [f"{row}.jpg" for row in range(10)])).val) == 2


def test_the_table_alone_gives_the_split_of_the_files_that_it_leads_to(tmp_path):
    for row in range(40):
        write(tmp_path / f"images/{row:04}.JPG", jpeg(str(row)))
    path = table(tmp_path, range(40), "id,cat,dog")
    alone = Tables.read(path, find_images=False).held_out(images=False)["val"].images
    assert [f"images/{int(name):04}.JPG" for name in alone] == read_table_splits(path).val.images.tolist()
    assert check(path, images=False).splits == check(path).splits


def test_a_file_is_read_again_only_when_it_changes(tmp_path, monkeypatch):
    images = read_folder(class_folders(tmp_path / "pets")).train
    before = copies.contents(images)
    shutil.copy(images.path(1), images.path(0))
    assert copies.contents(images) == [before[1], *before[1:]]
    monkeypatch.delattr(cache.hashlib, "file_digest")
    assert copies.contents(images.take(slice(1, None))) == before[1:]


def test_the_example_holds():
    assert doctest.testmod(ties) == (0, 1)
