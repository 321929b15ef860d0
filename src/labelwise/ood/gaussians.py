"""A Gaussian for each label, with one covariance. An image counts towards each of its labels."""

from typing import Self

import torch
from torch import Tensor, nn

from labelwise.ood.detector import NotApplicableError
from labelwise.ood.scatter import scatter_of
from labelwise.uncertainty.outputs import ROWS_AT_ONCE, Outputs


class LabelGaussians(nn.Module):
    """Gives the squared distance, (N,), from features to the nearest label's mean."""

    def __init__(self, centre: Tensor, whitening: Tensor, means: Tensor) -> None:
        super().__init__()
        self.centre, self.whitening = nn.Buffer(centre), nn.Buffer(whitening)  # (D,) and (D, D)
        self.means = nn.Buffer(means)  # Whitened

    @classmethod
    def fit(cls, known: Outputs) -> Self:
        if known.targets is None or not (present := known.targets == 1).any():
            raise NotApplicableError("no training image has a label")
        centre = known.features.mean(0)
        means, covariance = _moments(known.features, centre, present[:, present.any(0)])
        factor, failed = torch.linalg.cholesky_ex(_shrunk(covariance, len(known)))
        if failed or not factor.isfinite().all():
            raise NotApplicableError("the training features do not vary within a label")
        whitening = torch.linalg.solve_triangular(factor, torch.eye(len(centre)).to(factor), upper=False).T
        return cls(centre, whitening.to(centre.dtype).contiguous(), (means @ whitening).to(centre.dtype))

    def forward(self, features: Tensor) -> Tensor:
        whitened = (features - self.centre) @ self.whitening
        nearest = (self.means.square().sum(1) - 2 * whitened.detach() @ self.means.T).argmin(1)
        return (whitened - self.means[nearest]).square().sum(1)


def _moments(features: Tensor, centre: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The labels' means about the centre, and their shared covariance."""
    blocks = list(zip(features.split(ROWS_AT_ONCE), present.split(ROWS_AT_ONCE), strict=True))
    sums = torch.zeros(present.shape[1], features.shape[1], dtype=torch.float64)
    for rows, labels in blocks:
        sums += labels.to(rows.dtype).T @ (rows - centre)
    weighted = ((rows - centre) * labels.sum(1, keepdim=True).sqrt() for rows, labels in blocks)
    scatter = scatter_of(weighted, features.shape[1])
    counts = present.sum(0)[:, None]
    means = sums / counts
    return means, scatter.sub_(sums.T @ means).div_(counts.sum())


def _shrunk(covariance: Tensor, images: int) -> Tensor:
    """Oracle approximating shrinkage (Chen et al. 2010), in place.

    It vanishes with many images, and keeps Σ invertible with fewer images than features.
    """
    width = len(covariance)
    variance, mean_square = covariance.trace() / width, covariance.square().mean()
    spread = (images + 1) * (mean_square - variance**2 / width)
    # The floor outweighs the rounding of the float32 products.
    share = ((mean_square + variance**2) / spread.clamp(min=0)).clamp(1e-4, 1)
    covariance.mul_(1 - share).diagonal().add_(share * variance)
    return covariance
