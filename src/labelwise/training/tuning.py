"""`recipe.tuning`: the same search for every loss, on images that the run is not measured on."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

from torch import Tensor

from labelwise import console
from labelwise.config import Recipe
from labelwise.errors import DivergedError, LabelwiseError
from labelwise.metrics.ranking import average_precisions
from labelwise.model.features import FeatureTable
from labelwise.model.heads import table_outputs
from labelwise.training.refit import HeadTraining
from labelwise.uncertainty.folds import fold_masks


def tuned_recipe(
    heads: HeadTraining, table: FeatureTable, targets: Tensor, units: Tensor, seed: int
) -> Recipe:
    """Train each combination on four fifths of the groups, and keep the best on the rest.

    The best has the highest sum of mAP and per-image AP, since the tables report both.
    """
    if not (grid := heads.recipe.tuning):
        return heads.recipe
    held_out = fold_masks(units, seed)[0]
    if held_out.all() or not (targets[held_out] == 1).any():
        raise LabelwiseError(
            f"recipe.tuning holds out a fifth of the training images, and {len(table):,} are too few."
        )
    fitted, judged = table.take(~held_out), table.take(held_out)
    candidates = [
        heads.recipe.changed(**dict(zip(grid, each, strict=True))) for each in product(*grid.values())
    ]
    scored = []
    for recipe in console.progress(candidates, "Tuning"):
        with suppress(DivergedError):
            probe = replace(heads, recipe=recipe).fit(fitted, targets[~held_out], seed)
            logits = table_outputs(probe.read, judged).logits
            if logits.isfinite().all():
                precisions = average_precisions(logits.numpy(), targets[held_out].numpy())
                scored.append((precisions["map"] + precisions["image_ap"], recipe))
    if not scored:
        raise DivergedError("Every combination in recipe.tuning diverged. Add a lower head_lr to it.")
    return max(scored, key=lambda each: each[0])[1]
