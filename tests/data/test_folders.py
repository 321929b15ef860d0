"""Class folders and OOD sets."""

from pathlib import Path

import numpy as np
import pytest
from layouts import class_folders, imagenet22k, jpeg, write, write_images, write_tar

from labelwise.data.folder import read_folder
from labelwise.data.images import image_problems
from labelwise.data.manifest import UNKNOWN
from labelwise.data.ood_sets import IMAGENET22K_CLASSES, read_imagenet22k, read_ood_folder
from labelwise.errors import LabelwiseError


def sizes(manifests):
    return {name: len(manifest) for name, manifest in manifests.items()}


def assert_labelled_by_folder(manifest):
    assert (manifest.targets.sum(1) == 1).all()
    for row, column in enumerate(manifest.targets.argmax(1)):
        assert manifest.path(row).is_file()
        assert manifest.path(row).parent.name == manifest.labels[column]


def test_class_folders_get_a_validation_split_that_never_moves(tmp_path):
    class_folders(class_folders(tmp_path, 20, ["cat"]), 5, ["dog", "train"])
    (tmp_path / "empty").mkdir()
    splits = read_folder(tmp_path)
    assert splits.train.labels == ("cat", "dog", "train")
    assert splits.val.targets.any(0).all()
    assert 0.15 * 30 <= len(splits.val) <= 0.25 * 30  # The draw follows the bytes, which Pillow may change.
    assert len({*splits.train.images, *splits.val.images}) == len(splits.train) + len(splits.val) == 30
    assert_labelled_by_folder(splits.train)
    np.testing.assert_array_equal(read_folder(tmp_path).val.images, splits.val.images)


def test_split_folders_share_the_training_labels(tmp_path):
    class_folders(tmp_path / "Train", 3, ["ant", "bee", "cat"])
    class_folders(tmp_path / "valid", 2, ["bee", "cat"])
    class_folders(tmp_path / "test", 1, ["cat"])
    splits = read_folder(tmp_path)
    assert sizes(splits.named()) == {"train": 9, "val": 4, "test": 1}
    for manifest in splits.named().values():
        assert manifest.labels == ("ant", "bee", "cat")
        assert_labelled_by_folder(manifest)


@pytest.mark.parametrize("names", [["1.jpg", "2.jpg"], ["unknown/1.jpg", "unknown/2.jpg"]])
def test_a_test_folder_without_classes_is_unlabelled(tmp_path, names):
    class_folders(tmp_path / "train", 5)
    write_images(tmp_path / "test", names)
    splits = read_folder(tmp_path)
    assert sizes(splits.named()) == {"train": 8, "val": 2, "test": 2}
    assert (splits.test.targets == UNKNOWN).all()


def test_images_outside_the_classes_are_named(tmp_path):
    class_folders(tmp_path / "train")
    write_images(tmp_path, ["unlabelled/1.jpg", "train/stray.jpg"])
    splits = read_folder(tmp_path)
    assert splits.train.labels == ("cat", "dog")
    assert "train/stray.jpg, unlabelled/1.jpg" in splits.notes[-1]


def test_a_class_named_train_may_have_subfolders_like_the_others(tmp_path):
    class_folders(tmp_path / "train", classes=["steam", "diesel"])
    class_folders(tmp_path / "car", classes=["estate"])
    assert read_folder(tmp_path).train.labels == ("car", "train")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "There is no folder"),
        (["1.jpg", "2.jpg"], "data=table"),
        (["train/1.jpg", "val/2.jpg"], "data=table"),
        (["train/cat/1.jpg", "train/dog/1.jpg", "val/cats/1.jpg"], "cats. Did you mean cat"),
        (["train/cat/1.jpg", "train/dog/1.jpg", "val/1.jpg"], "val has no class folder"),
        (["train/cat/1.jpg", "val/cat/1.jpg", "valid/cat/1.jpg"], "could be the val split"),
    ],
)
def test_other_layouts_are_refused(tmp_path, names, message):
    write_images(tmp_path / "data", names)
    with pytest.raises(LabelwiseError, match=message):
        read_folder(tmp_path / "data")


def test_each_subfolder_is_an_ood_set(tmp_path, capsys):
    write_images(
        tmp_path / "ood", ["objects/lotus/1.jpg", "objects/rhino/1.jpg", "textures/1.jpg", "loose.jpg"]
    )
    write(tmp_path / "ood/docs/licence.txt", "")
    sets = read_ood_folder(tmp_path / "ood")
    assert sizes(sets) == {"objects": 2, "textures": 1, "ood": 1}
    assert not any(manifest.labels or image_problems(manifest) for manifest in sets.values())
    assert "docs" in capsys.readouterr().err


def test_an_ood_folder_needs_images(tmp_path):
    for root, message in {tmp_path: "no image in", tmp_path / "x": "no folder", None: "is not set"}.items():
        with pytest.raises(LabelwiseError, match=rf"{message}.*ood\.root=DIR"):
            read_ood_folder(root)


def test_imagenet22k_is_one_set_of_the_chosen_classes_from_folders_and_tars(tmp_path):
    imagenet22k(tmp_path, images=2, classes=[*IMAGENET22K_CLASSES, "n00000001"])
    before = sorted(tmp_path.rglob("*"))
    ((name, manifest),) = read_imagenet22k(tmp_path).items()
    assert name == "imagenet22k"
    expected = [f"{wordnet_id}_{row}.JPEG" for wordnet_id in IMAGENET22K_CLASSES for row in range(2)]
    assert [Path(image).name for image in manifest.images] == expected
    assert not image_problems(manifest)
    assert sorted(tmp_path.rglob("*")) == before
    assert sizes(read_imagenet22k(tmp_path, ["n00000001"])) == {"imagenet22k": 2}


def test_every_missing_imagenet22k_class_is_named(tmp_path):
    imagenet22k(tmp_path, classes=IMAGENET22K_CLASSES[:12])
    with pytest.raises(LabelwiseError, match=r"(?s)8 of the 20.*21K-P.*image-net\.org.*\.tar") as raised:
        read_imagenet22k(tmp_path)
    assert [name for name in IMAGENET22K_CLASSES if name in str(raised.value)] == list(
        IMAGENET22K_CLASSES[12:]
    )


def test_unpacked_images_follow_their_tar_file(tmp_path):
    def read():
        return read_imagenet22k(tmp_path, ["n1"])["imagenet22k"]

    write_tar(tmp_path / "n1.tar", {"a.JPEG": jpeg("a"), "b.JPEG": jpeg("b"), "._a.JPEG": b"litter"})
    unpacked = read().path(0).stat()
    assert read().path(0).stat().st_ino == unpacked.st_ino
    read().path(0).write_bytes(b"damaged")
    assert read().path(0).read_bytes() == jpeg("a")
    read().path(1).unlink()
    assert read().path(1).read_bytes() == jpeg("b")
    write_tar(tmp_path / "n1.tar", {"c.JPEG": jpeg("c") + bytes(20_000)})
    assert [Path(image).name for image in read().images] == ["c.JPEG"]
