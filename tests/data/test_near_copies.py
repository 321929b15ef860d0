"""Resized, recompressed, cropped and brightened copies are one picture, and look-alikes are not."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

from labelwise.data import near_copies
from labelwise.data.copies import group_numbers
from labelwise.data.digits import read_digits
from labelwise.data.folder import read_folder
from labelwise.data.images import opening
from labelwise.data.images.sketch import sketch_of
from labelwise.data.leaks import without_leaks
from labelwise.data.manifest import Manifest
from labelwise.data.prepare import prepare
from labelwise.data.table import read_table_splits
from labelwise.workflows.check import check

CHANGES = {
    "resized": lambda picture: picture.resize((60, 48)),
    "recompressed": lambda picture: picture,
    "cropped": lambda picture: picture.crop((5, 4, 115, 86)),
    "cropped at one edge": lambda picture: picture.crop((8, 0, 120, 90)),
    "brightened": lambda picture: ImageEnhance.Brightness(picture).enhance(1.2),
}
COUNT = 20


def scene(seed):
    random = np.random.default_rng(seed)
    picture = Image.fromarray(random.integers(30, 220, (3, 4, 3), np.uint8)).resize((120, 90))
    for corner in random.integers(0, (100, 70), (8, 2)):
        box = [*corner, *(corner + random.integers(8, 30, 2))]
        ImageDraw.Draw(picture).ellipse(box, tuple(random.integers(256, size=3)))
    return picture


def saved(folder, pictures, quality=90):
    for name, picture in pictures.items():
        (folder / name).parent.mkdir(exist_ok=True)
        picture.save(folder / name, quality=quality)
    return list(pictures)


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


def frame(row):
    """A fixed camera, with something small in another place each time."""
    picture, (top, left) = scene(0), divmod(row, 8)
    ImageDraw.Draw(picture).rectangle([10 + 13 * left, 10 + 14 * top, 18 + 13 * left, 18 + 14 * top], "black")
    return picture


def square(row):
    picture = Image.new("RGB", (48, 48), "white")
    ImageDraw.Draw(picture).rectangle([12, 12, 36, 36], ("red", "green", "blue", "orange")[row])
    return picture


@pytest.mark.parametrize(
    ("draw", "count"),
    [(frame, 40), (square, 4), (lambda row: Image.new("RGB", (48, 48), (6 * row,) * 3), 40)],
    ids=["frames", "colours", "blank"],
)
def test_look_alikes_are_not_tied(tmp_path, draw, count):
    names = saved(tmp_path, {f"{row}.png": draw(row) for row in range(count)})
    assert group_numbers(Manifest.of(tmp_path, names)).tolist() == list(range(count))


def test_a_copy_is_found_among_look_alikes_and_missing_files(tmp_path):
    pictures = {f"{row}.jpg": frame(row) for row in range(40)} | {"copy.jpg": frame(7).resize((80, 60))}
    numbers = group_numbers(Manifest.of(tmp_path, [*saved(tmp_path, pictures), "gone.jpg", "lost.jpg"]))
    assert (numbers[40], len(set(numbers))) == (numbers[7], 42)


def test_digits_in_other_handwriting_are_not_copies():
    assert len(without_leaks(read_digits(None, 400, 101)).val) == 101


def test_the_work_grows_with_the_number_of_look_alikes(monkeypatch):
    """And copies are still found where the images are compared in many blocks."""
    compared, differences = [], near_copies.differences
    monkeypatch.setattr(
        near_copies,
        "differences",
        lambda each, pairs: compared.append(len(pairs)) or differences(each, pairs),
    )
    crowd = sketch_of(scene(0)) + np.random.default_rng(0).normal(0, 5, (600, len(sketch_of(scene(0)))))
    pairs = [
        sketch_of(each) for seed in range(1, 21) for each in (scene(seed), CHANGES["cropped"](scene(seed)))
    ]
    numbers = near_copies.picture_numbers(np.concatenate([pairs, crowd.clip(0, 255).astype(np.uint8)]))
    assert compared[0] <= 6 * 640
    assert (numbers[:40:2].tolist(), len(set(numbers))) == (numbers[1:40:2].tolist(), 620)


def test_each_file_is_decoded_once_for_the_split_and_the_check(tmp_path, monkeypatch):
    originals, copies = with_copies(tmp_path, "resized")
    opened, open_image = [], opening.open_image
    monkeypatch.setattr(opening, "open_image", lambda *given: opened.append(given[0]) or open_image(*given))
    splits = prepare(without_leaks(read_folder(tmp_path)), 1.0, "error", 0)
    group_numbers(splits.val)
    assert len(opened) == len(originals + copies)
