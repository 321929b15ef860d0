"""Images that only look alike are not tied, and do not make the search slow."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scenes import CHANGES, saved, scene

from labelwise.data import near_copies
from labelwise.data.copies import group_numbers
from labelwise.data.digits import read_digits
from labelwise.data.images.sketch import sketch_of
from labelwise.data.leaks import without_leaks
from labelwise.data.manifest import Manifest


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
