"""Training images as further held-out ones, each assessed by a head that was fitted without its group.

A promise is for images like the validation ones. So a training cell counts only if it could be one of those.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor

from labelwise import console
from labelwise.config import FamiliarityBasis
from labelwise.data.manifest import BY_MODEL, PRESENT, UNKNOWN
from labelwise.errors import listed
from labelwise.heads.fitting import cross_predict
from labelwise.heads.held_out import HeldOut
from labelwise.heads.spec import HeadSpec
from labelwise.model.assessment import Assessment
from labelwise.model.features import FeatureTable
from labelwise.ood.familiarity import Familiarity
from labelwise.uncertainty.calibration import Calibration
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.outputs import Columns, Outputs

LOGITS, FAMILIARITY = "cross_logits", "cross_familiarity"  # Columns of the stored training split

_MOST_CELLS = 50_000_000  # They go into the model's file, at five bytes each.
_BEYOND_CHANCE = 3.5  # Standard errors
_LEAST_PROBABILITY = 1e-4


def with_cross_fit(
    train: Assessment, table: FeatureTable, spec: HeadSpec, basis: FamiliarityBasis, folds: int, seed: int
) -> Assessment:
    """With the columns that `with_training_images` reads."""
    units = train.outputs.units
    if len(units.bincount()) < folds or not train.manifest.measurable().any():
        return train
    if train.manifest.origins is not None and BY_MODEL in train.manifest.origins:
        # The model that made those tags may have learnt from the images that a fold leaves out.
        console.note("With a model's tags among the labels, promises rest on the validation images alone.")
        return train
    console.note(f"Fitting {folds} more heads, so that the training images count toward promises too.")

    def assess(fitted: Outputs, left_out: Outputs) -> Columns:
        return {FAMILIARITY: Familiarity.fit(fitted, left_out, seed, basis)[1]}

    targets = torch.from_numpy(train.targets)
    outputs, columns = cross_predict(spec, table, targets, units, seed, folds=folds, assess=assess)
    columns[LOGITS] = outputs.logits
    return train.with_columns(**{name: value.numpy() for name, value in columns.items()})


def with_training_images(val: HeldOut, train: Assessment, calibration: Calibration, seed: int) -> HeldOut:
    """`calibration` was fitted on the validation images, so it has not seen these either."""
    if LOGITS not in train.columns or not len(val):
        return val
    rows = torch.from_numpy(train.manifest.measurable()).nonzero()[:, 0]
    rows = rows[some_rows(len(rows), _MOST_CELLS // len(train.labels), seed)]
    logits, targets, familiarity = (
        torch.from_numpy(each)[rows]
        for each in (train.columns[LOGITS], train.targets, train.columns[FAMILIARITY])
    )
    units = train.outputs.units[rows].unique(return_inverse=True)[1]
    further = HeldOut(calibration(logits)[0], targets, familiarity, units, val.untaught)
    # A label that the validation images cannot promise has nothing to be compared with.
    is_unlike = _flatters(further, val) & val.covered
    if names := [label for label, is_one in zip(train.labels, is_unlike.tolist(), strict=True) if is_one]:
        console.note(
            f"Promises on {listed(names)} rest on the validation images alone. The training images differ: "
            "they are easier, have such a label more often, or leave it unknown more often."
        )
    targets[:, is_unlike | ~val.covered] = UNKNOWN
    return val.followed_by(further.take((targets != UNKNOWN).any(1)))


def _flatters(train: HeldOut, val: HeldOut) -> Tensor:
    """The labels, (K,), whose training cells would promise more than images like the validation ones keep."""

    def exceeds(measure: Callable[[HeldOut], tuple[Tensor, Tensor]]) -> Tensor:
        return _exceeds(_ByGroup.of(*measure(train), train.units), _ByGroup.of(*measure(val), val.units))

    is_unlike = exceeds(lambda side: (side.targets == PRESENT, side.targets != UNKNOWN))
    is_unlike |= exceeds(lambda side: (side.targets == UNKNOWN, torch.ones_like(side.targets)))

    def log_likelihood(side: HeldOut) -> tuple[Tensor, Tensor]:
        counted = (side.targets != UNKNOWN) & val.covered & ~is_unlike
        of_target = torch.where(side.targets == PRESENT, side.calibrated, 1 - side.calibrated)
        terms = of_target.clamp(min=_LEAST_PROBABILITY).log() * counted
        return terms.sum(1, keepdim=True), counted.sum(1, keepdim=True)

    return is_unlike | exceeds(log_likelihood)


class _ByGroup(NamedTuple):
    """Both are (groups, K)."""

    sums: Tensor
    counts: Tensor  # Of the cells that the sums are over

    @classmethod
    def of(cls, sums: Tensor, counts: Tensor, units: Tensor) -> Self:
        """From each image's."""
        zeros = torch.zeros(int(units.max()) + 1, sums.shape[1])
        return cls(zeros.index_add(0, units, sums.float()), zeros.index_add(0, units, counts.float()))


def _exceeds(first: _ByGroup, second: _ByGroup) -> Tensor:
    """Whether the first's mean is above the second's, by more than a random parting of the groups gives."""
    (first_sum, first_count), (second_sum, second_count) = (
        (side.sums.sum(0), side.counts.sum(0)) for side in (first, second)
    )
    common = (first_sum + second_sum) / (first_count + second_count)
    scatter = sum((side.sums - common * side.counts).square().sum(0) for side in (first, second))
    difference = first_sum / first_count - second_sum / second_count
    return difference > _BEYOND_CHANCE * (scatter / (first_count * second_count)).sqrt()
