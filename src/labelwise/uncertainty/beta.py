"""A Beta distribution for each label, and the uncertainties that follow from it."""

from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from labelwise.errors import LabelwiseError


def as_positive(name: str, value: Any) -> Tensor:
    """`value` as a tensor of float32 or better, refused unless every entry is positive and finite."""
    tensor = torch.as_tensor(value)
    tensor = tensor.to(torch.promote_types(tensor.dtype, torch.float32))
    if not bool(((tensor > 0) & tensor.isfinite()).all()):
        raise LabelwiseError(f"{name} must be positive and finite.")
    return tensor


def positive_exp(log_value: Tensor) -> Tensor:
    """The exponential, kept inside the positive numbers that the type can hold and add."""
    limits = torch.finfo(log_value.dtype)
    return log_value.exp().clamp(limits.tiny, limits.max / 4)


class Beta:
    """Belief about the probability of a label. Every property has the shape of `a` and `b`, broadcast.

    Every formula works on `log a` and `log b`, so it stays finite where `a` or `b` would underflow.

    Args:
        a: The evidence for the label: positive numbers, as a scalar, an array or a tensor.
        b: The evidence against it.

    Examples:
        >>> beta = Beta(8, 2)
        >>> beta.probability, beta.aleatoric, beta.epistemic
        (tensor(0.8000), tensor(0.1455), tensor(0.0145))
    """

    def __init__(self, a: Any, b: Any) -> None:
        self.log_a, self.log_b = torch.broadcast_tensors(as_positive("a", a).log(), as_positive("b", b).log())

    @classmethod
    def from_log(cls, log_a: Tensor, log_b: Tensor) -> Self:
        """The Beta with these logarithms, unchecked.

        Args:
            log_a: Of any shape.
            log_b: Of the same shape.

        Examples:
            >>> Beta.from_log(torch.tensor(0.0), torch.tensor(0.0)).probability
            tensor(0.5000)
        """
        beta = cls.__new__(cls)
        beta.log_a, beta.log_b = log_a, log_b
        return beta

    @classmethod
    def from_logit(cls, logit: Tensor, log_strength: Tensor) -> Self:
        """The Beta with probability `sigmoid(logit)` and `a + b = exp(log_strength)`.

        Args:
            logit: Of any shape.
            log_strength: Of a shape that broadcasts against it.

        Examples:
            >>> Beta.from_logit(torch.tensor(0.0), torch.tensor(8.0).log()).a
            tensor(4.)
        """
        return cls.from_log(log_strength + logsigmoid(logit), log_strength + logsigmoid(-logit))

    @property
    def a(self) -> Tensor:
        """The evidence for the label."""
        return positive_exp(self.log_a)

    @property
    def b(self) -> Tensor:
        """The evidence against it."""
        return positive_exp(self.log_b)

    @property
    def log_strength(self) -> Tensor:
        """log S, with S = a + b."""
        return torch.logaddexp(self.log_a, self.log_b)

    @property
    def logit(self) -> Tensor:
        """log a − log b."""
        return torch.sub(self.log_a, self.log_b)

    @property
    def probability(self) -> Tensor:
        """p = a / (a + b)."""
        return self.logit.sigmoid()

    @property
    def total(self) -> Tensor:
        """p(1 − p), the variance of the label."""
        return self.logit.sigmoid() * (-self.logit).sigmoid()

    @property
    def aleatoric(self) -> Tensor:
        """p(1 − p) S / (S + 1), the paper's model variance."""
        return self.total * self.log_strength.sigmoid()

    @property
    def epistemic(self) -> Tensor:
        """p(1 − p) / (S + 1), the paper's model bias: the variance of the probability itself."""
        return self.total * self.epistemic_share

    @property
    def epistemic_share(self) -> Tensor:
        """1 / (S + 1)."""
        return (-self.log_strength).sigmoid()

    def density(self, probability: Any) -> Tensor:
        """The density of the belief, which is 0 outside [0, 1].

        Args:
            probability: Where to take it; broadcast against `a` and `b`.

        Examples:
            >>> Beta(2, 1).density([0.25, 0.5])
            tensor([0.5000, 1.0000])
        """
        # The three log-gamma terms cancel to many digits when a + b is large.
        belief = torch.distributions.Beta(self.a.cpu().double(), self.b.cpu().double(), validate_args=False)
        x = torch.as_tensor(probability, dtype=torch.float64, device="cpu")
        return torch.where((x < 0) | (x > 1), 0.0, belief.log_prob(x).exp()).to(self.log_a)

    def interval(self, mass: float = 0.9) -> tuple[Tensor, Tensor]:
        """The ends of the central interval of the belief. Not differentiable.

        Args:
            mass: The share of the belief that the interval holds, between 0 and 1.

        Examples:
            >>> Beta(1, 1).interval(0.9)
            (tensor(0.0500), tensor(0.9500))
        """
        from scipy.special import betaincinv

        if not 0 < mass < 1:
            raise LabelwiseError(f"An interval's mass lies between 0 and 1; got {mass}.")
        a, b = (value.detach().cpu().double().numpy() for value in (self.a, self.b))
        low, high = (torch.as_tensor(betaincinv(a, b, (1 + side * mass) / 2)) for side in (-1, 1))
        return low.to(self.log_a), high.to(self.log_a)

    def __getitem__(self, index: Any) -> Self:
        return self.from_log(self.log_a[index], self.log_b[index])

    def __repr__(self) -> str:
        return f"Beta(a={self.a}, b={self.b})"
