"""A probe's head trained on its own: to start fine-tuning from, or to see what other data would give."""

from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from labelwise import plugins
from labelwise.config import Component, HeadSettings, Recipe, Settings, TrainerSettings
from labelwise.model.features import FeatureTable
from labelwise.model.heads import takes_patches
from labelwise.model.probe import Probe
from labelwise.runtime.devices import Runtime
from labelwise.training.data import Examples, TrainingData
from labelwise.training.module import Learner
from labelwise.training.plan import Plan
from labelwise.training.recipes import packaged_recipe
from labelwise.training.trainer import lightning_messages, new_trainer
from labelwise.uncertainty.losses import Loss


@dataclass(frozen=True)
class HeadTraining:
    loss: Component
    recipe: Recipe
    epochs: int
    head: HeadSettings = field(default_factory=HeadSettings.pooled)

    @classmethod
    def like(cls, settings: Settings) -> Self:
        """With the run's loss and head, and its recipe if that is a probe's, or else a packaged one."""
        own = settings.recipe, settings.trainer.max_epochs
        packaged = "tagger" if takes_patches(settings.head) else "probe"
        return cls(
            settings.loss, *(own if settings.recipe.frozen else packaged_recipe(packaged)), settings.head
        )

    @classmethod
    def spatial(cls) -> Self:
        """The tagger's, which owes nothing to a stored config and so runs none of its code."""
        head = HeadSettings(name="spatial", _target_="labelwise.SpatialHead")
        return cls(Component(_target_="labelwise.BCELoss"), *packaged_recipe("tagger"), head)

    def fit(self, table: FeatureTable, targets: Tensor, seed: int) -> Probe:
        loss = plugins.build("loss", self.loss, Loss)
        plan = Plan(self.recipe, len(table), seed).with_ridge_for(table, targets)
        settings, runtime = TrainerSettings(max_epochs=self.epochs), Runtime.choose("cpu")
        with torch.random.fork_rng(devices=[]), torch.enable_grad(), lightning_messages(settings):
            torch.default_generator.manual_seed(seed)
            probe = Probe(table, targets.shape[1], loss.link, self.head)
            if self.recipe.head_start != "random":
                probe.head.start_at_prior(targets)
            trainer = new_trainer(settings, runtime, enable_checkpointing=False, limit_val_batches=0)
            trainer.fit(
                Learner(probe, loss, plan), TrainingData(plan, runtime, Examples.of_features(table, targets))
            )
        return probe.eval().requires_grad_(False)
