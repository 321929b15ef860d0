"""The losses. Each is a mean over the known cells of the label matrix."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.distributions import Dirichlet, Gamma, kl_divergence
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from labelwise.errors import LabelwiseError, require_choice
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.heads import find_link

# ψ(a) runs like −1/a near zero. At this floor the gradient still fits in float16.
GIBBS_FLOOR = 1e-4


class Loss(nn.Module):
    """Called on a `Head`'s raw outputs and on targets of 1, 0, or unknown (−1 or NaN).

    A new loss overrides `cells`, and names the `link` that its head needs.
    """

    def __init__(self, link: str = "softplus") -> None:
        super().__init__()
        find_link(link)
        self.link = link

    def cells(self, logits: Tensor, beta: Beta | None, targets: Tensor) -> Tensor:
        """The loss of each cell, (N, K). Unknown targets arrive as 0 and are masked afterwards."""
        raise NotImplementedError

    def terms(self, targets: Tensor) -> Tensor:
        """How many terms the mean divides by."""
        return (targets >= 0).sum()

    def forward(self, raw: Tensor, targets: Tensor, reduction: Literal["mean", "sum"] = "mean") -> Tensor:
        require_choice("reduction", reduction, ("mean", "sum"))
        logits, beta = find_link(self.link)(raw)
        known = targets >= 0
        cells = self.cells(logits, beta, torch.where(known, targets.to(logits.dtype), 0))
        total = torch.where(known, cells, 0).sum()
        return total if reduction == "sum" else total / self.terms(targets).clamp(min=1)

    def _required(self, beta: Beta | None) -> Beta:
        if beta is None:
            raise LabelwiseError(f"{type(self).__name__} needs a link that gives a Beta, not {self.link}.")
        return beta


class TypeIILoss(Loss):
    """log(a + b) − y log a − (1 − y) log b, which is cross-entropy on the logit log a − log b."""

    def cells(self, logits: Tensor, beta: Beta | None, targets: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, targets, reduction="none")


class BCELoss(TypeIILoss):
    """Binary cross-entropy on one logit, or with `link="logit_pair"` on a softmax over two."""

    def __init__(self, link: str = "logit") -> None:
        super().__init__(link)


class GibbsLoss(Loss):
    """ψ(a + b) − y ψ(a) − (1 − y) ψ(b), or its Monte Carlo estimate from `samples` draws."""

    def __init__(self, link: str = "softplus", samples: int = 0) -> None:
        super().__init__(link)
        if samples < 0:
            raise LabelwiseError(f"loss.samples is a count, or 0 for the exact loss; got {samples}.")
        self.samples = samples

    def cells(self, logits: Tensor, beta: Beta | None, targets: Tensor) -> Tensor:
        beta = self._required(beta)
        a, b = beta.a.clamp(min=GIBBS_FLOOR), beta.b.clamp(min=GIBBS_FLOOR)
        if not self.samples:
            return (a + b).digamma() - targets * a.digamma() - (1 - targets) * b.digamma()
        drawn_logits = self._log_gamma_draws(a) - self._log_gamma_draws(b)
        return (targets * softplus(-drawn_logits) + (1 - targets) * softplus(drawn_logits)).mean(0)

    def _log_gamma_draws(self, shape: Tensor) -> Tensor:
        """log Gamma(s) as log Gamma(s + 1) + log(U) / s, since a direct draw underflows for small s."""
        draws = Gamma(shape + 1, 1.0, validate_args=False).rsample((self.samples,))
        return draws.log() - torch.empty_like(draws).exponential_() / shape


class DirichletLoss(Loss):
    """log Σα − log α_y for one label an image, plus `kl_weight` × KL(wrong classes ‖ flat Dirichlet)."""

    def __init__(self, link: str = "dirichlet", kl_weight: float = 0.0) -> None:
        super().__init__(link)
        self.kl_weight = kl_weight

    def terms(self, targets: Tensor) -> Tensor:
        return (targets == 1).sum()

    def cells(self, logits: Tensor, beta: Beta | None, targets: Tensor) -> Tensor:
        cells = softplus(-logits)
        if self.kl_weight:
            alpha = torch.where(targets == 1, 1.0, self._required(beta).a.clamp(min=GIBBS_FLOOR))
            wrong, flat = (Dirichlet(each, validate_args=False) for each in (alpha, torch.ones_like(alpha)))
            cells = cells + self.kl_weight * kl_divergence(wrong, flat)[..., None]
        return targets * cells
