"""Ridge logistic regression for all labels at once, by Newton's method with conjugate gradients."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from labelwise.errors import LabelwiseError
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.standardised import Standardised

# 1 / ridge is the prior variance of a logit.
USUAL_RIDGE = 0.3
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
def fit_logistic(
    features: Tensor, targets: Tensor, ridge: float | None = None, counts: Tensor | None = None
) -> nn.Linear:
    """The layer, on the raw features, that minimises the summed cross-entropy + `ridge`/2 ‖W‖².

    W acts on the features as `Standardised` scales them. Unknown targets (−1 or NaN) count for nothing,
    and image i counts `counts[i]` times. With no `ridge`, the one that makes the targets most likely.
    """
    if ridge is not None and not ridge > 0:
        raise LabelwiseError(f"The ridge must be positive; got {ridge}.")
    inputs = Standardised(features)
    counts = torch.ones(len(features), device=features.device) if counts is None else counts.float()
    targets = targets.to(features.device)
    ridge = ridge or likeliest_ridge(features, targets, counts)
    blocks = [
        _newton(inputs, (block >= 0) * counts[:, None], (block == 1).float(), ridge)
        for block in targets.split(_LABELS_AT_ONCE, dim=1)
    ]
    solution = torch.cat(blocks, dim=1)
    layer = nn.Linear(features.shape[1], targets.shape[1], device="meta")
    weight = solution[:-1].T / inputs.scale
    layer.weight = nn.Parameter(weight.contiguous())
    layer.bias = nn.Parameter(solution[-1] - weight @ inputs.mean)
    return layer.requires_grad_(False)


@torch.no_grad()
def likeliest_ridge(features: Tensor, targets: Tensor, counts: Tensor | None = None) -> float:
    """MacKay's evidence update: the number of well-determined weights, over their squared norm."""
    rows = some_rows(len(features), _EVIDENCE_IMAGES, seed=0)
    inputs, targets = Standardised(features[rows]), targets[rows]
    counts = torch.ones(len(rows)) if counts is None else counts[rows]
    labels = targets.shape[1]
    columns = targets[:, torch.arange(_EVIDENCE_COLUMNS) * labels // _EVIDENCE_COLUMNS]
    counts, present = (columns >= 0) * counts[:, None], (columns == 1).float()
    usual = _USUAL_RIDGE_WEIGHT * max(1, _EVIDENCE_COLUMNS / labels)
    # Hutchinson's estimate of a trace, from one vector of random signs a column.
    draws = torch.randn(inputs.width, _EVIDENCE_COLUMNS, generator=torch.Generator().manual_seed(0))
    signs = pad(draws.sign(), (0, 0, 0, 1)).to(counts.device)
    ridge = USUAL_RIDGE
    for _ in range(_EVIDENCE_STEPS):
        solution = _newton(inputs, counts, present, ridge)
        probability = _logits(inputs, solution).sigmoid()
        curvature = counts * probability * (1 - probability)
        pulled = _curved(inputs, curvature, signs)
        determined = (signs * _solve(inputs, curvature, ridge, pulled, 0.01)).sum() + usual
        norm = solution[:-1].square().sum() + usual / USUAL_RIDGE
        previous, ridge = ridge, float((determined / norm).clamp(*_RIDGE_RANGE))
        if abs(math.log(ridge / previous)) < 0.1:
            break
    return ridge


def _penalty(inputs: Standardised, ridge: float) -> Tensor:
    return inputs.mean.new_tensor([ridge] * inputs.width + [_BIAS_RIDGE])[:, None]


def _newton(inputs: Standardised, counts: Tensor, present: Tensor, ridge: float) -> Tensor:
    """The weights of each label as a column, with the bias in the last row."""
    penalty = _penalty(inputs, ridge)
    prior = counts.new_zeros(len(penalty), counts.shape[1])
    prior[-1] = (((counts * present).sum(0) + 0.5) / (counts.sum(0) + 1)).logit(1e-6)
    sign = 1 - 2 * present

    def loss(logits: Tensor, solution: Tensor) -> Tensor:
        data = (counts * softplus(sign * logits)).sum(0, dtype=torch.float64)
        return data + (penalty * (solution - prior).square()).sum(0) / 2

    solution, logits = prior.clone(), prior[-1].expand_as(counts).clone()
    for _ in range(_NEWTON_STEPS):
        probability = logits.sigmoid()
        curvature = counts * probability * (1 - probability)
        descent = _pull_back(inputs, counts * (present - probability)) - penalty * (solution - prior)
        step = _solve(inputs, curvature, ridge, descent, 0.1)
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


def _logits(inputs: Standardised, solution: Tensor) -> Tensor:
    return torch.cat([block @ solution[:-1] + solution[-1] for _, block in inputs.blocks()])


def _pull_back(inputs: Standardised, cells: Tensor) -> Tensor:
    """The transpose of `_logits`."""
    total = cells.new_zeros(inputs.width, cells.shape[1])
    for rows, block in inputs.blocks():
        total.addmm_(block.T, cells[rows])
    return torch.cat([total, cells.sum(0, keepdim=True)])


def _curved(inputs: Standardised, curvature: Tensor, direction: Tensor) -> Tensor:
    """The data's Hessian times `direction`: `_logits` and `_pull_back` in one pass over the features."""
    total = torch.zeros_like(direction)
    for rows, block in inputs.blocks():
        cells = curvature[rows] * (block @ direction[:-1] + direction[-1])
        total[:-1].addmm_(block.T, cells)
        total[-1] += cells.sum(0)
    return total


def _solve(inputs: Standardised, curvature: Tensor, ridge: float, wanted: Tensor, tolerance: float) -> Tensor:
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


def implied_ridge(inputs: Standardised, logits: Tensor, targets: Tensor) -> float:
    """The ridge under which these training logits would be the optimum: the median over some labels.

    At the optimum the residuals r give Xᵀr = λw, so λ = ‖Xᵀr‖² / rᵀXw, and Xw is the centred logits.
    """
    stride = math.ceil(logits.shape[1] / _LABELS_AT_ONCE)
    logits, targets = logits[:, ::stride].float(), targets[:, ::stride].to(logits.device)
    residuals = torch.where(targets >= 0, targets - logits.sigmoid(), 0.0)
    gradient = _pull_back(inputs, residuals)[:-1]
    ridges = gradient.square().sum(0) / (residuals * (logits - logits.mean(0))).sum(0)
    ridges = ridges[(ridges > 0) & ridges.isfinite()]
    return float(ridges.median()) if len(ridges) else USUAL_RIDGE
