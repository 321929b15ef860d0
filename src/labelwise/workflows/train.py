"""One job: read, train or resume, predict, measure, and leave a run folder."""

import platform
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from hydra.utils import instantiate

from labelwise import atomic, console
from labelwise.data.manifest import Manifest
from labelwise.errors import DivergedError
from labelwise.evaluation.split_metrics import Passes, fit_posthoc, measure
from labelwise.inference.features import cached_features, head_pass
from labelwise.inference.passes import for_inference, forward_pass
from labelwise.model.classifier import Classifier
from labelwise.runs import ownership
from labelwise.runs.folder import Config, RunFolder
from labelwise.runs.models import save_model
from labelwise.runs.naming import EVALUATION_KEYS
from labelwise.runs.predictions import Floats
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.training.epochs import History
from labelwise.training.fit import Training, new_classifier
from labelwise.training.launch import is_first_node, run_on_devices
from labelwise.training.loggers import Tracker, tracking
from labelwise.training.recipe import changes_from_file
from labelwise.training.sources import Inputs, read_inputs
from labelwise.workflows.evaluate import evaluate

_PACKAGES = ("labelwise", "torch", "torchvision", "timm", "pytorch-lightning", "numpy", "pillow")


def train(config: Config, run: RunFolder, overrides: list[str]) -> None:
    """Bring `run` to its end, from wherever it stands. Raises `DivergedError` if it diverges."""
    inputs = read_inputs(config)
    status = "running" if ownership.starts_afresh(run, config, inputs) else run.status
    if status == "diverged":
        raise DivergedError(
            f"{run.record()['message']} That was an earlier start; overwrite=true tries again."
        )
    if status == "running":
        for note in inputs.splits.notes:
            console.note(note)
        run_on_devices(_Job(config, run, inputs, overrides), config["trainer"])
    elif _asks_for_other_results(config, run.config()):
        console.note(f"{run.path} is trained already; evaluating it again.")
        evaluate(config, run, read_data=False, read_ood=config["ood"]["name"] != "none")
    else:
        console.note(f"{run.path} is finished already. Add overwrite=true to train it again.")
    if config["study"] and is_first_node() and run.record().get("study") != config["study"]:
        instantiate(config["study"], _partial_=True, _convert_="all")(run)
        run.update_record(study=config["study"])


def _asks_for_other_results(config: Config, stored: Config) -> bool:
    keys = [key for key in EVALUATION_KEYS if key != "ood" or config["ood"]["name"] != "none"]
    return any(config[key] != stored[key] for key in keys)


@dataclass
class _Job:
    """Runs on every rank. Only the first one writes."""

    config: Config
    run: RunFolder
    inputs: Inputs
    overrides: list[str]

    def __call__(self) -> None:
        self.runtime = Runtime.of(self.config["trainer"])
        classifier = new_classifier(self.config, self.inputs.splits.train.labels)
        with ownership.locked(self.run):
            if ranks.rank() == 0:
                self._begin()
            ranks.wait_for_all()
            with tracking(self.config, self.run) as tracker:
                try:
                    history, passes = self._train_and_predict(classifier, tracker)
                except DivergedError as error:
                    if ranks.rank() == 0:
                        self.run.update_record(status="diverged", message=str(error))
                    raise
                if ranks.rank() == 0:
                    self._finish(classifier, history, passes)
                    tracker.log_results()

    def _begin(self) -> None:
        if ownership.starts_afresh(self.run, self.config, self.inputs):  # Asked again, now under the lock
            ownership.clear(self.run)
        splits = self.inputs.splits
        self.run.update_record(
            status="running",
            seed=self.config["seed"],
            versions={"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
            device=f"{ranks.count()} × {self.runtime.device.type}, {self.runtime.precision}",
            overrides=self.overrides,
            recipe_changes=changes_from_file(self.config),
            data_fingerprint=self.inputs.fingerprint,
            weights_digest=self.inputs.weights_digest,
            sizes={name: len(manifest) for name, manifest in splits.named().items()},
            skipped=splits.skipped,
            notes=splits.notes,
        )
        self.run.write_config(self.config)
        console.note(
            f"Training on {len(splits.train):,} images with {len(splits.train.labels):,} labels "
            f"({self.runtime.device.type}), validating on {len(splits.val):,}."
        )

    def _train_and_predict(self, classifier: Classifier, tracker: Tracker) -> tuple[History, Passes]:
        splits, runtime = self.inputs.splits, self.runtime
        training = Training(
            self.config, classifier, splits, self.run, runtime, partial(self._report, tracker)
        )
        if training.recipe.frozen:
            features = {
                split: cached_features(classifier, split, runtime) for split in (splits.train, splits.val)
            }
            history = training.fit_probe(features[splits.train], features[splits.val])

            def predict(manifest: Manifest) -> Any:
                found: Floats | None = features.get(manifest)
                found = cached_features(classifier, manifest, runtime) if found is None else found
                return head_pass(classifier, manifest, found)
        else:
            history = training.fit_network(lambda: cached_features(classifier, splits.train, runtime))
            predict = partial(forward_pass, for_inference(classifier, runtime), runtime=runtime)
        test = None if splits.test is None else predict(splits.test)
        ood = {name: predict(manifest) for name, manifest in self.inputs.ood.items()}
        return history, Passes(predict(splits.train), predict(splits.val), test, ood)

    def _report(self, tracker: Tracker, history: History) -> None:
        if ranks.rank():
            return
        last = history[-1]
        if not self.config["recipe"]["frozen"]:  # A probe's epochs pass in a blink.
            console.note(
                f"Epoch {last['epoch']}/{self.config['trainer']['max_epochs']}: "
                f"loss {last['train_loss']:.4f}, val NLL {last['val_nll']:.4f}, val mAP {last['val_map']:.4f}"
            )
        tracker.log_epoch(last)
        self._write_history(history)

    def _write_history(self, history: History) -> None:
        rows = [list(history[0]), *([str(value) for value in row.values()] for row in history)]
        atomic.write_text(self.run.history_path, "".join(",".join(row) + "\n" for row in rows))

    def _finish(self, classifier: Classifier, history: History, passes: Passes) -> None:
        posthoc, val = fit_posthoc(self.config, classifier, passes)
        save_model(self.run.path, classifier, posthoc)
        passes.train.save(self.run.split_path("train"))
        metrics = measure(self.config, classifier, posthoc, passes, val, self.run)
        best = max(history, key=lambda row: (row["val_image_ap"], row["val_map"]))
        metrics["best_epoch"] = {key.removeprefix("val_"): best[key] for key in best if key != "train_loss"}
        self._write_history(history)
        self.run.write_metrics(metrics)
        self.run.update_record(status="finished")
