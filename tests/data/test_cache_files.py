"""`labelwise cache` counts and clears what labelwise wrote, in a folder that holds the user's files too."""

import hashlib
import os
import tarfile
from pathlib import Path

import numpy as np
import pytest
from layouts import write

from labelwise.cli.main import main
from labelwise.data import cache
from labelwise.data.digits import read_digits
from labelwise.data.images import image_problems
from labelwise.data.ood_sets import read_imagenet22k

KEY, OTHER = "a" * 32, "b" * 32


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "project"))
    return tmp_path / "project"


def files(folder):
    return {path for path in folder.rglob("*") if not path.is_dir()}


def archive(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays)


def fill(root):
    digits = read_digits(train_images=8, val_images=8).train
    image_problems(digits)
    with tarfile.open(root.parent / "n01.tar", "w") as tar:
        tar.add(digits.path(0), "inner/a.png")
        tar.add(digits.root / "val.csv", "notes.csv")
    read_imagenet22k(root.parent, ["n01"])
    cache.write("features", f"{KEY}/{KEY}", {"large": np.zeros(2_500_000, np.uint8)})
    write(root / f"features/{KEY}/{KEY}.patches", "patches")
    # As earlier releases wrote them
    archive(root / f"annotations/{KEY}.npz", images=0, labels=0, targets=0)
    archive(root / f"checked/{KEY}.npz", digest=0)
    archive(root / f"features/{OTHER}/{KEY}.npz", features=0, identities=0, checksum=0)


def test_clearing_leaves_nothing_of_its_own(root):
    fill(root)
    assert main(["cache", "--clear"]) == 0
    assert not list(root.iterdir())


def test_the_users_files_are_neither_counted_nor_cleared(root, capsys):
    fill(root)
    own, (unpacked,) = files(root), root.glob("extracted/*/inner")
    names = [
        "annotations/instances.json",
        "features/large.npz",
        f"features/{KEY}/notes.txt",
        "digits/7/1.png",
    ]
    names += ["digits/v1-8-8/mine.csv", f"extracted/{KEY}/frame.png", f"checked/{OTHER}.npz"]
    for name in (*names, unpacked / "mine.png", f"features/{KEY}/.partial-far@1-{OTHER}.npz"):
        write(root / name, bytes(1_000_000))
    archive(root / f"features/{OTHER}.npz", features=np.zeros(100_000))
    elsewhere = write(root.parent / f"elsewhere/{KEY}.patches", "mine")
    (root / "features" / ("c" * 32)).symlink_to(elsewhere.parent)
    mine = files(root) - own
    assert main(["cache", "--clear"]) == 0
    assert "total 2.5 MB" in " ".join(capsys.readouterr().out.split())
    assert files(root) == mine
    assert elsewhere.exists()


@pytest.mark.parametrize(("name", "is_kept"), [("a.JPG", True), ("a.tif", False), ("scan", False)])
def test_what_was_cached_of_a_misread_tiff_is_not_found_again(tmp_path, name, is_kept):
    """Features, image checks and shards are all stored under a file's identity."""
    stat = Path(path := str(write(tmp_path / name, "content"))).stat()
    stamp = os.fsencode(f"{path}\0{stat.st_size}\0{stat.st_mtime_ns}\0{stat.st_ctime_ns}")
    as_released = int.from_bytes(hashlib.blake2b(stamp, digest_size=8).digest())
    assert (cache.file_identities([path]).item() == as_released) == is_kept
