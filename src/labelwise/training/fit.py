"""Training one classifier from a config and a data set."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from labelwise import console
from labelwise.data.manifest import Splits
from labelwise.errors import DivergedError, LabelwiseError
from labelwise.inference.passes import map_images, on_device
from labelwise.metrics.probability import negative_log_likelihood
from labelwise.metrics.ranking import average_precisions
from labelwise.model import backbones
from labelwise.model.classifier import Classifier
from labelwise.model.preprocessing import Preprocessing
from labelwise.model.probe import Probe
from labelwise.runs.folder import Config, RunFolder
from labelwise.runs.predictions import Floats
from labelwise.runtime import ranks
from labelwise.runtime.devices import Runtime
from labelwise.training.checkpoint import Checkpoints, restore
from labelwise.training.data import AugmentedImages, Inputs
from labelwise.training.epochs import Epochs, History
from labelwise.training.module import Learner
from labelwise.training.plan import Plan
from labelwise.training.recipe import recipe_of
from labelwise.training.refit import loss_of, refit_head
from labelwise.training.trainer import run_steps


def new_classifier(config: Config, labels: tuple[str, ...]) -> Classifier:
    recipe, link = recipe_of(config), loss_of(config).link
    torch.manual_seed(config["seed"])
    backbone = (backbones.create_frozen if recipe.frozen else backbones.create)(
        config["backbone"], recipe.size
    )
    mean, std = tuple(recipe.mean or backbone.mean), tuple(recipe.std or backbone.std)
    preprocessing = Preprocessing(recipe.size, recipe.resize or recipe.size, recipe.five_crop, mean, std)
    return Classifier(backbone, labels, link, preprocessing, recipe.hidden)


@dataclass
class Training:
    """Trains `classifier` in place, from the run's checkpoint if it has one."""

    config: Config
    classifier: Classifier
    splits: Splits
    run: RunFolder
    runtime: Runtime
    report: Callable[[History], None]  # Called after each epoch

    def __post_init__(self) -> None:
        self.recipe = recipe_of(self.config)
        # An untrained backbone's features hardly vary, so a probe of them would have enormous weights.
        if self.recipe.head_start == "probe" and self.config["backbone"]["weights"] == "random":
            self.recipe.head_start = "random"
        self.targets = torch.from_numpy(self.splits.train.targets)

    def fit_probe(self, train_features: Floats, val_features: Floats) -> History:
        train, val = torch.from_numpy(train_features), torch.from_numpy(val_features)
        probe = Probe(train, len(self.classifier.labels), self.classifier.head.link)

        def val_logits() -> Floats:
            chunks = (probe.raw(chunk.to(probe.scale.device)) for chunk in val.split(4096))
            return torch.cat([probe.head.logits(raw).cpu() for raw in chunks]).numpy()

        runtime = replace(self.runtime, precision="32-true")
        history = self._fit(probe, lambda _, rows: train[rows], val_logits, runtime)
        self.classifier.head = probe.folded()
        return history

    def fit_network(self, frozen_features: Callable[[], Floats]) -> History:
        classifier, seed = self.classifier, self.config["seed"]
        if self.recipe.head_start == "probe" and not self.run.checkpoint_path.exists():
            head = refit_head(self.config, torch.from_numpy(frozen_features()), self.targets, seed)
            classifier.head.load_state_dict(head.state_dict())

        def one_crop(pixels: Tensor) -> dict[str, Tensor]:
            return {"logits": classifier(pixels, five_crop=False).logits}

        def val_logits() -> Floats:
            val = self.splits.val
            return map_images(one_crop, val, classifier.preprocessing, self.runtime, "Validating")["logits"]

        classifier.half_precision = self.runtime.half_precision_inference
        images = AugmentedImages(self.splits.train, self.recipe, seed)
        return self._fit(on_device(classifier, self.runtime), images, val_logits, self.runtime)

    def _fit(
        self, network: Classifier | Probe, inputs: Inputs, val_logits: Callable[[], Floats], runtime: Runtime
    ) -> History:
        if self.recipe.head_start == "prior":
            network.head.start_at_prior(self.targets)
        learner = Learner(network, loss_of(self.config), self._plan())
        if self.run.checkpoint_path.exists():
            restore(learner, self.run.checkpoint_path)
            console.note(f"Resuming at step {learner.steps_done} of {learner.plan.total_steps}.")
        callbacks = [
            Epochs(lambda: self._validation(val_logits()), self.report),
            Checkpoints(self.run.checkpoint_path, self.config["trainer"]["checkpoint_seconds"]),
        ]
        run_steps(learner, inputs, self.targets, runtime, callbacks)
        learner.cpu().eval()
        return learner.history

    def _plan(self) -> Plan:
        images = len(self.splits.train)
        least = ranks.count() * (2 if self.recipe.hidden else 1)
        if min(images, self.recipe.batch_size) < least:
            raise LabelwiseError(
                f"A batch needs at least {least} images here, but recipe.batch_size={self.recipe.batch_size} "
                f"and there are {images} training images. The batch is shared between the devices."
            )
        per_epoch = round(images / self.config["data"]["fraction"]) if self.recipe.equal_steps else images
        return Plan(self.recipe, images, per_epoch, self.config["seed"], ranks.count())

    def _validation(self, logits: Floats) -> dict[str, float]:
        if not np.isfinite(logits).all():
            raise DivergedError(
                "The model's outputs stopped being finite, so the run diverged. Lower the rates."
            )
        targets = self.splits.val.targets
        figures = average_precisions(logits, targets) | {"nll": negative_log_likelihood(logits, targets)}
        return {f"val_{name}": value for name, value in figures.items()}
