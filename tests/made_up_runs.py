"""Small run folders with chosen differences between their models, for the report's tests."""

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from PIL import Image
from scipy.special import expit

from labelwise.cli.overrides import composed, plain
from labelwise.config import Settings
from labelwise.data.manifest import Manifest
from labelwise.metrics.ood import ood_metrics
from labelwise.metrics.probability import negative_log_likelihood
from labelwise.metrics.ranking import ranking_metrics
from labelwise.model.assessment import Assessment
from labelwise.runs.folder import RunFolder
from labelwise.uncertainty.outputs import Outputs

LABELS = ("cat", "dog", "car", "boat", "tree", "sofa")
IMAGES = 120


def assessment(manifest, /, *network, **columns):
    """`network` are the logits and the features, and perhaps the trained a and b."""
    return Assessment(manifest, Outputs(*(torch.from_numpy(it) for it in network if it is not None)), columns)


def rewrite(run, split, **changes):
    """Change a stored split's arrays, by their names in the file. None removes one."""
    arrays = dict(np.load(run.split_path(split))) | changes
    np.savez(run.split_path(split), **{name: value for name, value in arrays.items() if value is not None})


def write_images(folder):
    folder.mkdir(parents=True)
    for i in range(IMAGES):
        Image.new("RGB", (24, 16), (2 * i, 90, 200)).save(folder / f"{i}.png")
    return folder


@cache
def _defaults():
    return plain(composed("config", []))


def make_run(
    path,
    loss="typeii",
    seed=0,
    *,
    skill=1.0,
    strength=4.0,
    scores=None,
    status="finished",
    labels=LABELS,
    root=None,
    settings=None,
    record=None,
):
    """A run with the paper's settings for Table 2. `scores` gives each OOD score its separation."""
    run = RunFolder(path)
    config = deepcopy(_defaults())
    config["seed"], config["loss"]["name"] = seed, loss
    config["loss"]["link"] = "dirichlet" if loss == "dirichlet" else "softplus"
    if scores:
        config["ood"] |= {"name": "folder", "_target_": "read", "gradients": True}
    for key, value in (settings or {}).items():
        group, _, name = key.rpartition(".")
        (config[group] if group else config)[name] = value
    run.write_settings(Settings.parse(config))
    facts = {"status": status, "sizes": {"train": 5717, "val": 5823}, "data_fingerprint": "same"}
    run.update_record(**facts | (record or {}))
    if status != "finished":
        return run

    shape = (IMAGES, len(labels))
    targets = (np.random.default_rng(0).random(shape) < 0.3).astype(np.int8)
    random = np.random.default_rng([seed, *loss.encode()])
    logits = (skill * (targets - 0.5) + random.normal(size=shape)).astype(np.float32)

    def predictions(is_inside):
        a, b = (None, None) if loss == "bce" else (strength * expit(logits), strength * expit(-logits))
        found = {name: random.normal(is_inside * gap, size=IMAGES) for name, gap in (scores or {}).items()}
        images = np.array([f"{i}.png" for i in range(IMAGES)])
        made = assessment(Manifest.of(root or path / "gone", images, labels, targets), logits, logits, a, b)
        return replace(made, scores=found)

    val, far = predictions(True), predictions(False)
    run.write_predictions("val", val)
    measured = ranking_metrics(logits, targets, labels) | {"nll": negative_log_likelihood(logits, targets)}
    metrics = {"val": measured, "best_epoch": {"image_ap": 0.991, "map": 0.992, "micro_ap": 0.993}}
    if scores:
        run.write_predictions("ood/far", far)
        metrics["ood"] = {"far": {name: ood_metrics(val.scores[name], far.scores[name]) for name in scores}}
        metrics["ood_sizes"] = {"far": {"in": IMAGES, "out": IMAGES}}
    run.write_json("metrics", metrics)
    (run / "model.safetensors").touch()
    return run
