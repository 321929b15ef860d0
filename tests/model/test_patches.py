import shutil
from types import SimpleNamespace

import memory
import numpy as np
import pytest
import timm
import torch
from PIL import Image

from labelwise import LabelwiseError, Manifest
from labelwise.config import BackboneSettings, HeadSettings
from labelwise.features import store
from labelwise.features.formats import for_inference
from labelwise.features.patch_files import as_stored, packed
from labelwise.features.store import FeatureStore
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.patches import WithPatches
from labelwise.model.preprocessing import Preprocessing, stack_pixels
from labelwise.runtime.devices import Runtime

CPU = Runtime.choose("cpu")
SPATIAL = HeadSettings(name="spatial", _target_="labelwise.SpatialHead")


def classifier_of(model="tiny", size=32, resize=None, head=SPATIAL):
    torch.manual_seed(0)
    backbone = backbones.create(BackboneSettings(model=model, weights="random"), size)
    steps = Preprocessing(size, resize or size, True, backbone.mean, backbone.std)
    return Classifier(backbone, "abc", "softplus", steps, head=head).eval()


@pytest.fixture
def images(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "_PATCHED_AN_ENTRY", 8)
    for row, pixels in enumerate(
        np.random.default_rng(0).integers(256, size=(21, 32, 32, 3), dtype=np.uint8)
    ):
        Image.fromarray(pixels).save(tmp_path / f"{row}.png")
    return Manifest.of(tmp_path, [f"{row}.png" for row in range(21)])


@torch.no_grad()
def assert_cached_as_computed(classifier, **manifests):
    for split, table in FeatureStore.tables(classifier, manifests, CPU).items():
        fresh = classifier.features(
            stack_pixels([*map(classifier.preprocessing.pixels, manifests[split].paths())])
        )
        stored = table[np.arange(len(table))]
        torch.testing.assert_close(stored.pooled, fresh.pooled, atol=1e-5, rtol=0)
        torch.testing.assert_close(stored.patches, fresh.patches, atol=fresh.patches.max() / 500, rtol=0)


@pytest.mark.parametrize(
    ("model", "options", "shape"),
    [
        ("test_resnet", {}, (2, 2, 96)),
        ("test_efficientnet", {}, (2, 2, 256)),
        ("mobilenetv3_small_050", {}, (2, 2, 288)),
        ("test_vit", {"img_size": 64}, (4, 4, 64)),
        ("test_vit2", {"img_size": 64}, (4, 4, 64)),
        (
            "swin_tiny_patch4_window7_224",
            {"img_size": 64, "embed_dim": 12, "depths": (1, 1, 1, 1)},
            (2, 2, 96),
        ),
    ],
)
@torch.no_grad()
def test_each_of_timms_layouts_gives_a_grid_and_the_same_pooled_features(model, options, shape):
    network, images = timm.create_model(model, num_classes=0, **options), torch.randn(2, 3, 64, 64)
    wrapped = WithPatches(network, model, 64)
    pooled, patches = wrapped(images)
    assert patches.shape[1:] == wrapped.shape == shape
    torch.testing.assert_close(pooled, network(images))
    alone = wrapped.pooled_alone(patches)
    assert alone.shape == (2 * shape[0] * shape[1], pooled.shape[1])
    assert alone.isfinite().all()


def test_a_network_with_no_map_is_refused():
    with pytest.raises(LabelwiseError, match="flat has no feature map"):
        WithPatches(torch.nn.Flatten(), "flat", 8)


