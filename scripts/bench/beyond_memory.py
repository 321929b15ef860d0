"""A probe, its evaluation and its review, on more features than may be held in memory."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import torch
from harness import Row, Setting, apart, memory, seconds
from scale import wide_classifier
from speed import GRADIENT_FREE

from labelwise import TypeIILoss
from labelwise.config import EvaluationSettings, HeadSettings
from labelwise.data import spill
from labelwise.data.manifest import Manifest
from labelwise.evaluation.results import results_of
from labelwise.features.outputs import head_pass
from labelwise.heads.fitting import fit_head
from labelwise.heads.recipes import packaged_recipe
from labelwise.heads.spec import HeadSpec
from labelwise.model.features import FeatureTable
from labelwise.review.cross_fit import cross_fit
from labelwise.review.neighbours import similarities
from labelwise.review.ranking import likely_errors
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import read_predictions
from labelwise.runtime.devices import Runtime
from labelwise.runtime.host import keep_freed_memory

ROWS, FEATURES, LABELS = 1_000_000, 2048, tuple(f"label{k}" for k in range(20))
EPOCHS, CARDS = 2, 200


def _generated(rows: int, weights: torch.Tensor) -> tuple[Manifest, FeatureTable]:
    features = torch.from_numpy(spill.empty((rows, FEATURES)))
    chances = torch.cat([(block.normal_() @ weights - 4).sigmoid() for block in features.split(4096)])
    names = [f"{row}.jpg" for row in range(rows)]
    return Manifest.of("/", names, LABELS, chances.bernoulli().numpy()), FeatureTable(features)


def _spec() -> HeadSpec:
    return HeadSpec(HeadSettings.pooled(), TypeIILoss(), packaged_recipe("probe")[0], EPOCHS)


def _train(run: RunFolder, rows: int) -> None:
    weights = torch.randn(FEATURES, len(LABELS)) * 2 / FEATURES**0.5
    data = {"train": _generated(rows * 9 // 10, weights), "val": _generated(rows // 10, weights)}
    classifier = wide_classifier(LABELS)
    classifier.adopt(fit_head(_spec(), data["train"][1], torch.from_numpy(data["train"][0].targets)))
    splits = {split: head_pass(classifier, *data.pop(split)) for split in ("train", "val")}
    run.write_predictions("train", splits["train"])
    settings = EvaluationSettings(seed=0, estimator="delta", false_alarm_rate=0.05, ood=GRADIENT_FREE)
    results = results_of(classifier, splits, settings, Runtime.choose("cpu", workers=0))
    run.write_results(results.splits, results.metrics)


def _review(run: RunFolder, rows: int) -> None:
    train = read_predictions(run.split_path("train"))
    judged = cross_fit(train, FeatureTable(train.network.features), _spec(), "delta", seed=0)
    likely_errors(judged.probability, judged.calibrated, judged.targets)
    for similarity in similarities(train.features, np.array(train.features[:CARDS])):
        similarity.topk(10)


def _watched(work: str, run: RunFolder, rows: int) -> tuple[float, float]:
    """The seconds, and the most memory that the system could not have paged out to a mapped file."""
    keep_freed_memory()
    torch.manual_seed(0)
    peak = 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(seconds, lambda: {"train": _train, "review": _review}[work](run, rows))
        while not wait([running], timeout=0.02).done:
            peak = max(peak, memory("RssAnon"))
    return running.result(), peak


def million_rows(setting: Setting) -> Iterator[Row]:
    runs = {rows: RunFolder(setting.scratch / f"rows{rows}") for rows in (ROWS // 10, ROWS)}
    for work, title in (("train", "A probe and its evaluation"), ("review", "Their review")):
        (tenth, less), (whole, peak) = (apart(_watched, work, run, rows) for rows, run in runs.items())
        title += ", 1,000,000 × 2,048 features"
        yield Row(f"{title}: time", f"{whole:.0f} s", f"a tenth: {tenth:.0f} s", whole / tenth, "×")
        yield Row(f"{title}: memory", f"{peak:.2f} GB", f"a tenth: {less:.2f} GB", peak, "GB")
