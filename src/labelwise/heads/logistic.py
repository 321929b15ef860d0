"""Ridge logistic regression for all labels at once, by Newton's method with conjugate gradients.

It is convex, so it is solved outright, and its marginal likelihood can choose a ridge for any head.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from labelwise.uncertainty.estimators.last_layer import USUAL_RIDGE
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.scaler import Scaled

_RIDGE_RANGE = (0.05, 3.0)

# A weak prior on the bias keeps it finite for a label that is always, or never, present.
_BIAS_RIDGE = 0.01
_LABELS_AT_ONCE = 128
_NEWTON_STEPS = 40
_CONJUGATE_STEPS = 30
_HALVINGS = 12
# Newton's decrement, in nats: the squared distance to the optimum, in posterior deviations.
_TOLERANCE = 1e-2

# The ridge is chosen on this many columns, which repeat the labels where there are fewer.
_EVIDENCE_COLUMNS = 16
_EVIDENCE_STEPS = 4
# And on at most this many images: more would hardly move it, and their fits take more steps.
_EVIDENCE_IMAGES = 4096
# The usual ridge counts for as much as this many well-determined weights.
_USUAL_RIDGE_WEIGHT = 10.0


@torch.no_grad()
def solve(inputs: Scaled, targets: Tensor, ridge: float, mean: Tensor, start: Tensor) -> Tensor:
    """What minimises the summed cross-entropy + `ridge`/2 ‖W − `mean`‖², over the known cells.

    The result, `mean` and `start` are (D + 1, K): a label's weights in a column, with the bias last.
    """
    labels = (slice(first, first + _LABELS_AT_ONCE) for first in range(0, targets.shape[1], _LABELS_AT_ONCE))
    return torch.cat(
        [_newton(inputs, targets[:, some], ridge, mean[:, some], start[:, some]) for some in labels],
        dim=1,
    )


def usual_mean(width: int, targets: Tensor) -> Tensor:
    """No weights, and the bias of each label's share."""
    share = ((targets == 1).sum(0) + 0.5) / ((targets >= 0).sum(0) + 1)
    return pad(share.logit(1e-6)[None], (0, 0, width, 0))


@torch.no_grad()
def likeliest_ridge(features: Tensor, targets: Tensor) -> float:
    """MacKay's evidence update: the number of well-determined weights, over their squared norm."""
    rows = some_rows(len(features), _EVIDENCE_IMAGES, seed=0)
    inputs, labels = Scaled(features[rows]), targets.shape[1]
    columns = targets[rows][:, torch.arange(_EVIDENCE_COLUMNS) * labels // _EVIDENCE_COLUMNS]
    usual = _USUAL_RIDGE_WEIGHT * max(1, _EVIDENCE_COLUMNS / labels)
    # Hutchinson's estimate of a trace, from one vector of random signs a column.
    draws = torch.randn(inputs.width, _EVIDENCE_COLUMNS, generator=torch.Generator().manual_seed(0))
    signs = pad(draws.sign(), (0, 0, 0, 1)).to(targets.device)
    ridge, mean = USUAL_RIDGE, usual_mean(inputs.width, columns)
    for _ in range(_EVIDENCE_STEPS):
        solution = _newton(inputs, columns, ridge, mean, mean)
        probability = _logits(inputs, solution).sigmoid()
        curvature = (columns >= 0) * probability * (1 - probability)
        pulled = _curved(inputs, curvature, signs)
        determined = (signs * _conjugate_gradients(inputs, curvature, ridge, pulled, 0.01)).sum() + usual
        norm = solution[:-1].square().sum() + usual / USUAL_RIDGE
        previous, ridge = ridge, float((determined / norm).clamp(*_RIDGE_RANGE))
        if abs(math.log(ridge / previous)) < 0.1:
            break
    return ridge


def _penalty(inputs: Scaled, ridge: float) -> Tensor:
    return inputs.scaler.centre.new_tensor([ridge] * inputs.width + [_BIAS_RIDGE])[:, None]


def _newton(inputs: Scaled, targets: Tensor, ridge: float, prior: Tensor, start: Tensor) -> Tensor:
    penalty, known, present = _penalty(inputs, ridge), (targets >= 0).float(), (targets == 1).float()
    sign = 1 - 2 * present

    def loss(logits: Tensor, solution: Tensor) -> Tensor:
        data = (known * softplus(sign * logits)).sum(0, dtype=torch.float64)
        return data + (penalty * (solution - prior).square()).sum(0) / 2

    solution, logits = start, _logits(inputs, start)
    for _ in range(_NEWTON_STEPS):
        probability = logits.sigmoid()
        curvature = known * probability * (1 - probability)
        descent = _pull_back(inputs, known * (present - probability)) - penalty * (solution - prior)
        step = _conjugate_gradients(inputs, curvature, ridge, descent, 0.1)
        change, before = _logits(inputs, step), loss(logits, solution)
        rate = torch.ones_like(prior[-1])
        for _ in range(_HALVINGS):
            worse = loss(logits + rate * change, solution + rate * step) > before + _TOLERANCE / 10
            if not worse.any():
                break
            rate = torch.where(worse, rate / 2, rate)
        solution, logits = solution + rate * step, logits + rate * change
        if (rate * step * descent).sum(0).max() < _TOLERANCE:
            break
    return solution


def _logits(inputs: Scaled, solution: Tensor) -> Tensor:
    return torch.cat([block @ solution[:-1] + solution[-1] for _, block in inputs.blocks()])


def _pull_back(inputs: Scaled, cells: Tensor) -> Tensor:
    """The transpose of `_logits`."""
    return torch.cat([inputs.transposed_times(cells), cells.sum(0, keepdim=True)])


def _curved(inputs: Scaled, curvature: Tensor, direction: Tensor) -> Tensor:
    """The data's Hessian times `direction`: `_logits` and `_pull_back` in one pass over the features."""
    total = torch.zeros_like(direction)
    for rows, block in inputs.blocks():
        cells = curvature[rows] * (block @ direction[:-1] + direction[-1])
        total[:-1].addmm_(block.T, cells)
        total[-1] += cells.sum(0)
    return total


def _conjugate_gradients(
    inputs: Scaled, curvature: Tensor, ridge: float, wanted: Tensor, tolerance: float
) -> Tensor:
    """H⁻¹ `wanted` for each column's Hessian, by conjugate gradients, to a relative `tolerance`."""
    penalty = _penalty(inputs, ridge)
    mean_squares = wanted.new_tensor([1 / inputs.width] * inputs.width + [1.0])[:, None]
    diagonal = penalty + mean_squares * curvature.sum(0)
    tiny = math.sqrt(torch.finfo(wanted.dtype).tiny)
    x, residual, direction = torch.zeros_like(wanted), wanted, wanted / diagonal
    first = error = (residual * direction).sum(0)
    for _ in range(_CONJUGATE_STEPS):
        product = _curved(inputs, curvature, direction) + penalty * direction
        rate = error / (direction * product).sum(0).clamp(min=tiny)
        x, residual = x + rate * direction, residual - rate * product
        previous, error = error, (residual.square() / diagonal).sum(0)
        if (error <= tolerance**2 * first + tiny).all():
            break
        direction = residual / diagonal + error / previous.clamp(min=tiny) * direction
    return x
