"""Predicting as users do: the whole command, its start, and one image through a loaded model."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

import plain
import torch
from harness import (
    Row,
    Setting,
    against,
    apart,
    forget_features,
    linked,
    medians,
    python,
    repeated_images,
    seconds,
    trained_run,
)
from omegaconf import OmegaConf

import labelwise
from labelwise import conf
from labelwise.data.manifest import Manifest
from labelwise.features.store import FeatureStore
from labelwise.model.siglip import MODEL
from labelwise.runs.models import load_classifier
from labelwise.runtime.devices import Runtime
from labelwise.runtime.host import keep_freed_memory


def _name(setting: Setting) -> str:
    return "The tagger" if setting.backbone == MODEL else setting.backbone


def _pretrained_backbones() -> list[str]:
    configs = (OmegaConf.create(file.read_text()) for file in (files(conf) / "backbone").iterdir())
    return sorted(config.model for config in configs if config.weights == "pretrained")


def _run(setting: Setting) -> Path:
    return trained_run(setting, setting.backbone)


def _python_seconds(*arguments: object) -> float:
    return seconds(partial(python, *arguments))


def _command_seconds(setting: Setting, images: Manifest) -> float:
    folder = linked(setting, images)
    arguments = [_run(setting), folder, "--out", f"{folder}.csv"]
    return _python_seconds("-m", "labelwise", "predict", *arguments)


def _command_rate(setting: Setting, images: Manifest) -> float:
    """With the start taken out."""
    whole, start = (_command_seconds(setting, each) for each in (images, images.take(slice(1))))
    return (len(images) - 1) / (whole - start)


def _extraction_rate(setting: Setting, images: Manifest) -> float:
    keep_freed_memory()
    classifier, runtime = load_classifier(_run(setting)), Runtime.choose()

    def took(some: Manifest) -> float:
        forget_features()
        return seconds(lambda: FeatureStore.tables(classifier, {"": some}, runtime))

    took(images.take(slice(runtime.inference_batch_size)))
    return len(images) / took(images)


def _models(setting: Setting, *backbones: str) -> list[Setting]:
    settings = [replace(setting, backbone=each) for each in backbones]
    for each in settings:
        _run(each)
    return settings


def prediction(setting: Setting) -> Iterator[Row]:
    """On a CPU the tagger outruns its bare network, and `archive` has its figures."""
    for model in _models(setting, setting.backbone, *[MODEL] * setting.has_gpu):
        images = repeated_images(model.table, 2 * model.steps * model.batch_size)
        ours = [partial(rate, model, images) for rate in (_extraction_rate, _command_rate)]
        baselines = [partial(plain.rate, model, images, False, limit) for limit in (False, True)]
        extracted, predicted, loop, limit = medians(model, *ours, *baselines)
        for work, rate in (("feature extraction", extracted), ("`predict`", predicted)):
            yield against(f"{_name(model)}: {work}", rate, loop, "plain")
            yield against(f"{_name(model)}: {work}", rate, limit, "limit")


def _one_image_seconds(setting: Setting, image: Path) -> list[float]:
    """Through the loaded model, and through the bare network."""
    model, device = labelwise.load(_run(setting)), Runtime.choose().device
    network = plain.network(setting, len(model.labels)).eval().to(device)
    pixels = torch.rand(1, 3, plain.SIZE, plain.SIZE, device=device)
    with torch.no_grad():
        turns = [(seconds(lambda: model.predict(image)), seconds(lambda: network(pixels))) for _ in range(21)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def one_image(setting: Setting) -> Iterator[Row]:
    image = repeated_images(setting.table, 1)
    for model in _models(setting, *_pretrained_backbones()):
        loaded, bare = apart(_one_image_seconds, model, image.path(0))
        work = f"{_name(model)}: one image, loaded"
        yield Row(work, f"{1e3 * loaded:.0f} ms", f"bare: {1e3 * bare:.0f} ms", loaded / bare, "×")
        sides = partial(_command_seconds, model, image), partial(_python_seconds, "-c", "import torch")
        cold, importing = medians(replace(model, repeats=max(model.repeats, 5)), *sides)
        work, least = f"{_name(model)}: one image, from a cold process", importing + bare
        yield Row(work, f"{cold:.1f} s", f"torch and a pass: {least:.1f} s", cold / least, "×")
