import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from labelwise import LabelwiseError
from labelwise.config import BackboneSettings
from labelwise.features.formats import for_inference
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.runtime.devices import Runtime


def classifier_of(model, size=64, resize=None, hidden=0, weights="random"):
    torch.manual_seed(0)
    backbone = backbones.create(BackboneSettings(model=model, weights=weights), size)
    steps = Preprocessing(size, resize or size, True, backbone.mean, backbone.std)
    classifier = Classifier(backbone, "abc", "softplus", steps, hidden)
    with torch.no_grad():  # Gives batch norm statistics worth folding.
        classifier.train().raw(torch.rand(4, 3, size, size))
    return classifier.eval()


@pytest.mark.parametrize(
    ("model", "features"),
    [
        ("resnet34", 512),
        ("resnet50", 2048),
        ("densenet121", 1024),
        ("test_vit", 64),
        ("facebook/dinov2-small", 768),
    ],
)
def test_the_fast_copy_predicts_the_same_and_the_architecture_can_be_rebuilt(model, features):
    classifier, pixels = classifier_of(model), torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8)
    runtime = Runtime.choose("cpu", "32-true")
    with torch.no_grad():
        plain, fast = classifier(pixels / 255), for_inference(classifier, runtime)(pixels)
    assert plain.features.shape == (2, features)
    torch.testing.assert_close(fast.logits.sigmoid(), plain.logits.sigmoid(), atol=1e-4, rtol=0)
    rebuilt = backbones.rebuild(classifier.source.architecture, 64).network
    assert not rebuilt.load_state_dict(classifier.backbone.state_dict()).missing_keys


@pytest.mark.gpu
def test_half_precision_on_a_gpu_stays_near_the_cpu():
    classifier, pixels = classifier_of("resnet50"), torch.randint(256, (8, 3, 64, 64), dtype=torch.uint8)
    with torch.no_grad():
        on_gpu = for_inference(classifier, Runtime.choose("cuda"))(pixels)
        assert on_gpu.logits.dtype == torch.float32
        torch.testing.assert_close(
            on_gpu.logits.sigmoid().cpu(), classifier(pixels).logits.sigmoid(), atol=5e-3, rtol=0
        )


@torch.no_grad()
def test_five_crops_average_the_raw_outputs():
    from torchvision.transforms.v2.functional import five_crop

    classifier, pixels = classifier_of("tiny", 32, resize=40, hidden=7), torch.rand(2, 3, 40, 40)
    raw = torch.stack([classifier.raw(crop) for crop in five_crop(pixels, 32)]).mean(0)
    torch.testing.assert_close(classifier(pixels).logits, classifier.head.logits(raw))


@pytest.mark.parametrize("suffix", [".safetensors", ".pth"])
def test_a_local_weights_file_is_loaded(tmp_path, suffix):
    state, path = timm.create_model("resnet18").state_dict(), tmp_path / f"weights{suffix}"
    (save_file if suffix == ".safetensors" else torch.save)(state, path)
    backbone = backbones.create(BackboneSettings(model="resnet18.a1_in1k", weights=str(path)), 64)
    assert torch.equal(backbone.network.conv1.weight, state["conv1.weight"])
    with pytest.raises(LabelwiseError, match="does not fit"):
        backbones.create(BackboneSettings(model="resnet50", weights=str(path)), 64)


def test_weights_that_cannot_be_had_are_an_error():
    with pytest.raises(LabelwiseError, match="weights=random"):
        backbones.create(
            BackboneSettings(model="resnet200", weights="pretrained"), 64
        )  # timm has none for it


@pytest.mark.sample
def test_reduced_decoding_of_a_large_photo_gives_the_same_prediction(sample_data, tmp_path):
    classifier = classifier_of("resnet18.a1_in1k", 224, weights="pretrained")
    photo = Image.open(next((sample_data / "VOCdevkit/VOC2012/JPEGImages").iterdir())).resize((4000, 3000))
    grain = np.random.default_rng(0).normal(0, 6, (3000, 4000, 1))
    Image.fromarray((np.asarray(photo) + grain).clip(0, 255).astype(np.uint8)).save(tmp_path / "large.jpg")
    both = [
        classifier.preprocessing.pixels(x)
        for x in (tmp_path / "large.jpg", Image.open(tmp_path / "large.jpg"))
    ]
    with torch.no_grad():
        reduced, full = classifier(torch.stack(both)).logits.sigmoid()
    torch.testing.assert_close(reduced, full, atol=0.01, rtol=0)


@pytest.mark.parametrize("model", ["resnet18", "test_vit", "test_efficientnet"])
def test_a_rebuilt_network_draws_no_weights_and_predicts_the_same_once_filled(model):
    classifier, images = classifier_of(model), torch.rand(2, 3, 64, 64)
    rebuilt = backbones.rebuild(classifier.source.architecture, 64).network.eval()
    assert not any(each.std() > 1e-6 for each in rebuilt.parameters() if each.ndim == 4)
    rebuilt.load_state_dict(classifier.backbone.state_dict())
    with torch.no_grad():
        assert torch.equal(rebuilt(images), classifier.backbone(images))
