"""Which head is fitted, under which loss and prior, and by which steps."""

from dataclasses import dataclass, replace
from typing import Any, Self

from torch import Tensor

from labelwise import plugins
from labelwise.config import HeadSettings, Recipe, Settings
from labelwise.heads.logistic import likeliest_ridge
from labelwise.heads.recipes import packaged_recipe
from labelwise.model.features import FeatureTable
from labelwise.model.heads import takes_patches
from labelwise.uncertainty.losses import BCELoss, Loss


@dataclass(frozen=True)
class HeadSpec:
    head: HeadSettings
    loss: Loss
    recipe: Recipe  # Its ridge is the prior's precision
    epochs: int | None  # None for the logistic head, which is solved outright

    @classmethod
    def of(cls, settings: Settings, loss: Loss | None = None) -> Self:
        """A run's own head and loss. One that fine-tunes borrows a recipe for the head alone."""
        own = settings.recipe, settings.trainer.max_epochs
        packaged = "tagger" if takes_patches(settings.head) else "probe"
        steps = own if settings.recipe.frozen else packaged_recipe(packaged)
        return cls(settings.head, loss or plugins.build("loss", settings.loss, Loss), *steps)

    @classmethod
    def logistic(cls, ridge: float | str = "auto") -> Self:
        """For features that come with no run."""
        return cls(HeadSettings.pooled(), BCELoss(), packaged_recipe("probe")[0].changed(ridge=ridge), None)

    def with_recipe(self, **values: Any) -> Self:
        return replace(self, recipe=self.recipe.changed(**values))

    def with_ridge_for(self, table: FeatureTable, targets: Tensor) -> Self:
        """For `recipe.ridge=auto`, the ridge under which the pooled features make the targets likeliest."""
        if self.recipe.ridge != "auto":
            return self
        # Rounded, so that it can be typed.
        return self.with_recipe(ridge=float(f"{likeliest_ridge(table.pooled, targets):.2g}"))