@torch.no_grad()
def test_the_fast_copy_gives_the_same_patches():
    classifier, pixels = classifier_of("test_resnet", 64), torch.rand(2, 3, 64, 64)
    fast = for_inference(classifier, CPU)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in fast.modules())
    torch.testing.assert_close(fast.features(pixels), classifier.features(pixels), atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_eight_bits_are_within_half_a_step_of_each_channels_range(seed):
    torch.manual_seed(seed)
    patches = torch.randn(3, seed + 1, 3, 7) * 10 ** torch.linspace(-4, 4, 7)
    patches[..., 0] = seed
    step = (patches.amax((1, 2), True) - patches.amin((1, 2), True)) / 255
    assert ((as_stored(patches, 8) - patches).abs() <= 0.501 * step).all()


@pytest.mark.parametrize("seed", range(5))
def test_four_bits_are_within_half_a_step_and_the_rounding_of_the_range(seed):
    torch.manual_seed(seed)
    patches = torch.randn(3, seed + 1, 3, 8) * torch.linspace(0.1, 3, 8) + torch.randn(8)
    patches[..., 0], patches[0] = seed, 0
    step = (patches.amax((1, 2), True) - patches.amin((1, 2), True)) / 15
    of_ends = (patches.amax((1, 2, 3), True) - patches.amin((1, 2, 3), True)) / 255
    assert ((as_stored(patches, 4) - patches).abs() <= 0.501 * step + 0.54 * of_ends).all()
    assert torch.equal(as_stored(patches, 4)[1:2], as_stored(patches[1:2], 4))


def test_an_image_of_the_tagger_takes_under_80_kilobytes():
    patches, pooled = torch.randn(1, 14, 14, 768), torch.randn(1, 768)
    assert packed(patches, 4).nbytes + pooled.nbytes < 80_000


@pytest.mark.parametrize("resize", [32, 40], ids=["whole", "five crops"])
def test_new_images_and_a_new_split_cost_only_what_is_new(images, capsys, resize):
    classifier = classifier_of(resize=resize)
    assert_cached_as_computed(classifier, train=images.take(slice(13)))
    assert "of 13 images take" in capsys.readouterr().err
    order = np.random.default_rng(0).permutation(21)
    assert_cached_as_computed(classifier, train=images.take(order[:15]), val=images.take(order[15:]))
    assert "of 8 images take" in capsys.readouterr().err
    assert_cached_as_computed(classifier, train=images.take(np.array([3, 20, 3])))
    assert capsys.readouterr().err == ""


def test_a_pooled_head_shares_the_cache(images, tmp_path):
    pooled = classifier_of(head=None)
    FeatureStore(pooled, images.take(slice(5)), CPU).filled()
    assert_cached_as_computed(classifier_of(), train=images)
    before = sorted((tmp_path / "cache").rglob("*"))
    FeatureStore(pooled, images, CPU).filled()
    assert sorted((tmp_path / "cache").rglob("*")) == before


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[::-1]], ids=["cut", "garbled"])
def test_a_damaged_file_is_rebuilt(images, tmp_path, capsys, damage):
    table = FeatureStore.tables(classifier_of(), {"train": images}, CPU)["train"]
    file = next(tmp_path.rglob("*.patches"))
    file.write_bytes(damage(file.read_bytes()))
    assert_cached_as_computed(classifier_of(), train=images)
    assert "is damaged" in capsys.readouterr().err
    file.unlink()
    with pytest.raises(LabelwiseError, match="changed while in use"):
        list(table.batches())


def test_patches_that_will_not_fit_are_refused_before_any_is_computed(images, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50_000))
    with pytest.raises(LabelwiseError, match=r"21 images take 0\.1 MB .* free\. Set LABELWISE_CACHE"):
        FeatureStore.tables(classifier_of(), {"train": images}, CPU)
    assert not list(tmp_path.rglob("*.patches"))


def test_a_pass_over_the_table_holds_one_batch_of_patches(images):
    classifier, many = classifier_of(size=96), images.take(np.arange(640) % 21)
    FeatureStore.tables(classifier, {"train": images}, CPU)
    with memory.traced():  # It sees NumPy's arrays, which the files are read into.
        for _ in FeatureStore.tables(classifier, {"train": many}, CPU)["train"].batches():
            pass
        peak = memory.peak()
    assert peak < len(many) * np.prod(classifier.patch_shape) / 2
