"""ReAct (Sun et al. 2021), for many labels an image. Higher in distribution.

    JointEnergy of the logits that the head gives for min(x, c)

x is the last layer's input, and c a percentile of all its values on the training images. A Beta head's
logits are read through its link, and a spatial head's patches are not clipped.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from labelwise.errors import LabelwiseError
from labelwise.ood.detector import Detector, NotApplicableError
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.outputs import Outputs

_SAMPLED_IMAGES = 10_000


class ReAct(Detector):
    reads_head = True

    def __init__(self, percentile: float = 90) -> None:
        if not (isinstance(percentile, int | float) and 1 <= percentile <= 100):
            raise LabelwiseError(f"percentile is a number from 1 to 100, such as 90; got {percentile!r}.")
        self.percentile = percentile

    def fit(self, known: Outputs, seed: int) -> None:
        few = known[:16]
        if not torch.allclose(self.head.logits(few, few.last_input), few.logits, rtol=0.05, atol=0.05):
            raise NotApplicableError("the stored logits do not follow from the head's weights")
        sample = known.last_input[some_rows(len(known), _SAMPLED_IMAGES, seed)]
        self.ceiling = float(np.percentile(sample.numpy(), self.percentile))

    def score(self, outputs: Outputs) -> Tensor:
        return softplus(self.head.logits(outputs, outputs.last_input.clamp(max=self.ceiling))).sum(1)
