"""The losses. Each is a mean over the known cells of the label matrix."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.distributions import Dirichlet, Gamma, kl_divergence
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, softplus

from labelwise.errors import LabelwiseError, require_choice
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.heads import find_link

# ψ(a) runs like −1/a near zero. At this floor the gradient still fits in float16.
GIBBS_FLOOR = 1e-4


class Loss(nn.Module):
    """The base of the losses. A new one overrides `cells`.

    Args:
        link: How the raw outputs are read, and so the link that the `Head` needs. "softplus",
            "softplus_plus_one" and "elu_plus_two" give a Beta, "dirichlet" one for each class against the
            rest, and "logit" and "logit_pair" none.

    Examples:
        >>> class Brier(Loss):
        ...     def cells(self, logits, beta, targets):
        ...         return (logits.sigmoid() - targets).square()
        >>> Brier()(torch.zeros(1, 2, 2), torch.tensor([[1, -1]]))
        tensor(0.2500)
    """

    def __init__(self, link: str = "softplus") -> None:
        super().__init__()
        find_link(link)
        self.link = link

    def cells(self, logits: Tensor, beta: Beta | None, targets: Tensor) -> Tensor:
        """The loss of each cell, (N, K).

        Args:
            logits: (N, K).
            beta: (N, K), or None for a link that gives a bare logit.
            targets: (N, K), as floats. Unknown ones arrive as 0 and are masked afterwards.
        """
        raise NotImplementedError

    def terms(self, targets: Tensor) -> Tensor:
        """How many terms the mean divides by.

        Args:
            targets: (N, K), as `forward` takes them.

        Examples:
            >>> int(BCELoss().terms(torch.tensor([[1, 0, -1]])))
            2
        """
        return (targets >= 0).sum()

    def forward(self, raw: Tensor, targets: Tensor, reduction: Literal["mean", "sum"] = "mean") -> Tensor:
        """The loss over the known cells, as a scalar.

        Args:
            raw: A `Head`'s outputs, (N, K, width).
            targets: (N, K), of 1, 0, or unknown (−1 or NaN).
            reduction: "mean" divides the sum by `terms(targets)`.
        """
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
    """log(a + b) − y log a − (1 − y) log b, which is cross-entropy on the logit log a − log b.

    Args:
        link: "softplus", or "softplus_plus_one" for a Beta that is always a bell.

    Examples:
        >>> TypeIILoss()(torch.tensor([[[3.0, 1.0]]]), torch.tensor([[1]]))
        tensor(0.3582)
    """

    def cells(self, logits: Tensor, beta: Beta | None, targets: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, targets, reduction="none")


class BCELoss(TypeIILoss):
    """Binary cross-entropy on a head with no Beta.

    Args:
        link: "logit" for one logit a label, or "logit_pair" for a softmax over two.

    Examples:
        >>> BCELoss()(torch.tensor([[[2.0]]]), torch.tensor([[1]]))
        tensor(0.1269)
    """

    def __init__(self, link: str = "logit") -> None:
        super().__init__(link)


class AsymmetricLoss(Loss):
    """−(1 − p)^γ₊ log p if present, and −q^γ₋ log(1 − q) if absent, where q = max(p − m, 0).

    From Ridnik et al. 2021. It all but ignores easy absent cells, so its `p` is far above the frequency.

    Args:
        link: As for `BCELoss`.
        gamma_present: γ₊.
        gamma_absent: γ₋.
        margin: m. An absent cell with a lower probability costs nothing.

    Examples:
        >>> AsymmetricLoss()(torch.tensor([[[0.0], [-3.0]]]), torch.tensor([[0, 0]]), "sum")
        tensor(0.0245)
    """

    def __init__(
        self, link: str = "logit", gamma_present: float = 0.0, gamma_absent: float = 4.0, margin: float = 0.05
    ) -> None:
        super().__init__(link)
        if not (gamma_present >= 0 and gamma_absent >= 0 and 0 <= margin < 1):
            raise LabelwiseError(
                "loss.gamma_present and loss.gamma_absent are at least 0, and loss.margin is from 0 to below "
                f"1; got {gamma_present}, {gamma_absent} and {margin}."
            )
        self.gamma_present, self.gamma_absent, self.margin = gamma_present, gamma_absent, margin

    def cells(self, logits: Tensor, beta: Beta | None, targets: Tensor) -> Tensor:
        log_p, log_rest = logsigmoid(logits), logsigmoid(-logits)
        # Above 0, where a power below 1 has no slope.
        q = (log_p.exp() - self.margin).clamp(min=1e-12)
        log_not_q = log_rest.logaddexp(logits.new_full((), self.margin).log()).clamp(max=0)
        present, absent = (self.gamma_present * log_rest).exp() * log_p, q**self.gamma_absent * log_not_q
        return -(targets * present + (1 - targets) * absent)


class GibbsLoss(Loss):
    """ψ(a + b) − y ψ(a) − (1 − y) ψ(b), the cross-entropy that is expected under the Beta.

    Args:
        link: One that gives a Beta: "softplus", "softplus_plus_one" or "elu_plus_two".
        samples: How many draws a Monte Carlo estimate takes, or 0 for the exact loss.

    Examples:
        >>> GibbsLoss("elu_plus_two")(torch.tensor([[[2.0, 0.0]]]), torch.tensor([[1]]))
        tensor(0.4500)
    """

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
    """log Σα − log α_y for one label an image. The mean is over the labelled images.

    Args:
        link: "dirichlet", which reads raw outputs (N, K, 1) as α.
        kl_weight: The weight of a second term, KL(wrong classes ‖ flat Dirichlet).

    Examples:
        >>> DirichletLoss()(torch.zeros(1, 3, 1), torch.tensor([[0, 1, 0]]))
        tensor(1.0986)
    """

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
