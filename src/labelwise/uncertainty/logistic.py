"""Ridge logistic regression for all labels at once, by Newton's method with conjugate gradients."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from labelwise.errors import LabelwiseError
from labelwise.uncertainty.standardised import Standardised

DEFAULT_RIDGE = 0.3

# A weak prior on the bias keeps it finite for a label that is always, or never, present.
_BIAS_RIDGE = 0.01
_LABELS_AT_ONCE = 128
_NEWTON_STEPS = 40
_CONJUGATE_STEPS = 30
_HALVINGS = 12
# Newton's decrement, in nats: the squared distance to the optimum, in posterior deviations.
_TOLERANCE = 1e-2


@torch.no_grad()
def fit_logistic(
    features: Tensor, targets: Tensor, ridge: float = DEFAULT_RIDGE, counts: Tensor | None = None
) -> nn.Linear:
    """The layer, on the raw features, that minimises the summed cross-entropy + `ridge`/2 ‖W‖².

    W acts on the features as `Standardised` scales them. Unknown targets (−1 or NaN) count for nothing,
    and image i counts `counts[i]` times.
    """
    if not ridge > 0:
        raise LabelwiseError(f"The ridge must be positive; got {ridge}.")
    inputs = Standardised(features)
    counts = torch.ones(len(features), device=features.device) if counts is None else counts.float()
    blocks = [
        _newton(inputs, (block >= 0) * counts[:, None], (block == 1).float(), ridge)
        for block in targets.to(features.device).split(_LABELS_AT_ONCE, dim=1)
    ]
    solution = torch.cat(blocks, dim=1)
    layer = nn.Linear(features.shape[1], targets.shape[1], device="meta")
    weight = solution[:-1].T / inputs.scale
    layer.load_state_dict(
        {"weight": weight.contiguous(), "bias": solution[-1] - weight @ inputs.mean}, assign=True
    )
    return layer.requires_grad_(False)


def _newton(inputs: Standardised, counts: Tensor, present: Tensor, ridge: float) -> Tensor:
    """The weights of each label as a column, with the bias in the last row."""
    width = inputs.width
    penalty = counts.new_tensor([ridge] * width + [_BIAS_RIDGE])[:, None]
    mean_square = counts.new_tensor([1 / width] * width + [1.0])[:, None]
    prior = counts.new_zeros(width + 1, counts.shape[1])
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
        step = _conjugate_gradients(
            _hessian_product(inputs, curvature, penalty), descent, penalty + mean_square * curvature.sum(0)
        )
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


def _hessian_product(inputs: Standardised, curvature: Tensor, penalty: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda direction: _pull_back(inputs, curvature * _logits(inputs, direction)) + penalty * direction


def _conjugate_gradients(multiply: Callable[[Tensor], Tensor], wanted: Tensor, diagonal: Tensor) -> Tensor:
    """For each column, an x with `multiply(x)` within a tenth of `wanted`, which is enough for one step."""
    tiny = math.sqrt(torch.finfo(wanted.dtype).tiny)
    x, residual, direction = torch.zeros_like(wanted), wanted, wanted / diagonal
    first = error = (residual * direction).sum(0)
    for _ in range(_CONJUGATE_STEPS):
        product = multiply(direction)
        rate = error / (direction * product).sum(0).clamp(min=tiny)
        x, residual = x + rate * direction, residual - rate * product
        previous, error = error, (residual.square() / diagonal).sum(0)
        if (error <= 0.1**2 * first + tiny).all():
            break
        direction = residual / diagonal + error / previous.clamp(min=tiny) * direction
    return x
