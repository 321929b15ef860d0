import doctest
import sys
from dataclasses import replace

import layouts
import numpy as np
import pytest

from labelwise.data.coco import read_coco
from labelwise.data.manifest import Manifest
from labelwise.data.prepare import MAX_LABELS, prepare, without_bad_images
from labelwise.errors import LabelwiseError


@pytest.fixture
def splits(tmp_path):
    return read_coco(layouts.coco(tmp_path, images=12))


def test_sound_data_pass_unchanged(splits):
    prepared = prepare(splits, 1.0, "error", 0)
    assert (prepared.notes, prepared.skipped) == (splits.notes, {})
    for name, manifest in splits.named().items():
        np.testing.assert_array_equal(prepared.named()[name].images, manifest.images)


def test_a_fraction_cuts_only_the_training_split(splits):
    prepared = prepare(splits, 0.25, "error", 0)
    assert [len(manifest) for manifest in prepared.named().values()] == [3, 12, 12]
    assert "3 of 12" in prepared.notes[-1]


def test_one_message_counts_the_problems_of_all_splits(splits):
    for row in range(7):
        splits.train.path(row).unlink()
    splits.train.path(9).write_bytes(b"")
    splits.val.path(3).unlink()
    with pytest.raises(LabelwiseError) as raised:
        prepare(splits, 0.1, "error", 0)
    for part in (
        "8 of the 12 images in the train split cannot be read (7 missing, 1 broken)",
        f"{splits.train.path(0)}: no such file",
        f"{splits.train.path(9)}: it is empty",
        "and 2 more",
        f"{splits.val.path(3)}: no such file",
        "data.missing=skip",
    ):
        assert part in str(raised.value)


def test_skipping_keeps_labels_with_their_images_and_says_so(splits, capsys):
    splits.train.path(2).unlink()
    prepared = prepare(splits, 1.0, "skip", 0)
    np.testing.assert_array_equal(prepared.train.images, np.delete(splits.train.images, 2))
    np.testing.assert_array_equal(prepared.train.targets, np.delete(splits.train.targets, 2, axis=0))
    assert prepared.skipped == {"train": 1}
    assert "1 of 12 in train" in prepared.notes[-1]
    assert str(splits.train.path(2)) in capsys.readouterr().err


def test_an_empty_split_is_refused(splits):
    with pytest.raises(LabelwiseError, match="no image in the val split"):
        prepare(replace(splits, val=splits.val.take(slice(0))), 1.0, "skip", 0)


def test_skipping_may_not_leave_nothing(tmp_path):
    with pytest.raises(LabelwiseError, match=r"(?s)in textures cannot be read.*That leaves none"):
        without_bad_images(Manifest.of(tmp_path, ["gone.jpg"]), "skip", "textures")


def test_bad_settings_are_refused(splits):
    with pytest.raises(LabelwiseError, match="Choose one of error, skip"):
        prepare(splits, 1.0, "ignore", 0)
    with pytest.raises(LabelwiseError, match=r"data\.fraction=25"):
        prepare(splits, 25, "error", 0)
    wide = Manifest.of(splits.train.root, splits.train.images, list(map(str, range(MAX_LABELS + 1))))
    with pytest.raises(LabelwiseError, match="the limit is"):
        prepare(replace(splits, train=wide), 1.0, "error", 0)


def test_the_manifests_examples_hold():
    failed, attempted = doctest.testmod(sys.modules[Manifest.__module__])
    assert attempted
    assert not failed
