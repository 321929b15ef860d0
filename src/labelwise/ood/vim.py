"""Virtual-logit matching (Wang et al. 2022), for many labels an image. Higher in distribution.

    logsumexp(z) − α·‖the part of x − o outside the training images' principal space‖

x is the last layer's input, and o the input at which that layer's logits vanish: with two raw outputs a
label, where they are equal. α brings the mean residual to the mean of |max z|. The paper has max z, which
is often negative when each label has its own sigmoid, and would then reward a large residual.
"""

import torch
from torch import Tensor

from labelwise.ood.detector import Detector, NotApplicableError, checked_count, in_chunks
from labelwise.ood.scatter import scatter_of
from labelwise.uncertainty.folds import some_rows
from labelwise.uncertainty.outputs import Outputs

_SAMPLED_IMAGES = 10_000  # For α, which is a ratio of two means


class ViM(Detector):
    """`dimensions` is the principal space's. By default it is half of the input's, and at most 1,000."""

    reads_head = True

    def __init__(self, dimensions: int | None = None) -> None:
        self.dimensions = None if dimensions is None else checked_count("dimensions", dimensions)

    def fit(self, known: Outputs, seed: int) -> None:
        images, width = known.last_input.shape
        dimensions = self.dimensions or min(width // 2, images // 2, 1000)
        if dimensions >= min(images, width):
            raise NotApplicableError(f"{dimensions} dimensions leave no residual of the training features")
        weight, bias = (_for_minus_against(part).double() for part in (self.head.weight, self.head.bias))
        # The origin may lie far off. The products keep their digits in float32 if they are about the centre.
        self.centre = known.last_input.mean(0)
        offset = self.centre + torch.linalg.pinv(weight, rtol=1e-6) @ bias
        scatter = scatter_of((chunk.last_input - self.centre for chunk in known.chunks()), width)
        scatter.addr_(offset, offset, alpha=images)
        minor_axes = torch.linalg.eigh(scatter).eigenvectors[:, : width - dimensions]
        self.minor_axes, self.offset = minor_axes.to(self.centre), (offset @ minor_axes).to(self.centre)
        sample = known[some_rows(images, _SAMPLED_IMAGES, seed)]
        self.alpha = sample.logits.amax(1).abs().mean() / in_chunks(self._residual, sample).mean()

    def score(self, outputs: Outputs) -> Tensor:
        return (outputs.logits.logsumexp(1) - self.alpha * self._residual(outputs)).float()

    def _residual(self, outputs: Outputs) -> Tensor:
        residual: Tensor = ((outputs.last_input - self.centre) @ self.minor_axes + self.offset).norm(dim=1)
        return residual


def _for_minus_against(part: Tensor) -> Tensor:
    return part[:, 0] - part[:, 1:].sum(1)
