"""The Type II paper's two scores, from the Beta as trained. Higher in distribution."""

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
        # In logs, since every e underflows for an image that the model is sure of.
        log_epistemic = logsigmoid(beta.logit) + logsigmoid(-beta.logit) + logsigmoid(-beta.log_strength)
        return (beta.a * log_epistemic.softmax(1)).sum(1)


def _trained_beta(outputs: Outputs) -> Beta:
    beta = outputs.trained_beta
    if beta is None:
        raise NotApplicableError("this model's loss trains no Beta")
    return beta
