"""Calibrated probabilities and decisions, fitted on held-out images.

Each label gets its own Platt scaling, sigmoid(slope · logit + intercept), and its own threshold.
Both are shrunk towards one fit pooled over all labels, which is what a rare label ends up with.
Where an image has exactly one label, one temperature calibrates them all and the top one is predicted.
"""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, softplus

from labelwise.uncertainty.folds import cross_fitted, fold_numbers
from labelwise.uncertainty.outputs import Columns

# Precisions of the Gaussian priors on (slope, intercept): the pooled fit's around the identity,
# and each label's around the pooled fit.
_POOLED_PRIOR = (1.0, 1.0)
_LABEL_PRIOR = (10.0, 2.0)
# A label with this many positives has a threshold halfway between its own and the pooled one.
_THRESHOLD_PRIOR_POSITIVES = 10
# A positive slope keeps each label's ranking, and so its AP.
_LEAST_SLOPE = 1e-2
# Beyond this a logit says "certain" and no more, so that one wild cell cannot set the slope.
_LARGEST_LOGIT = 50.0
_PINNED = 1e12  # The precision of a prior that no data can move
_CELLS_AT_ONCE = 2**20
_NEWTON_STEPS = 50
_THRESHOLD_BINS = 1000


class Calibration(nn.Module):
    """Maps logits (N, K) to calibrated probabilities and decisions. It starts as the identity."""

    def __init__(self, labels: int, exclusive: bool = False) -> None:
        super().__init__()
        self.exclusive = exclusive
        self.slope = nn.Buffer(torch.ones(labels))
        self.intercept = nn.Buffer(torch.zeros(labels))
        self.threshold = nn.Buffer(torch.full((labels,), 0.5))  # On the calibrated probability

    @classmethod
    def fit(cls, logits: Tensor, targets: Tensor, exclusive: bool = False, shrinkage: float = 1.0) -> Self:
        """Fit on the known cells of images that the model was not trained on.

        `shrinkage` multiplies the precision of the prior that pulls each label towards the pooled fit.
        """
        calibration = cls(logits.shape[1], exclusive)
        if not (targets >= 0).any():
            return calibration
        bounded = _bounded(logits)
        if exclusive:
            calibration.slope.fill_(_inverse_temperature(logsigmoid(bounded), targets))
            return calibration
        pooled = _platt(bounded.reshape(-1, 1), targets.reshape(-1, 1), torch.eye(2)[0], _POOLED_PRIOR)[0]
        prior = (shrinkage * _LABEL_PRIOR[0], shrinkage * _LABEL_PRIOR[1])
        slope, intercept = _platt(bounded, targets, pooled, prior).unbind(1)
        calibration.slope.copy_(slope.clamp(min=_LEAST_SLOPE))
        calibration.intercept.copy_(intercept)
        # A raised slope may no longer suit the intercept that was fitted with it.
        if (unsuited := (slope < _LEAST_SLOPE) & _miscounts(calibration(logits)[0], targets)).any():
            centre, prior = pooled.new_tensor([_LEAST_SLOPE, pooled[1]]), (_PINNED, prior[1])
            refitted = _platt(bounded[:, unsuited], targets[:, unsuited], centre, prior)
            calibration.intercept[unsuited] = refitted[:, 1].float()
        calibration.threshold.copy_(_thresholds(calibration(logits)[0], targets))
        return calibration

    def forward(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The calibrated probabilities, and which labels are predicted."""
        if self.exclusive:
            # Equal to logsigmoid, whose ONNX form underflows.
            log_probability = -softplus(-_bounded(logits))
            top = logits.argmax(-1, keepdim=True) == torch.arange(len(self.slope), device=logits.device)
            return (self.slope * log_probability).softmax(-1), top
        calibrated = (self.slope * _bounded(logits) + self.intercept).sigmoid()
        return calibrated, calibrated >= self.threshold


def cross_calibrate(
    logits: Tensor,
    targets: Tensor,
    units: Tensor,
    exclusive: bool = False,
    seed: int = 0,
    shrinkage: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """Calibrated probabilities and decisions, each from a fit that never saw the labels of its group."""

    def judged(held_out: Tensor) -> Columns:
        calibration = Calibration.fit(logits[~held_out], targets[~held_out], exclusive, shrinkage)
        return dict(zip(("calibrated", "predicted"), calibration(logits[held_out]), strict=True))

    calibrated, predicted = cross_fitted(fold_numbers(units, seed), judged).values()
    return calibrated, predicted


def _bounded(logits: Tensor) -> Tensor:
    """What a calibration is fitted on, and so what it must be applied to."""
    return logits.clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT)


def _miscounts(calibrated: Tensor, targets: Tensor) -> Tensor:
    """The labels whose count of positives is over three deviations from what the probabilities expect."""
    expected = calibrated * (targets >= 0)
    return (expected.sum(0) - (targets == 1).sum(0)).abs() > 3 * (expected * (1 - expected)).sum(0).sqrt()


def _platt(logits: Tensor, targets: Tensor, centre: Tensor, precision: tuple[float, float]) -> Tensor:
    """Each column's most probable (slope, intercept), (K, 2), under a Gaussian prior at `centre`."""
    rows = max(1, _CELLS_AT_ONCE // logits.shape[1])
    prior = torch.tensor(precision, dtype=torch.float64)

    def expand(line: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        slope, intercept = line.to(logits.dtype).unbind(1)
        sums = torch.zeros(6, logits.shape[1], dtype=torch.float64)
        for z, y in zip(logits.split(rows), targets.split(rows), strict=True):
            known, sign = (y >= 0).to(z.dtype), 1 - 2 * y.to(z.dtype)
            margin = sign * (slope * z + intercept)
            miss = margin.sigmoid() * known
            error, weight = sign * miss, miss * (1 - miss)
            terms = (softplus(margin) * known, error * z, error, weight * z * z, weight * z, weight)
            sums += torch.stack([term.sum(0) for term in terms])
        offset = line - centre
        loss = sums[0] + (prior * offset.square()).sum(1) / 2
        return loss, sums[1:3].T + prior * offset, sums[[3, 4, 4, 5]].T.reshape(-1, 2, 2) + prior.diag()

    return _minimise(expand, centre.double().expand(logits.shape[1], 2))


def _inverse_temperature(log_probability: Tensor, targets: Tensor) -> float:
    labelled = (targets == 1).any(1)
    scores = log_probability[labelled]
    true_score = scores.gather(1, targets[labelled].argmax(1, keepdim=True))
    gaps = scores - true_score

    def expand(slope: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scaled = slope.to(gaps.dtype) * gaps
        probability = scaled.softmax(1)
        mean = (probability * gaps).sum(1, keepdim=True)
        loss = scaled.logsumexp(1).sum() + _POOLED_PRIOR[0] * (slope[0] - 1).square() / 2
        curvature = (probability * (gaps - mean).square()).sum().double() + _POOLED_PRIOR[0]
        return loss, mean.sum() + _POOLED_PRIOR[0] * (slope - 1), curvature.reshape(1, 1, 1)

    return max(_minimise(expand, torch.ones(1, 1, dtype=torch.float64)).item(), _LEAST_SLOPE)


def _minimise(expand: Callable[[Tensor], tuple[Tensor, Tensor, Tensor]], start: Tensor) -> Tensor:
    """Newton's method on a batch of convex problems; `expand` gives losses, gradients and Hessians."""
    point, (loss, gradient, hessian) = start, expand(start)
    length = torch.ones_like(loss)
    for _ in range(_NEWTON_STEPS):
        step: Tensor = torch.linalg.solve(hessian, gradient) * length[:, None]
        # What is left to gain is below what float32 sums can tell apart.
        if ((step * gradient).sum(1) < 1e-6 * (1 + loss)).all():
            return point - step
        tried_loss, tried_gradient, tried_hessian = expand(point - step)
        better = tried_loss <= loss
        point = torch.where(better[:, None], point - step, point)
        loss = torch.where(better, tried_loss, loss)
        gradient = torch.where(better[:, None], tried_gradient, gradient)
        hessian = torch.where(better[:, None, None], tried_hessian, hessian)
        length = torch.where(better, 1.0, length / 4)
    return point


def _thresholds(calibrated: Tensor, targets: Tensor) -> Tensor:
    """For calibrated probabilities, F1 peaks at a threshold of half the best F1 (Lipton et al. 2014).

    That varies far less from sample to sample than the place where the peak happens to lie.
    """
    bins = (calibrated * _THRESHOLD_BINS).long().clamp(max=_THRESHOLD_BINS - 1)
    empty = torch.zeros(_THRESHOLD_BINS, targets.shape[1])
    hits, known = (empty.scatter_add(0, bins, cells.float()) for cells in (targets == 1, targets >= 0))
    if not hits.any():
        return torch.tensor(0.5)
    pooled = _best_f1(hits.sum(1, keepdim=True), known.sum(1, keepdim=True))
    trust = hits.sum(0) / (hits.sum(0) + _THRESHOLD_PRIOR_POSITIVES)
    return torch.lerp(pooled, _best_f1(hits, known), trust) / 2


def _best_f1(hits: Tensor, known: Tensor) -> Tensor:
    """From each column's counts of positives and of known cells, in bins of rising probability."""
    true_positives, predicted = hits.flip(0).cumsum(0), known.flip(0).cumsum(0)
    return torch.amax(2 * true_positives / (predicted + hits.sum(0)).clamp(min=1), 0)
