"""A Beta from the disagreement of several models: a + b + 1 = m(1 − m) / Var(p), for their mean m."""

import math
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from labelwise.errors import LabelwiseError
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.estimators.base import Estimator
from labelwise.uncertainty.folds import resampled_rows
from labelwise.uncertainty.heads import Head, find_link
from labelwise.uncertainty.outputs import Outputs

MEMBERS = 10

Refit = Callable[[Tensor], Head]  # From some training rows to a plain head on the last layer's input

# Members may agree exactly, or spread more widely than any Beta with their mean.
_LEAST_RELATIVE_VARIANCE = 1e-8
_LARGEST_SHARE = 0.99
# Past this, members disagree as much as they can, and float32 would only overflow.
_LARGEST_SHIFT = 50.0


def match_moments(probabilities: Any) -> Beta:
    """The Beta with the mean and the sample variance of several runs' probabilities.

    Args:
        probabilities: (runs, ...), from at least two runs. The Beta has the shape (...).

    Examples:
        >>> beta = match_moments([0.7, 0.8, 0.9])
        >>> beta.a.round(), beta.b.round()
        (tensor(12.), tensor(3.))
    """
    members = torch.as_tensor(probabilities, dtype=torch.float64)
    if members.ndim == 0 or len(members) < 2 or not ((members >= 0) & (members <= 1)).all():
        raise LabelwiseError("Matching moments needs probabilities in [0, 1] from at least two runs.")
    logits = members.logit(1e-15)
    mean_logit = logsigmoid(logits).logsumexp(0) - logsigmoid(-logits).logsumexp(0)
    return Beta.from_logit(mean_logit.float(), _matched_log_strength(logits).float())


def _matched_log_strength(logits: Tensor) -> Tensor:
    # The less likely outcome has the same variance, and keeps its digits in the tails.
    logits = torch.where(logits.mean(0) > 0, -logits, logits)
    log_members = logsigmoid(logits)
    log_sum, log_rest = log_members.logsumexp(0), logsigmoid(-logits).logsumexp(0)
    relative = (log_members - log_sum).softmax(0) * len(logits)
    variance = ((relative - 1).square().sum(0) / (len(logits) - 1)).clamp(min=_LEAST_RELATIVE_VARIANCE)
    log_share = (variance.log() + log_sum - log_rest).clamp(max=math.log(_LARGEST_SHARE))
    return (1 - log_share.exp()).log() - log_share


class Ensemble(Estimator):
    """The last layer, refitted to bootstrap resamples. The spread is laid around the model's own logit."""

    STATE = ("weight", "bias", "link")
    weight: Tensor  # (members, K × the link's width, D)
    bias: Tensor  # (members, K × the link's width)
    link: Tensor  # The bytes of its name

    def __init__(self, **state: Tensor | float) -> None:
        super().__init__(**state)
        self._link = find_link(bytes(self.link.tolist()).decode())

    @classmethod
    def fit(cls, train: Outputs, targets: Tensor, random: torch.Generator, *, refit: Refit) -> Self:  # type: ignore[override]
        heads = [refit(resampled_rows(train.units, random)) for _ in range(MEMBERS)]
        return cls(
            weight=torch.stack([head.linear.weight for head in heads]),
            bias=torch.stack([head.linear.bias for head in heads]),
            link=torch.tensor(list(heads[0].link.encode()), dtype=torch.uint8),
        )

    def log_strength(self, logits: Tensor, inputs: Tensor) -> Tensor:
        raw = inputs @ self.weight.mT + self.bias[:, None]
        members, _ = self._link(raw.unflatten(2, (-1, self._link.width)))
        shifts = members - members.mean(0)
        return _matched_log_strength(logits + shifts.clamp(-_LARGEST_SHIFT, _LARGEST_SHIFT))

    @property
    def working_width(self) -> int:
        return len(self.bias) * self._link.width
