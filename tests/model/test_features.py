import os
from dataclasses import replace

import layouts
import numpy as np
import pytest
import torch
from commands import TINY, Command, assert_same_weights

from labelwise.config import BackboneSettings
from labelwise.data.manifest import Manifest
from labelwise.features.passes import forward_pass
from labelwise.features.store import FeatureStore
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.runtime.devices import Runtime

STEPS = Preprocessing(32, 32, False, (0.5,) * 3, (0.2,) * 3)
CPU = Runtime.choose("cpu")


@pytest.fixture
def images(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "cache"))
    names = [f"{row}.jpg" for row in range(35)]
    layouts.write_images(tmp_path, names)
    return Manifest.of(tmp_path, names)


def assert_fresh(images, seed=0, steps=STEPS):
    torch.manual_seed(seed)
    backbone = backbones.create(BackboneSettings(model="tiny", weights="random"), 32)
    classifier = Classifier(backbone, "a", "logit", steps).eval()
    fresh = forward_pass(classifier, images, replace(CPU, workers=2)).features
    np.testing.assert_allclose(FeatureStore(classifier, images, CPU).filled().pooled, fresh, atol=1e-6)


def entries(images):
    return {path: path.stat().st_ino for path in (images.root / "cache" / "features").rglob("*.npz")}


def test_a_second_call_and_any_subset_read_the_cache(images):
    assert_fresh(images)
    first = entries(images)
    assert_fresh(images)
    assert_fresh(images.take(np.array([30, 2, 2, 17])))
    assert len(first) == 1
    assert entries(images) == first


def test_images_that_have_moved_are_known_by_their_bytes(images):
    assert_fresh(images)
    first = entries(images)
    (images.root / "moved").mkdir()
    names = [images.path(row).rename(images.root / f"moved/{34 - row}.jpg") for row in range(35)]
    assert_fresh(Manifest.of(images.root, list(map(str, names))))
    assert entries(images) == first


def test_a_changed_image_weights_or_transform_is_never_served_stale(images):
    assert_fresh(images)
    assert_fresh(images, seed=1)
    assert_fresh(images, steps=replace(STEPS, mean=(0.1,) * 3))
    before = images.path(3).stat()
    images.path(3).write_bytes(layouts.jpeg("another"))
    os.utime(images.path(3), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_fresh(images)
    assert sorted(len(np.load(path)["features"]) for path in entries(images)) == [1, 35, 35, 35]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:100], lambda data: data[:4999] + b"oops" + data[5003:]]
)
def test_a_damaged_cache_is_rebuilt(images, capsys, damage):
    assert_fresh(images)
    (path,) = entries(images)
    path.write_bytes(damage(path.read_bytes()))
    assert_fresh(images)
    assert "damaged" in capsys.readouterr().err


def test_two_runs_share_a_cold_cache_at_the_same_time(images):
    folders = [images.root / name for name in ("first", "second")]
    for process in [
        Command("train", *TINY, "recipe=probe", "recipe.size=48", f"hydra.run.dir={f}") for f in folders
    ]:
        process.finish()
    assert_same_weights(*folders)
