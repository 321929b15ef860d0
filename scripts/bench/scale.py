"""Time and memory on generated data of NUS-WIDE's size."""

import os
from collections.abc import Iterator

import numpy as np
import torch
from harness import Row, Setting, apart, command, memory, seconds
from speed import GRADIENT_FREE
from torch.utils.data import Dataset

from labelwise.config import BackboneSettings, EvaluationSettings
from labelwise.data.manifest import Manifest
from labelwise.data.nuswide import read_nuswide
from labelwise.evaluation.results import results_of
from labelwise.features.decoding import PackedPaths, batch_loader
from labelwise.features.outputs import head_pass
from labelwise.model import backbones
from labelwise.model.assessment import Assessment
from labelwise.model.classifier import Classifier
from labelwise.model.features import FeatureTable
from labelwise.model.preprocessing import Preprocessing
from labelwise.runs.folder import RunFolder
from labelwise.runtime.devices import Runtime
from labelwise.runtime.host import keep_freed_memory

LABELS = tuple(f"concept{k}" for k in range(81))
TRAIN, TEST = 162_000, 108_000
DIGITS = ["data=digits", "backbone=tiny", "recipe=demo", "trainer.max_epochs=1"]


def annotations(setting: Setting) -> Iterator[Row]:
    root, random = setting.scratch / "NUS-WIDE", np.random.default_rng(0)
    for folder in ("ConceptsList", "ImageList", "Groundtruth/TrainTestLabels", "Flickr/photos"):
        (root / folder).mkdir(parents=True)
    (root / "ConceptsList/Concepts81.txt").write_text("\r\n".join(LABELS))
    for split, images in (("Train", TRAIN), ("Test", TEST)):
        names = (f"photos\\{split}_{row}.jpg" for row in range(images))
        (root / f"ImageList/{split}Imagelist.txt").write_text("\r\n".join(names))
        for row in range(images):
            (root / f"Flickr/photos/{split}_{row}.jpg").touch()
        for label in LABELS:
            cells = "\r\n".join(np.where(random.random(images) < 0.03, "1", "0").tolist())
            (root / f"Groundtruth/TrainTestLabels/Labels_{label}_{split}.txt").write_text(cells)
    first, again = (seconds(lambda: read_nuswide(root)) for _ in range(2))
    yield Row("Reading 270,000 × 81 annotations", f"{first:.1f} s", f"cached: {again:.2f} s", first, "s")


class _Walk(Dataset[float]):
    def __init__(self, manifest: Manifest) -> None:
        self.paths, self.length = PackedPaths(manifest), len(manifest)

    def __getitem__(self, _: int) -> float:
        before = memory("Private_Dirty", "smaps_rollup")
        for visit in range(TRAIN + TEST):
            self.paths[visit % self.length]
        return memory("Private_Dirty", "smaps_rollup") - before


def _worker_growth(images: int) -> float:
    manifest = Manifest.of("/photos", [f"some_folder/{row % 999:04}_{row:010}.jpg" for row in range(images)])
    (growth,) = batch_loader(_Walk(manifest), [0], Runtime.choose("cpu"), workers=1)
    return 1e3 * growth


def workers(setting: Setting) -> Iterator[Row]:
    few, many = (apart(_worker_growth, images) for images in (1_000, TRAIN + TEST))
    work = "A worker's growth as it visits 270,000 paths (33 MB)"
    yield Row(work, f"{many:.1f} MB", f"1,000 paths as often: {few:.1f} MB", many - few, "MB")


def wide_classifier(labels: tuple[str, ...]) -> Classifier:
    """With ResNet-50's 2,048 features, for work that starts from features."""
    backbone = backbones.create(BackboneSettings(model="resnet50", weights="random"), 32)
    return Classifier(backbone, labels, "softplus", Preprocessing(32, 32, False, backbone.mean, backbone.std))


def _evaluation(setting: Setting, share: float) -> tuple[float, float]:
    keep_freed_memory()
    torch.manual_seed(0)
    classifier = wide_classifier(LABELS)

    def generated(images: int) -> Assessment:
        count = round(share * images)
        features = torch.randn(count, classifier.source.features).relu_()
        targets = torch.rand(count, len(LABELS)) < 0.03
        return head_pass(
            classifier,
            Manifest.of("/", [f"{row}.jpg" for row in range(count)], LABELS, targets.numpy()),
            FeatureTable(features),
        )

    sizes = {"train": TRAIN, "val": TEST // 2, "test": TEST // 2, "ood/other": 18_000}
    splits = {split: generated(images) for split, images in sizes.items()}
    settings = EvaluationSettings(seed=0, estimator="delta", false_alarm_rate=0.05, ood=GRADIENT_FREE)

    def evaluate() -> None:
        results = results_of(classifier, splits, settings, Runtime.choose("cpu", workers=0))
        RunFolder(setting.scratch / "evaluated").write_results(results.splits, results.metrics)

    return seconds(evaluate), memory("VmHWM")


def evaluation(setting: Setting) -> Iterator[Row]:
    (tenth, _), (whole, peak) = (apart(_evaluation, setting, share) for share in (0.1, 1.0))
    work = "Evaluating 270,000 + 18,000 OOD images on 2,048 features"
    yield Row(f"{work}: time", f"{whole:.0f} s", f"a tenth: {tenth:.0f} s", whole / tenth, "×")
    yield Row(f"{work}: peak memory", f"{peak:.2f} GB", "the features: 2.36 GB", peak, "GB")


def _job_seconds(setting: Setting, times: int) -> float:
    size = [f"data.train_images={1921 * times}", f"data.val_images={676 * times}"]
    return seconds(
        lambda: command("train", *DIGITS, *size, f"hydra.run.dir={setting.scratch / f'digits{times}'}")
    )


def _predict_peak(setting: Setting, images: int) -> float:
    run, folder = RunFolder(setting.scratch / "digits1"), setting.scratch / f"predict{images}"
    source = run.predictions("train", features=False).manifest
    folder.mkdir()
    for row in range(images):
        os.link(source.path(row % len(source)), folder / f"{row}.png")
    command("predict", run.path, folder, "--out", folder.with_suffix(".parquet"))
    return memory("VmHWM")


def growth(setting: Setting) -> Iterator[Row]:
    once, tenfold = (apart(_job_seconds, setting, times) for times in (1, 10))
    work = "A whole job on 25,970 generated images"
    yield Row(work, f"{tenfold:.0f} s", f"on 2,597: {once:.0f} s", tenfold / once, "×")
    few, many = (apart(_predict_peak, setting, images) for images in (1_000, 100_000))
    yield Row(
        "`predict` on 100,000 images: peak memory",
        f"{many:.2f} GB",
        f"on 1,000: {few:.2f} GB",
        many / few,
        "×",
    )
