"""The estimators on generated data, where the true probability and the true noise are known."""

import torch
from torch import Tensor

from labelwise.config import EstimatorChoice
from labelwise.evaluation.refits import Refits
from labelwise.heads.spec import HeadSpec
from labelwise.metrics.calibration import noise_bound
from labelwise.metrics.epistemic import interval_coverage
from labelwise.model.features import FeatureTable
from labelwise.model.heads import takes_patches
from labelwise.runs.folder import Findings
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.calibration import cross_calibrate
from labelwise.uncertainty.known_probability import WORLDS, Sample, World

LABELS = 40
TRAINING_IMAGES = 2000
MEASURED_IMAGES = 2000
FLIPPED = 0.1
MASS = 0.9


def generated_findings(spec: HeadSpec, seed: int, own: EstimatorChoice) -> Findings:
    return {
        name: _in_world(
            World(labels=LABELS, seed=seed, patches=takes_patches(spec.head), **shape), spec, seed, own
        )
        for name, shape in WORLDS.items()
    }


def _in_world(world: World, spec: HeadSpec, seed: int, own: EstimatorChoice) -> Findings:
    clean, measured = world.sample(TRAINING_IMAGES), world.sample(MEASURED_IMAGES)
    flipped = world.sample(TRAINING_IMAGES, FLIPPED)
    refits = Refits(spec, seed, _table(clean), clean.targets, _table(measured))
    betas, with_gap = refits.betas(own), refits.betas(own, clean.region != 0)
    with_noise = Refits(spec, seed, _table(flipped), flipped.targets, _table(measured)).betas(own)
    groups, in_gap = {"common": ~world.is_rare, "rare": world.is_rare}, measured.region == 0
    estimators = {
        name: {
            "coverage": _coverage(beta, measured.probability, groups),
            "flipped": {
                "aleatoric": _growth(beta.aleatoric, with_noise[name].aleatoric),
                "epistemic": _growth(beta.epistemic, with_noise[name].epistemic),
            },
            "region_removed": _growth_by_place(beta.epistemic, with_gap[name].epistemic, in_gap),
        }
        for name, beta in betas.items()
    }
    # Every estimator has the same logits, so any of them gives the control and the noise bound.
    beta, gap = next(iter(betas.values())), next(iter(with_gap.values()))
    control = _growth_by_place(beta.total, gap.total, in_gap)
    return {
        "estimators": estimators | {"control": {"region_removed": control}},
        "noise": _noise(beta.logit, measured, groups, seed),
    }


def _table(sample: Sample) -> FeatureTable:
    return FeatureTable(sample.features, None if sample.patches is None else sample.patches.__getitem__)


def _coverage(beta: Beta, truth: Tensor, groups: dict[str, Tensor]) -> dict[str, float]:
    cells = (*beta.interval(MASS), truth)
    return {
        group: interval_coverage(*(values[:, labels].numpy() for values in cells))
        for group, labels in groups.items()
    }


def _growth(before: Tensor, after: Tensor) -> float:
    return float(after.mean() / before.mean())


def _growth_by_place(before: Tensor, after: Tensor, in_gap: Tensor) -> dict[str, float]:
    return {
        "inside": _growth(before[in_gap], after[in_gap]),
        "outside": _growth(before[~in_gap], after[~in_gap]),
    }


def _noise(logits: Tensor, measured: Sample, groups: dict[str, Tensor], seed: int) -> Findings:
    calibrated, _ = cross_calibrate(logits, measured.targets, torch.arange(len(logits)), seed=seed)
    bound = torch.from_numpy(noise_bound(calibrated.numpy(), measured.targets.numpy()))
    noise = (measured.probability * (1 - measured.probability)).mean(0)
    return {
        group: {
            "true": float(noise[labels].mean()),
            "bound": float(bound[labels].mean()),
            "labels_bounded": float((bound >= noise)[labels].float().mean()),
        }
        for group, labels in groups.items()
    }
