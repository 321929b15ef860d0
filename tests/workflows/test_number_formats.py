"""A run that was trained in one number format, and is used in the other."""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from commands import refusal
from PIL import Image
from safetensors.torch import save_file

import labelwise
from labelwise.cli.main import main
from labelwise.config import BackboneSettings
from labelwise.data.table.label_table import read_label_table
from labelwise.features.formats import for_inference, for_input_gradients, number_format
from labelwise.features.store import FeatureStore
from labelwise.inference.predictor import Predictor
from labelwise.model import backbones, dinov2, products
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.review.heat import heat_maps
from labelwise.review.judge import Judge
from labelwise.runs.models import load_classifier
from labelwise.runtime.devices import Runtime, has_x86_kernels

CPU = Runtime.choose("cpu")
pytestmark = pytest.mark.usefixtures("eight_bits")
needs_x86 = pytest.mark.skipif(not has_x86_kernels(CPU.device), reason="not an x86 CPU")
ONE_BLOCK = {"hidden_size": 384, "num_attention_heads": 6, "num_hidden_layers": 1}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    targets = random.integers(2, size=(60, 3))
    for number, channels in enumerate(targets):
        coarse = random.integers(150, size=(4, 4, 3)) + 100 * channels
        Image.fromarray(coarse.astype(np.uint8)).resize((28, 28)).save(folder / f"{number}.png")
    frame = pd.DataFrame(targets, [f"{number}.png" for number in range(60)], ["red", "green", "blue"])
    frame.to_csv(folder / "labels.csv", index_label="image")
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def probe(table, tmp_path_factory):
    torch.manual_seed(0)
    weights, network = tmp_path_factory.mktemp("weights"), dinov2.build("", "random", ONE_BLOCK).network
    save_file(network.state_dict(), weights / "model.safetensors")
    (weights / "config.json").write_text(json.dumps(ONE_BLOCK))
    settings = ["data=table", f"data.train={table}", "backbone=dinov2_small", f"backbone.weights={weights}"]
    return [*settings, "recipe=probe", "recipe.size=28", "trainer.accelerator=cpu", "trainer.max_epochs=3"]


@pytest.fixture(scope="module")
def runs(table, probe):
    """They share a cache, which the float32 one fills."""
    return {
        name: labelwise.train(*probe, f"trainer.precision={name}", f"hydra.run.dir={table.parent / name}")
        for name in ("32-true", "auto")
    }


@pytest.fixture(scope="module")
def spatial_run(table, probe):
    return labelwise.train(*probe, "head=spatial", f"hydra.run.dir={table.parent / 'spatial'}")


def plain_features(run):
    classifier, images = load_classifier(run.path), run.predictions("val").manifest
    with torch.no_grad():
        return classifier(torch.stack([*map(classifier.preprocessing.pixels, images.paths())])).features


@needs_x86
def test_the_cache_gives_each_run_its_own_format(runs):
    errors = {
        name: np.abs(run.predictions("val").features - plain_features(run).numpy()).max()
        for name, run in runs.items()
    }
    assert errors["32-true"] < 1e-4 < errors["auto"] < 0.1


@needs_x86
def test_one_option_gives_float32(runs, tmp_path):
    run, out = runs["32-true"], tmp_path / "out.csv"
    val = run.predictions("val")
    stored, paths = torch.from_numpy(val.logits).sigmoid().numpy(), val.manifest.paths()
    assert main(["predict", str(run.path), *map(str, paths), "--out", str(out), "--float32"]) == 0
    np.testing.assert_allclose(pd.read_csv(out)["probability"], stored.ravel(), atol=1e-5)
    exact, quick = (labelwise.load(run, "cpu", float32=each).predict(paths) for each in (True, False))
    np.testing.assert_allclose(exact.probability, stored, atol=1e-5)
    assert 1e-5 < np.abs(quick.probability - stored).max() < 0.02


def test_a_model_of_the_first_release_stays_in_float32(runs):
    released = load_classifier(Path(__file__).parents[1] / "released/v1/runs/dinov2")
    assert number_format(released.source, CPU) == (torch.float32, 8, "32-true")
    of_the_second = replace(released.source, architecture=released.source.architecture | {"bfloat16": True})
    assert number_format(of_the_second, CPU).patch_bits == 4
    assert number_format(load_classifier(runs["32-true"].path).source, CPU).patch_bits == 4


@needs_x86
def test_a_run_records_the_format_that_it_used(runs, spatial_run):
    recorded = [
        json.loads((run.path / "run.json").read_bytes())["device"] for run in (*runs.values(), spatial_run)
    ]
    quick = "1 × cpu, int8 with bf16" if products.has_bfloat16(CPU.device) else "1 × cpu, int8"
    assert recorded == ["1 × cpu, 32-true", quick, f"{quick}, 4-bit patches"]


