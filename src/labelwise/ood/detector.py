"""What every OOD detector is: an optional `fit`, and a `score` that is higher in distribution."""

from collections.abc import Callable
from typing import ClassVar, Literal

import torch
from torch import Tensor

from labelwise.errors import LabelwiseError
from labelwise.ood.last_layer import LastLayer
from labelwise.uncertainty.outputs import Outputs


class NotApplicableError(LabelwiseError):
    """This model or these data cannot give the score. The message completes "left out, since …".

    Examples:
        >>> class Evidence(Detector):
        ...     def score(self, outputs):
        ...         if outputs.a is None:
        ...             raise NotApplicableError("the model has no Beta")
        ...         return outputs.a.sum(1)
    """


class Detector:
    """A new score overrides `score`, and `fit` if it learns from in-distribution images.

    Attributes:
        fitted_on: "train" or "val". On "val" it is cross-fitted, so no image is scored by a fit that saw it.
        reads_head: Set it to find the head's weights in `self.head`, a `LastLayer`, from `fit` on.

    Examples:
        >>> class NearTheMean(Detector):
        ...     def fit(self, known, seed):
        ...         self.mean = known.features.mean(0)
        ...     def score(self, outputs):
        ...         return -(outputs.features - self.mean).norm(dim=1)
        >>> outputs = Outputs(logits=torch.zeros(2, 5), features=torch.tensor([[0.0, 0.0], [6.0, 8.0]]))
        >>> detector = NearTheMean()
        >>> detector.fit(outputs, seed=0)
        >>> detector.score(outputs)
        tensor([-5., -5.])
    """

    fitted_on: ClassVar[Literal["train", "val"]] = "train"
    reads_head: ClassVar[bool] = False
    head: LastLayer

    def fit(self, known: Outputs, seed: int) -> None:
        """Learn from the split that `fitted_on` names.

        Args:
            known: That split's outputs and targets. Its tensors are shared: do not change them.
            seed: For any random choice.
        """

    def score(self, outputs: Outputs) -> Tensor:
        """One number an image, (N,), which depends on that image alone.

        Args:
            outputs: For N images, a few thousand at a time, on the CPU.
        """
        raise NotImplementedError


def in_chunks(function: Callable[[Outputs], Tensor], outputs: Outputs) -> Tensor:
    """`function(outputs)`, in memory that does not grow with the number of images."""
    return torch.cat([function(chunk) for chunk in outputs.chunks()])


def checked_count(option: str, value: object) -> int:
    if not isinstance(value, int) or value < 1:
        raise LabelwiseError(f"{option} is a whole number, 1 or more; got {value!r}.")
    return value
