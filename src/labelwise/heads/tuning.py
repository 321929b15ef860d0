"""`recipe.tuning`: the same search for every loss, on images that the run is not measured on."""

from contextlib import suppress
from itertools import product

from torch import Tensor

from labelwise import console
from labelwise.errors import DivergedError, LabelwiseError
from labelwise.heads.fitting import fit_head
from labelwise.heads.spec import HeadSpec
from labelwise.metrics.ranking import average_precisions
from labelwise.model.features import FeatureTable
from labelwise.uncertainty.folds import fold_numbers


def tuned(spec: HeadSpec, table: FeatureTable, targets: Tensor, units: Tensor, seed: int) -> HeadSpec:
    """Train each combination on four fifths of the groups, and keep the best on the rest.

    The best has the highest sum of mAP and per-image AP, since the tables report both.
    """
    if not (grid := spec.recipe.tuning):
        return spec
    held_out = fold_numbers(units, seed) == 0
    if held_out.all() or not (targets[held_out] == 1).any():
        raise LabelwiseError(
            f"recipe.tuning holds out a fifth of the training images, and {len(table):,} are too few."
        )
    fitted, judged = table.take(~held_out), table.take(held_out)
    candidates = [spec.with_recipe(**dict(zip(grid, each, strict=True))) for each in product(*grid.values())]
    scored = []
    for candidate in console.progress(candidates, "Tuning"):
        with suppress(DivergedError):
            logits = fit_head(candidate, fitted, targets[~held_out], seed).outputs(judged).logits
            if logits.isfinite().all():
                precisions = average_precisions(logits.numpy(), targets[held_out].numpy())
                scored.append((precisions["map"] + precisions["image_ap"], candidate))
    if not scored:
        raise DivergedError("Every combination in recipe.tuning diverged. Add a lower head_lr to it.")
    return max(scored, key=lambda each: each[0])[1]
