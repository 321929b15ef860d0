"""Measuring a finished run again: with another estimator, against OOD sets, or on other data."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelwise import console
from labelwise.data.cache import key_of
from labelwise.data.manifest import UNKNOWN, Manifest, Splits
from labelwise.errors import LabelwiseError, listed
from labelwise.evaluation.split_metrics import Passes, fit_posthoc, measure
from labelwise.inference.features import cached_features, head_pass
from labelwise.inference.passes import for_inference, forward_pass, outputs_of
from labelwise.model.classifier import Classifier
from labelwise.runs import ownership
from labelwise.runs.folder import Config, RunFolder
from labelwise.runs.models import load_model, save_model
from labelwise.runs.naming import EVALUATION_KEYS, PATH_KEYS
from labelwise.runs.predictions import Predictions
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.training.launch import run_on_devices
from labelwise.training.sources import check_settings, read_ood_sets, read_splits


def evaluate(config: Config, run: RunFolder, *, read_data: bool, read_ood: bool) -> RunFolder:
    """Return the folder with the results: the run itself, or one inside it if the data are not its own.

    What is not read afresh comes from the run's stored predictions, so it needs no images.
    """
    check_settings(config)
    if config["ood"]["name"] == "none":  # The run's own sets stay, and so must their scores.
        config, read_ood = config | {"ood": run.config()["ood"]}, False
    splits, folder = None, run
    if read_data:
        splits, fingerprint = read_splits(config | {"data": config["data"] | {"fraction": 1.0}})
        for note in splits.notes:
            console.note(note)
        if fingerprint != run.record()["data_fingerprint"]:
            digest = key_of(fingerprint, [config[key] for key in EVALUATION_KEYS])[:8]
            folder = RunFolder(run.path / "evaluations" / f"{config['data']['name']}-{digest}")
            splits = _unseen(
                splits, run, is_one_table=config["data"]["name"] == "table" and not config["data"]["val"]
            )
    ood = read_ood_sets(config) if read_ood else {}
    run_on_devices(_Evaluation(config, run, folder, splits, ood), config["trainer"])
    return folder


def _unseen(splits: Splits, run: RunFolder, is_one_table: bool) -> Splits:
    """Other data, less the images that the run trained on. A corrected table has many of those."""
    trained_on = set(map(os.path.realpath, run.predictions("train", features=False).manifest.paths()))

    def unseen(manifest: Manifest) -> Manifest:
        return manifest.take(
            np.array([os.path.realpath(path) not in trained_on for path in manifest.paths()])
        )

    val = splits.val
    if is_one_table:
        images = np.concatenate([splits.train.images, val.images])
        val = replace(val, images=images, targets=np.concatenate([splits.train.targets, val.targets]))
    kept = unseen(val)
    if not len(kept):
        raise LabelwiseError(
            f"The run trained on all {len(val):,} of these images, so they cannot measure it."
        )
    console.note(f"Measuring the {len(kept):,} of {len(val):,} images that the run did not train on.")
    return replace(splits, val=kept, test=(splits.test and unseen(splits.test)) or None)


@dataclass
class _Evaluation:
    config: Config
    run: RunFolder
    folder: RunFolder
    splits: Splits | None
    ood: dict[str, Manifest]

    def __call__(self) -> None:
        with ownership.locked(self.run):
            classifier, _ = load_model(self.run.path)
            passes = self._passes(classifier)
            if ranks.rank() == 0:
                self._write(classifier, passes)

    def _passes(self, classifier: Classifier) -> Passes:
        run, splits, predict = self.run, self.splits, self._predictor(classifier)
        train = run.predictions("train")
        if splits is None:
            val = run.predictions("val")
            test = run.predictions("test") if run.split_path("test").exists() else None
        else:
            val = predict(_with_labels(splits.val, classifier.labels))
            test = None if splits.test is None else predict(_with_labels(splits.test, classifier.labels))
            train = replace(train, root=splits.train.root) if self.folder == run else train
        ood = {name: run.ood_predictions(name) for name in run.ood_sets() if name not in self.ood}
        return Passes(train, val, test, ood | {name: predict(images) for name, images in self.ood.items()})

    def _predictor(self, classifier: Classifier) -> Callable[[Manifest], Predictions]:
        runtime = Runtime.of(self.config["trainer"])
        if self.config["recipe"]["frozen"]:
            return lambda images: head_pass(classifier, images, cached_features(classifier, images, runtime))
        return partial(forward_pass, for_inference(classifier, runtime), runtime=runtime)

    def _write(self, classifier: Classifier, passes: Passes) -> None:
        config = _without_steps_if_images_are_gone(self.config, passes)
        if self.folder != self.run:
            # Nothing is fitted on the other data: the run's own validation images calibrate, as in use.
            posthoc, _ = fit_posthoc(config, classifier, replace(passes, val=self.run.predictions("val")))
            val = posthoc.assess(outputs_of(passes.val))
            self.folder.write_metrics(measure(config, classifier, posthoc, passes, val, self.folder))
            self.folder.write_config(self.config)
            return
        if self.splits is not None:  # The images may have moved.
            passes.train.save(self.run.split_path("train"))
        posthoc, val = fit_posthoc(config, classifier, passes)
        metrics = measure(config, classifier, posthoc, passes, val, self.run)
        save_model(self.run.path, classifier, posthoc)
        self.run.write_metrics(metrics | {"best_epoch": self.run.metrics()["best_epoch"]})
        stored = self.run.config()
        data = {
            key: self.config["data"].get(key) if f"data.{key}" in PATH_KEYS else value
            for key, value in stored["data"].items()
        }
        data = data if self.config["data"]["name"] == data["name"] else stored["data"]
        self.run.write_config(stored | {key: self.config[key] for key in EVALUATION_KEYS} | {"data": data})


def _with_labels(manifest: Manifest, labels: tuple[str, ...]) -> Manifest:
    """The manifest in the model's columns. A label that it does not mention is unknown."""
    if manifest.labels == labels:
        return manifest
    column = {label: k for k, label in enumerate(manifest.labels)}
    if not column.keys() & set(labels):
        raise LabelwiseError(
            f"The data's labels ({listed(column)}) share none with the model's ({listed(labels)})."
        )
    if unknown := [label for label in column if label not in labels]:
        console.warn(f"The model does not know {listed(unknown)}, so these labels are not measured.")
    padded = np.pad(manifest.targets, ((0, 0), (0, 1)), constant_values=UNKNOWN)
    return replace(manifest, labels=labels, targets=padded[:, [column.get(label, -1) for label in labels]])


def _without_steps_if_images_are_gone(config: Config, passes: Passes) -> Config:
    splits = [split for split in (passes.train, passes.val, passes.test, *passes.ood.values()) if split]
    gone = [split.manifest.path(0) for split in splits if not split.manifest.path(0).is_file()]
    if not (gone and passes.ood and config["ood"]["gradients"]):
        return config
    console.warn(
        f"{gone[0]} is gone, so ODIN and Mahalanobis take no input step. data.root= names a new place."
    )
    return config | {"ood": config["ood"] | {"gradients": False}}
