"""One label an image: the Dirichlet's covariance (Duan et al.) and its entropy form."""

from typing import Any, Literal, get_args

import torch
from torch import Tensor

from labelwise.errors import LabelwiseError, require_choice
from labelwise.uncertainty.beta import Beta, as_positive

Part = Literal["total", "aleatoric", "epistemic"]


def marginals(log_alpha: Tensor) -> Beta:
    """Each class against the rest: Beta(α_c, S − α_c)."""
    # S − α cancels to zero for a class that dominates, so the largest class sums the others afresh.
    classes = torch.arange(log_alpha.shape[-1], device=log_alpha.device)
    is_top = classes == log_alpha.argmax(-1, keepdim=True)
    log_strength = log_alpha.logsumexp(-1, keepdim=True)
    others = log_alpha.masked_fill(is_top, -torch.inf)
    log_rest = log_strength + torch.log1p(-(others - log_strength).exp())
    return Beta.from_log(log_alpha, torch.where(is_top, others.logsumexp(-1, keepdim=True), log_rest))


class Dirichlet:
    """Belief about the probabilities of exclusive classes.

    Args:
        alpha: Positive concentrations, (..., K), for at least two classes.

    Examples:
        >>> Dirichlet([6, 3, 1]).classwise("epistemic")
        tensor([0.0218, 0.0191, 0.0082])
    """

    def __init__(self, alpha: Any) -> None:
        self.alpha = as_positive("alpha", alpha)
        if self.alpha.ndim == 0 or self.alpha.shape[-1] < 2:
            raise LabelwiseError("alpha needs at least two classes along its last axis.")

    @property
    def probability(self) -> Tensor:
        """p = α / S, with S = Σα: (..., K)."""
        return self.alpha / self.alpha.sum(-1, keepdim=True)

    def classwise(self, part: Part = "total") -> Tensor:
        """The diagonal of `covariance(part)`, (..., K), without building the matrix.

        Args:
            part: "total", "aleatoric" or "epistemic".
        """
        require_choice("part", part, get_args(Part))
        variance: Tensor = getattr(marginals(self.alpha.log()), part)
        return variance

    def uncertainty(self, part: Part = "total") -> Tensor:
        """One figure an image, (...): the trace of `covariance(part)`.

        Args:
            part: "total", "aleatoric" or "epistemic".

        Examples:
            >>> Dirichlet([1, 1]).uncertainty()
            tensor(0.5000)
        """
        return self.classwise(part).sum(-1)

    def covariance(self, part: Part = "total") -> Tensor:
        """Diag(p) − ppᵀ, (..., K, K), of which S / (S + 1) is aleatoric and 1 / (S + 1) epistemic.

        Args:
            part: "total", "aleatoric" or "epistemic".

        Examples:
            >>> Dirichlet([1, 1]).covariance().tolist()
            [[0.25, -0.25], [-0.25, 0.25]]
        """
        variance = self.classwise(part)
        p, strength = self.probability, self.alpha.sum(-1)[..., None, None]
        weights = {"total": strength + 1, "aleatoric": strength, "epistemic": torch.ones_like(strength)}
        share = weights[part] / (strength + 1)
        return torch.diagonal_scatter(-share * p[..., :, None] * p[..., None, :], variance, 0, -2, -1)

    @property
    def correlation(self) -> Tensor:
        """The covariance scaled to a unit diagonal, which is the same for every part."""
        root_odds = (marginals(self.alpha.log()).logit / 2).exp()
        products = root_odds[..., :, None] * root_odds[..., None, :]
        return torch.diagonal_scatter(-products, torch.ones_like(root_odds), 0, -2, -1)

    def entropy(self, part: Part = "total") -> Tensor:
        """One figure an image, (...), in nats.

        Args:
            part: "total" is H(p), "aleatoric" the expected entropy Σ p (ψ(S + 1) − ψ(α + 1)), and
                "epistemic" their difference, the mutual information.

        Examples:
            >>> Dirichlet([1, 1]).entropy("aleatoric")
            tensor(0.5000)
        """
        require_choice("part", part, get_args(Part))
        p, strength = self.probability, self.alpha.sum(-1, keepdim=True)
        total = -torch.xlogy(p, p).sum(-1)
        aleatoric = (p * ((strength + 1).digamma() - (self.alpha + 1).digamma())).sum(-1)
        return {"total": total, "aleatoric": aleatoric, "epistemic": (total - aleatoric).clamp(min=0)}[part]

    def __repr__(self) -> str:
        return f"Dirichlet(alpha={self.alpha})"
