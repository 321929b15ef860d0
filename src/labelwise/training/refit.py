"""A probe's head trained on its own: to start fine-tuning from, or to see what other data would give."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from labelwise import plugins
from labelwise.config import Component, Recipe, Settings, TrainerSettings
from labelwise.model.probe import Probe
from labelwise.runtime.devices import Runtime
from labelwise.training.data import Examples, TrainingData
from labelwise.training.module import Learner
from labelwise.training.plan import Plan
from labelwise.training.recipes import packaged_recipe
from labelwise.training.trainer import lightning_messages, new_trainer
from labelwise.uncertainty.heads import Head
from labelwise.uncertainty.losses import Loss


@dataclass(frozen=True)
class HeadTraining:
    loss: Component
    recipe: Recipe
    epochs: int

    @classmethod
    def like(cls, settings: Settings) -> Self:
        """With the run's loss, and with its recipe if that is a probe's, or else with `recipe=probe`."""
        own = settings.recipe, settings.trainer.max_epochs
        return cls(settings.loss, *(own if settings.recipe.frozen else packaged_recipe("probe")))

    def fit(self, inputs: Tensor, targets: Tensor, seed: int) -> Head:
        loss, plan = plugins.build("loss", self.loss, Loss), Plan(self.recipe, len(inputs), len(inputs), seed)
        settings, runtime = TrainerSettings(max_epochs=self.epochs), Runtime.choose("cpu")
        with torch.random.fork_rng(devices=[]), torch.enable_grad(), lightning_messages(settings):
            torch.default_generator.manual_seed(seed)
            probe = Probe(inputs, targets.shape[1], loss.link)
            if self.recipe.head_start != "random":
                probe.head.start_at_prior(targets)
            trainer = new_trainer(settings, runtime, enable_checkpointing=False, limit_val_batches=0)
            trainer.fit(
                Learner(probe, loss, plan), TrainingData(plan, runtime, Examples.of_features(inputs, targets))
            )
        return probe.folded().requires_grad_(False)
