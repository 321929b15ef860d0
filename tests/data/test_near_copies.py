"""Resized, recompressed, cropped and brightened copies are one picture."""

import pytest
from scenes import CHANGES, saved, scene

from labelwise.data.folder import read_folder
from labelwise.data.images import opening
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.leaks import without_leaks
from labelwise.data.prepare import prepare
from labelwise.workflows.check import check

COUNT = 20


def table(path, names):
    path.write_text("image,labels\n" + "".join(f"{name},{name[:3]}\n" for name in names))
    return path


def named(kind, seed):
    return f"{('cat', 'dog')[seed % 2]}/{kind}-{seed}.jpg"


def with_copies(folder, change, seeds=range(COUNT)):
    originals = saved(folder, {named("original", seed): scene(seed) for seed in range(COUNT)})
    return originals, saved(folder, {named("copy", seed): CHANGES[change](scene(seed)) for seed in seeds}, 50)


def seeds_of(manifest):
    return {image.partition("-")[2] for image in manifest.images.tolist()}


@pytest.mark.parametrize("change", CHANGES)
def test_near_copies_stay_on_one_side(tmp_path, change):
    originals, copies = with_copies(tmp_path, change)
    from_table = read_table_splits(table(tmp_path / "t.csv", originals + copies))
    for splits in (from_table, read_folder(tmp_path)):
        assert not seeds_of(splits.train) & seeds_of(splits.val)
    assert any(f"form {COUNT} groups (tied by near copies)" in note for note in from_table.notes)


def test_near_copies_are_left_out_of_a_given_split_and_listed(tmp_path):
    originals, copies = with_copies(tmp_path, "resized", seeds=[0, 1, 50, 51, 52])
    train, val = table(tmp_path / "train.csv", originals), table(tmp_path / "val.csv", copies)
    assert without_leaks(read_table_splits(train, val)).val.images.tolist() == copies[2:]
    leaks = [problem.items for problem in check(train, val=val).problems if problem.kind == "leak"]
    assert leaks == [[f"{originals[seed]} (train) ≈ {copies[seed]} (val)" for seed in (0, 1)]]


def test_an_answer_about_a_near_copy_of_a_validation_image_does_not_train(tmp_path):
    originals, copies = with_copies(tmp_path, "cropped")
    answers = tmp_path / "answers.csv"
    answers.write_text("image,label,value\n" + "".join(f"{name},cat,1\n" for name in copies))
    splits = read_table_splits(table(tmp_path / "t.csv", originals), answers=answers)
    assert not seeds_of(splits.train) & seeds_of(splits.val)
    assert len(splits.train) == 2 * (COUNT - len(splits.val))


def test_each_file_is_decoded_once_for_the_split_and_the_check(tmp_path, monkeypatch):
    originals, copies = with_copies(tmp_path, "resized")
    opened, open_image = [], opening.open_image
    monkeypatch.setattr(opening, "open_image", lambda *given: opened.append(given[0]) or open_image(*given))
    prepare(without_leaks(read_folder(tmp_path)), 1.0, "error", 0)
    read_folder(tmp_path)
    assert len(opened) == len(originals + copies)
