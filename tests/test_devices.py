"""All that runs on CUDA or MPS, on a pretend GPU that refuses what they would."""

import numpy as np
import pytest
import torch
from commands import FEW_TREES, TINY
from label_app import draw_pictures
from pretend_gpu import GPU, pretending

import labelwise
from labelwise.cli.main import main
from labelwise.cli.overrides import composed, plain
from labelwise.config import BackboneSettings, HeadSettings, Settings
from labelwise.features.formats import for_inference
from labelwise.heads.fitting import fit_head
from labelwise.heads.spec import HeadSpec
from labelwise.inference.heatmaps import HeatMaps
from labelwise.labelling.answers import Answers
from labelwise.labelling.images import Images
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.model.transformer import randomise
from labelwise.runtime.devices import Runtime

HEADS = {"pooled": None, "spatial": HeadSettings(name="spatial", _target_="labelwise.SpatialHead")}
FEW = [*TINY[:-1], "data.train_images=32", "data.val_images=24", "trainer.max_epochs=1", "recipe.size=16"]


def test_the_pretend_gpu_refuses_what_a_real_one_would():
    with pretending():
        there = torch.ones(2, 2).to(GPU)
        assert (there @ there + torch.tensor(1))[torch.tensor([0])].cpu().tolist() == [[3, 3]]
        mistakes = {"both": lambda: there @ torch.ones(2, 2), "numpy": there.numpy, "float64": there.double}
        for cause, mistake in mistakes.items():
            with pytest.raises((RuntimeError, TypeError), match=cause):
                mistake()


def classes(folder):
    for seed, name in enumerate("ab"):
        (folder / "classes").mkdir(exist_ok=True)
        draw_pictures(folder / "classes" / name, 12, seed)
    return folder / "classes"


def backbone_of(model):
    torch.manual_seed(0)
    if model == "dinov2":
        options = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1, "image_size": 28}
        backbone = backbones.rebuild({"model": "facebook/dinov2-small", "options": options}, 64)
        randomise(backbone.network, backbone.network.network.shape)
        return backbone
    return backbones.create(BackboneSettings(model=model, weights="random"), 64)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(
    "model", ["tiny", "dinov2", "test_resnet", "test_vit", "test_convnext", "test_nfnet"]
)
def test_heat_maps_and_outputs_are_those_of_the_cpu(model, head):
    backbone = backbone_of(model)
    steps = Preprocessing(64, 64, False, backbone.mean, backbone.std)
    classifier = Classifier(backbone, "abc", "softplus", steps, 8, HEADS[head]).eval()
    pixels = torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8)

    def drawn(device):
        fast = for_inference(classifier, Runtime(device, "32-true", 0))
        return HeatMaps(classifier, fast).with_outputs(pixels)

    expected = drawn(torch.device("cpu"))
    with pretending():
        torch.testing.assert_close(drawn(GPU), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        "loss=typeii estimator=trained recipe.hidden=8 recipe.optimizer=sgd",
        "loss=bce estimator=laplace head=spatial recipe.resize=20 recipe.five_crop=true",
        "loss=asl estimator=ensemble recipe=probe",
        "loss=mule estimator=sandwich callbacks=best_checkpoint",
        "loss=gibbs estimator=delta recipe=tagger head=spatial recipe.shortest_epoch=0",
        "loss=typeii_bell estimator=blend",
        "loss=dirichlet data=folder",
    ],
)
def test_training_gives_the_model_of_the_cpu(settings, tmp_path, monkeypatch):
    words = [*FEW, *settings.split()]
    if "data=folder" in words:  # One class an image
        words = [
            *(word for word in words[1:] if not word.startswith("data.")),
            f"data.root={classes(tmp_path)}",
        ]

    def trained(name):
        monkeypatch.setenv("LABELWISE_CACHE", str(tmp_path / f"{name}-cache"))
        return labelwise.train(*words, f"hydra.run.dir={tmp_path / name}")

    with pretending():
        run = trained("gpu")
    assert "meta" in run.record()["device"]
    logits = [each.predictions("val").logits for each in (run, trained("cpu"))]
    np.testing.assert_allclose(*logits, atol=0.01)


@pytest.mark.usefixtures("undrawn", "short_refits")
def test_every_command_runs_with_a_backbone_that_has_no_batch_norm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores = ["ood=digits", "ood.images=8", FEW_TREES]
    scores += [f"ood.scores.{name}.tuning_images=5" for name in ("odin", "mahalanobis")]
    with pretending():
        network = ["backbone=test_convnext", "backbone.weights=random", "recipe.size=32"]
        run = labelwise.train(*FEW, *network, *scores, "hydra.run.dir=run")
        images = str(run.predictions("val").manifest.path(0).parent)
        for words in (
            ["predict", "run", images, "--out", "tags.csv", "--heatmaps", "maps"],
            ["review", "run", "--out", "review.html"],
            ["select", "run", images, "--count", "3"],
            ["report", "run", "--out", "report"],
            ["evaluate", "run", "estimator=laplace"],
        ):
            assert main(words) == 0, words
        assert np.isfinite(labelwise.load(run).heatmaps(torch.rand(3, 32, 32))).all()
    assert {"odin", "mahalanobis", "vim", "react"} <= set(run.predictions("val").scores)


def test_the_labelling_app_has_features_and_heat_maps(tmp_path):
    names = list(draw_pictures(tmp_path / "pictures", 4))
    settings = Settings.parse(plain(composed("config", [*FEW, "head=spatial", "recipe=probe"])))
    with pretending():
        images = Images(tmp_path, names, settings)
        images.compute_some(Answers.none(names))
        head = fit_head(HeadSpec.of(settings), images.table(np.arange(4)), torch.eye(4).char())
        assert np.ptp(images.heat(0, head, 0)) > 0
