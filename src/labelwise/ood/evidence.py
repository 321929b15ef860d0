"""The Type II paper's scores, from the Beta as trained. Higher in distribution."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from labelwise.ood.detector import Detector, NotApplicableError
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.outputs import Outputs


class Evidence1(Detector):
    """Σ a, over one image's labels."""

    def score(self, outputs: Outputs) -> Tensor:
        return _trained_beta(outputs).a.sum(1)


class Evidence2(Detector):
    """Σ a·e / Σ e, over one image's labels, with e the epistemic uncertainty."""

    def score(self, outputs: Outputs) -> Tensor:
        beta = _trained_beta(outputs)
        return (beta.a * _log_epistemic(beta).softmax(1)).sum(1)


class Evidence2AsPrinted(Detector):
    """Σ a·e / E, over one image's labels, with E a label's sum of e across the validation images."""

    fitted_on = "val"

    def fit(self, known: Outputs, seed: int) -> None:
        if not len(known):
            raise NotApplicableError("there are too few validation images")
        self.log_sums = _log_epistemic(_trained_beta(known)).logsumexp(0)

    def score(self, outputs: Outputs) -> Tensor:
        beta = _trained_beta(outputs)
        log_terms: Tensor = beta.log_a + _log_epistemic(beta) - self.log_sums
        return log_terms.exp().sum(1)


def _log_epistemic(beta: Beta) -> Tensor:
    """In logs, since every e underflows for an image that the model is sure of."""
    return logsigmoid(beta.logit) + logsigmoid(-beta.logit) + logsigmoid(-beta.log_strength)


def _trained_beta(outputs: Outputs) -> Beta:
    beta = outputs.trained_beta
    if beta is None:
        raise NotApplicableError("this model's loss trains no Beta")
    return beta
