"""A head that looks at places, since a label is often a small part of the picture and pooling drowns it.

    z = u·g + bias + log(mean_j exp(t · w·x_j)) / t

g is the pooled features and x_j those of patch j. With a Beta, the last term adds to the evidence for the
label alone: that is local, and the evidence against it is not.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from labelwise.errors import LabelwiseError
from labelwise.uncertainty.heads import Head

# g is wide enough to learn the training images by heart, before w has found the places.
_POOLED_RIDGE = 1.5


class SpatialHead(Head):
    """Scores each patch for each label, and adds a soft maximum of the scores to the pooled head's output.

    A head of your own overrides `maps`, `pool`, or both.

    Args:
        features: D, the width of the pooled features.
        labels: K, the number of labels.
        link: As for `Head`.
        channels: C, the width of a patch's features.
        sharpness: t. Near 0 the scores are averaged, and a large value takes their maximum.

    Examples:
        >>> head = SpatialHead(512, 20, channels=256)
        >>> head(torch.ones(3, 512), torch.ones(3, 7, 7, 256)).shape
        torch.Size([3, 20, 2])
    """

    def __init__(
        self, features: int, labels: int, link: str = "softplus", *, channels: int, sharpness: float = 4.0
    ) -> None:
        super().__init__(features, labels, link)
        if not (isinstance(sharpness, int | float) and 0 < sharpness < math.inf):
            raise LabelwiseError(f"head.sharpness is a number above 0, such as 4; got {sharpness!r}.")
        self.sharpness = sharpness
        self.places = nn.Linear(channels, labels, bias=False)
        nn.init.zeros_(self.places.weight)

    def forward(self, features: Tensor, patches: Tensor) -> Tensor:  # type: ignore[override]
        """The raw outputs, (N, K, width).

        Args:
            features: (N, D).
            patches: (N, h, w, C), rows from the top.
        """
        raw = super().forward(features)
        with torch.autocast(patches.device.type, enabled=False):
            local = self.pool(self.maps(patches.to(raw.dtype)))
        return raw + pad(local[..., None], (0, raw.shape[-1] - 1))

    def penalty(self) -> Tensor:
        """As for `Head`, with more weight on u than on w."""
        return super().penalty() + (_POOLED_RIDGE - 1) * self.linear.weight.square().sum()

    def maps(self, patches: Tensor) -> Tensor:
        """Each place's evidence for each label, (N, h, w, K). These are the model's heat maps.

        Args:
            patches: (N, h, w, C).

        Examples:
            >>> SpatialHead(512, 20, channels=256).maps(torch.ones(3, 7, 7, 256)).shape
            torch.Size([3, 7, 7, 20])
        """
        scores: Tensor = self.places(patches)
        return scores

    def pool(self, maps: Tensor) -> Tensor:
        """One score for each image and label, (N, K).

        Args:
            maps: (N, h, w, K).

        Examples:
            >>> SpatialHead(512, 1, channels=256).pool(torch.ones(1, 7, 7, 1))
            tensor([[1.]])
        """
        scores = self.sharpness * maps.flatten(1, 2)
        return (scores.logsumexp(1) - math.log(scores.shape[1])) / self.sharpness