@needs_x86
def test_cpus_with_and_without_bfloat16_keep_their_features_apart(runs, monkeypatch):
    classifier, images = load_classifier(runs["auto"].path), runs["auto"].predictions("val").manifest
    assert FeatureStore(classifier, images, CPU).ready.all()
    has_it = products.has_bfloat16(CPU.device)
    monkeypatch.setattr(products, "has_bfloat16", lambda device: not has_it)
    assert not FeatureStore(classifier, images, CPU).ready.any()


def test_an_image_has_one_result_in_any_batch_on_any_cores_and_from_the_cache(spatial_run, cores):
    val = spatial_run.predictions("val")
    model, paths = labelwise.load(spatial_run, "cpu"), val.manifest.paths()
    together = model.predict(paths[::-1]).logits[::-1]
    np.testing.assert_array_equal(together, [model.predict(path).logits[0] for path in paths])
    np.testing.assert_allclose(together, val.logits, atol=1e-4)
    exact = labelwise.load(spatial_run, "cpu", float32=True)
    np.testing.assert_array_equal(exact.predict(paths).logits, [exact.predict(it).logits[0] for it in paths])


@needs_x86
def test_shards_that_were_begun_in_bfloat16_are_kept(runs, table, tmp_path, monkeypatch, capsys):
    command = ["predict", str(runs["auto"].path), str(table), "--out", str(out := tmp_path / "tags.parquet")]
    command += ["--shard-size", "40", "--device", "cpu"]
    with monkeypatch.context() as released:
        released.setattr(Predictor, "number_format", "torch.bfloat16")
        assert main(command) == 0
    first, second = sorted(out.glob("part-*"))
    written = first.stat().st_ino
    second.unlink()
    assert "number format" in refusal(capsys, *command, "--float32")
    assert main(command) == 0
    assert (first.stat().st_ino, len(pd.read_parquet(out))) == (written, 60 * 3)
    assert main([*command, "--shard-size", "30", "--overwrite"]) == 0
    assert json.loads((out / "_job.json").read_bytes())["number format"] == "torch.int8"


def test_a_pickled_model_takes_the_format_of_the_cpu_that_opens_it(runs, monkeypatch):
    model, paths = labelwise.load(runs["auto"], "cpu"), runs["auto"].predictions("val").manifest.paths()
    pickled = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(pickled).predict(paths).logits, model.predict(paths).logits)
    monkeypatch.setattr("labelwise.features.formats.has_eight_bit_products", lambda device: False)
    exact = labelwise.load(runs["auto"], "cpu", float32=True).predict(paths).logits
    np.testing.assert_array_equal(pickle.loads(pickled).predict(paths).logits, exact)


def test_heat_maps_from_the_cache_are_the_models_own(spatial_run):
    images, classifier = spatial_run.predictions("val").manifest, load_classifier(spatial_run.path)
    cached = np.stack([*heat_maps(classifier, images, CPU, cached=True)])
    np.testing.assert_allclose(labelwise.load(spatial_run, "cpu").heatmaps(images.paths()), cached, atol=1e-4)


def test_gradients_reach_the_pixels_for_odin(runs):
    classifier = load_classifier(runs["auto"].path)
    pixels = torch.rand(2, 3, 28, 28, requires_grad=True)
    ours, plain = (
        torch.autograd.grad(model(pixels).logits.sum(), pixels)[0]
        for model in (for_input_gradients(classifier, CPU), classifier)
    )
    torch.testing.assert_close(ours, plain)


def test_heat_maps_agree(runs):
    run = runs["auto"]
    paths = run.predictions("val").manifest.paths()
    exact, quick = (labelwise.load(run, "cpu", float32=each).heatmaps(paths) for each in (True, False))
    assert np.abs(quick - exact).max() < 0.05 * exact.std()


@needs_x86
def test_a_training_image_is_recognised_in_the_other_format(runs, table, tmp_path):
    run = runs["auto"]
    judge, moved = Judge(run), shutil.copytree(table.parent, tmp_path / "moved") / table.name
    judge.runtime = Runtime.choose("cpu", "32-true")
    parts = judge.given_images([read_label_table(moved).manifest])
    trained_on = [name for part in parts for name in part.names[part.splits == "train"]]
    assert sorted(trained_on) == sorted(run.predictions("train").images)


@needs_x86
@pytest.mark.sample
@torch.no_grad()
def test_the_published_network_moves_little_in_eight_bits(sample_data):
    backbone = backbones.create(BackboneSettings(model="facebook/dinov2-small", weights="pretrained"), 224)
    steps = Preprocessing(224, 224, False, backbone.mean, backbone.std)
    classifier = Classifier(backbone, ["any"], "logit", steps).eval()
    paths = read_label_table(sample_data / "coco/val.csv").manifest.paths()[:12]
    pixels = torch.stack([*map(steps.pixels, paths)])
    exact, quick = (model(pixels).features for model in (classifier, for_inference(classifier, CPU)))
    assert (quick - exact).norm(dim=1).max() < 0.07 * exact.var(0).sum().sqrt()
