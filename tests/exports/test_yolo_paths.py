"""`data.yaml` and its lists lead where they do for Ultralytics. Every folder has an `a.jpg`."""

import os
from pathlib import Path

import pytest
from exports.written import said, write

from labelwise.data.label_files.reading import read_label_file
from labelwise.errors import LabelwiseError

NAMES = ["train", "val", "decoy"]


@pytest.fixture
def splits(tmp_path, monkeypatch):
    """Lays out `images` (folder → class) and text `files`, and gives each folder's split."""
    monkeypatch.chdir(tmp_path)

    def splits(images, files, **options):
        for folder, name in images.items():
            write(Path(folder, "a.jpg"))
            write(
                Path("labels".join(folder.rsplit("images", 1)), "a.txt"), f"{NAMES.index(name)} .5 .5 .1 .1"
            )
        for name, text in files.items():
            write(
                Path(name), text.replace("HOME", str(tmp_path)) + f"\nnames: {NAMES}" * name.endswith("yaml")
            )
        read = read_label_file(next(iter(files)), **options)
        folders = [os.path.relpath(Path(path).parent) for path in read.manifest.paths()]
        classes = said(read.manifest).values()
        given = ["train"] * len(folders) if read.splits is None else read.splits
        assert all(names == {images[folder]} for folder, names in zip(folders, classes, strict=True))
        return dict(zip(folders, given, strict=True))

    return splits


LISTS = "train: train.txt\nval: val.txt"
CASES = {
    "lists in the splits' folders": (
        {"set/a/images": "train", "set/b/images": "val", "set/images": "decoy"},
        {
            "set/data.yaml": "train: a/list.txt\nval: b/list.txt",
            "set/a/list.txt": "./images/a.jpg",
            "set/b/list.txt": "./images/a.jpg",
        },
    ),
    "autosplit": (
        {"set/images/x": "train", "set/images/y": "val", "set/old/images/y": "decoy"},
        {
            "set/data.yaml": "train: images/t.txt\nval: [images/v.txt]",
            "set/images/t.txt": "./x/a.jpg",
            "set/images/v.txt": "\ufeff./y/a.jpg\r\n",
        },
    ),
    "lists in a folder of their own": (
        {"set/images/x": "train", "set/images/y": "val", "images/y": "decoy"},
        {
            "set/data.yaml": "train: lists/t.txt\nval: lists/v.txt",
            "set/lists/t.txt": "./../images/x/a.jpg",
            "set/lists/v.txt": "# none\n./../images/y/a.jpg",
        },
    ),
    "a path from the file": (
        {"set/images/x": "train", "set/images/y": "val", "work/images/y": "decoy"},
        {
            "work/data.yaml": f"path: ../set\n{LISTS}",
            "set/train.txt": "./images/x/a.jpg",
            "set/val.txt": "./images/y/a.jpg",
        },
    ),
    "an absolute path": (
        {"set/images/x": "train", "set/images/y": "val", "work/images/y": "decoy"},
        {
            "work/data.yaml": f"path: HOME/set\n{LISTS}",
            "set/train.txt": "HOME/set/images/x/a.jpg",
            "set/val.txt": "./images/y/a.jpg",
        },
    ),
    "a path and lines from the working folder": (
        {"set/images/x": "train", "set/images/y": "val", "work/images/y": "decoy"},
        {
            "work/data.yaml": f"path: set\n{LISTS}",
            "set/train.txt": "set/images/x/a.jpg",
            "set/val.txt": "set/images/y/a.jpg",
        },
    ),
    "the folder of data sets": (
        {"datasets/set/images/x": "train", "datasets/set/images/y": "val"},
        {"set.yaml": "path: set\ntrain: images/x\nval: images/y"},
    ),
    "a moved data set": (
        {"set/images/x": "train", "set/images/y": "val"},
        {
            "set/data.yaml": "train: /content/s/t.txt\nval: /content/s/v.txt",
            "set/t.txt": "/content/s/images/x/a.jpg",
            "set/v.txt": "./images/y/a.jpg",
        },
    ),
    "absolute splits beside a path": (
        {"set/x/images": "train", "set/y/images": "val"},
        {"set/data.yaml": "path: .\ntrain: HOME/set/x/images\nval: HOME/set/y/images"},
    ),
    "val and not valid": (
        {"set/x/images": "train", "set/y/images": "val", "set/z/images": "decoy"},
        {"set/data.yaml": "train: x/images\nvalid: z/images\nval: y/images"},
    ),
    "a validation folder that is gone": (
        {"set/train/images": "train", "set/images": "decoy"},
        {"set/data.yaml": "train: train/images\nval: holdout/images"},
    ),
    "a validation list of another data set": (
        {"set/images/x": "train", "work/images/y": "decoy"},
        {
            "work/data.yaml": f"path: ../set\n{LISTS}",
            "set/train.txt": "./images/x/a.jpg",
            "work/val.txt": "./images/y/a.jpg",
        },
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_split_has_its_own_images(splits, case):
    images, files = CASES[case]
    assert splits(images, files) == {folder: name for folder, name in images.items() if name != "decoy"}


def test_a_list_does_not_take_a_namesake_for_a_folder_that_is_gone(splits):
    files = {"data.yaml": LISTS, "train.txt": "./images/x/a.jpg", "val.txt": "./images/y/a.jpg"}
    with pytest.raises(LabelwiseError, match=r"val\.txt: .* no folder images/y/"):
        splits({"images/x": "train"}, files)


@pytest.mark.parametrize(
    "files",
    [
        {"set/data.yaml": "path: .\ntrain: images"},
        {"set/data.yaml": "train: train.txt", "set/train.txt": "images/a.jpg"},
    ],
)
def test_where_the_working_folder_has_the_same_paths_the_user_chooses(splits, files):
    images = {"set/images": "train", "images": "decoy"}
    with pytest.raises(LabelwiseError, match=r"could start from .*data\.root"):
        splits(images, files)
    assert splits(images, files, root="set") == {"set/images": "train"}
    assert splits(images, files, root=".") == {"images": "train"}
