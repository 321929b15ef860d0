"""The Mahalanobis score (Lee et al. 2018), for many labels an image. Higher in distribution.

    −min over labels k of (x − μ_k)ᵀ Σ⁻¹ (x − μ_k)

x is the pooled features and Σ is shared by all labels. An image counts towards each of its labels.
"""

from torch import Tensor

from labelwise.ood.gaussians import LabelGaussians
from labelwise.ood.input_step import SteppingDetector
from labelwise.uncertainty.outputs import Outputs


class Mahalanobis(SteppingDetector):
    def fit(self, known: Outputs, seed: int) -> None:
        self.gaussians = LabelGaussians.fit(known)

    def score(self, outputs: Outputs) -> Tensor:
        return -self.gaussians.forward(outputs.features)
