"""Scores of the logits z alone, as in Wang et al. 2021 (JointEnergy). Higher in distribution."""

from torch import Tensor
from torch.nn.functional import softplus

from labelwise.ood.detector import Detector, NotApplicableError
from labelwise.uncertainty.outputs import Outputs


class MaxLogit(Detector):
    """max z."""

    def score(self, outputs: Outputs) -> Tensor:
        return outputs.logits.amax(1)


class MaxSoftmax(Detector):
    """max softmax(z) over the labels, as its log-odds, which ranks alike and does not round to 1."""

    def score(self, outputs: Outputs) -> Tensor:
        if outputs.logits.shape[1] < 2:
            raise NotApplicableError("a softmax over one label is always 1")
        ranked = outputs.logits.sort(1, descending=True).values
        return ranked[:, 0] - ranked[:, 1:].logsumexp(1)


class JointEnergy(Detector):
    """Σ softplus(z)."""

    def score(self, outputs: Outputs) -> Tensor:
        return softplus(outputs.logits).sum(1)
