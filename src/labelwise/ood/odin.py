"""ODIN (Liang et al. 2018), in the multi-label form of Wang et al. 2021. Higher in distribution.

    max sigmoid(z / T), after a step on the input that lowers the top label's cross-entropy
    with its own thresholded prediction

The temperature T changes neither the sign of that gradient nor the order of the scores, so every T
ties and none is taken. The score is max z, which does not saturate.
"""

from torch import Tensor

from labelwise.ood.input_step import SteppingDetector
from labelwise.ood.logits import MaxLogit
from labelwise.uncertainty.outputs import Outputs


class Odin(SteppingDetector, MaxLogit):
    def objective(self, outputs: Outputs) -> Tensor:
        # The cross-entropy with the thresholded prediction falls as the logit moves away from zero.
        return self.score(outputs).abs()
